// Expects an error: `EXPECT_THAT(thrown_by([&] { ... }), Fails(Errc::full))`.
//
// GoogleMock's `Throws` takes the lambda itself, and so compiles a whole matcher for each use.
#pragma once

#include <gmock/gmock.h>

#include <exception>
#include <iosfwd>
#include <string>
#include <vector>

#include <latchbus/error.hpp>

namespace latchbus::test {

struct Thrown {
  std::exception_ptr exception;  ///< Null if the call returned.
};

std::ostream& operator<<(std::ostream& out, const Thrown& thrown);

template <class Call>
Thrown thrown_by(const Call& call) {
  try {
    static_cast<void>(call());
    return {};
  } catch (...) {
    return {std::current_exception()};
  }
}

/// Matches an `Error` with this code and all these words.
testing::Matcher<const Thrown&> Fails(Errc code, const std::vector<std::string>& words = {});

}  // namespace latchbus::test
