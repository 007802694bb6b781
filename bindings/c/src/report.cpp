#include "report.hpp"

namespace latchbus::c {

const char* Report::text(std::string_view text) {
  auto* const letters = static_cast<char*>(memory_->allocate(text.size() + 1));
  letters[text.copy(letters, text.size())] = '\0';
  return letters;
}

latchbus_strings Report::strings(std::span<const std::string> strings) {
  return {array(strings, [this](const std::string& each) { return text(each); }), strings.size()};
}

const latchbus_strings* report_of(std::span<const std::string> strings) {
  Report report;
  return report.finish(report.strings(strings));
}

}  // namespace latchbus::c

void latchbus_free(const void* report) {
  if (report != nullptr)
    delete (static_cast<const latchbus::c::Report::Header*>(report) - 1)->memory;
}
