#pragma once

#include <gmock/gmock.h>

#include <string>

#include <jitkeep/error.h>

namespace jitkeep::test {

/// Matches a callable that throws an Error with this code and all these words in its message.
template <class... Words>
auto fails_with(ErrorCode code, const Words&... words) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property("code", &Error::code, code),
                     testing::Property("what", &Error::what, testing::HasSubstr(words))...));
}

}  // namespace jitkeep::test
