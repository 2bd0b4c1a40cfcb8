#include "cache/remote/openssl.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <system_error>

#include "support/fail.h"

namespace jitkeep::remote {

OpenSslScope::OpenSslScope() {
  // Threads and static destructors may still be using it at exit.
  std::uint64_t options = OPENSSL_INIT_NO_ATEXIT;
#ifdef JITKEEP_PORTABLE
  // Our own copy would look in a folder of the machine that built it.
  options |= OPENSSL_INIT_NO_LOAD_CONFIG;
#endif
  if (OPENSSL_init_ssl(options, nullptr) != 1) fail(ErrorCode::system, "OpenSSL does not start");
  ERR_clear_error();
}

OpenSslScope::~OpenSslScope() { ERR_clear_error(); }

std::string openssl_error() {
  const auto code = ERR_peek_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* const reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "OpenSSL gives no reason";
}

void check_openssl(int status, std::string_view action) {
  if (status != 1) fail(ErrorCode::bad_config, "cannot {}: {}", action, openssl_error());
}

}  // namespace jitkeep::remote
