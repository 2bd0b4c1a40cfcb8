// Using OpenSSL in a process that may fork, or use it too.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "support/process/fork_safety.h"

namespace jitkeep::remote {

/// Around every use. OpenSSL has locks of its own, and keeps errors where the program would take
/// them for its own.
class OpenSslScope {
 public:
  OpenSslScope();
  ~OpenSslScope();

 private:
  NoForks no_forks_;
};

/// The cause of the call that has just failed.
std::string openssl_error();

/// Throws "cannot <action>: <why>" unless the status is 1.
void check_openssl(int status, std::string_view action = "use OpenSSL");

template <class T>
std::unique_ptr<T, void (*)(T*)> owned(T* made, void (*destroy)(T*)) {
  check_openssl(made != nullptr ? 1 : 0);
  return {made, destroy};
}

}  // namespace jitkeep::remote
