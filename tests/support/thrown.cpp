#include "support/thrown.hpp"

#include <functional>
#include <ostream>

namespace latchbus::test {
namespace {

std::function<void()> rethrowing(const Thrown& thrown) {
  return [thrown] {
    if (thrown.exception) std::rethrow_exception(thrown.exception);
  };
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Thrown& thrown) {
  try {
    rethrowing(thrown)();
    return out << "nothing";
  } catch (const std::exception& error) {
    return out << error.what();
  }
}

testing::Matcher<const Thrown&> Fails(Errc code, const std::vector<std::string>& words) {
  std::vector<testing::Matcher<const char*>> phrases;
  phrases.reserve(words.size());
  for (const std::string& word : words) phrases.emplace_back(testing::HasSubstr(word));
  return testing::ResultOf(rethrowing,
                           testing::Throws<Error>(testing::AllOf(
                               testing::Property(&Error::code, code),
                               testing::Property(&Error::what, testing::AllOfArray(phrases)))));
}

}  // namespace latchbus::test
