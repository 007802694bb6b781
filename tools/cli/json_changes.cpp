// Works on compact text, in which equal values are equal bytes, so that a large document needs no
// tree. An empty text stands for a field that is absent on that side.
#include <algorithm>
#include <cctype>
#include <deque>
#include <utility>

#include "common/json.hpp"
#include "common/text.hpp"
#include "field_changes.hpp"

namespace latchbus::tools::cli {
namespace {

std::string path_to(const std::string& parent, std::string_view quoted_name) {
  const std::string name = json_unquote(quoted_name);
  const bool plain = !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  });
  return plain ? member_path(parent, name) : parent + '[' + quote(name) + ']';
}

std::optional<std::string> if_present(std::string_view value) {
  return value.empty() ? std::nullopt : std::optional<std::string>(value);
}

/// An object's members in order of name. Of two with one name, the last counts.
class SortedMembers {
 public:
  explicit SortedMembers(std::string_view object) : object_(object) {
    for (JsonCursor cursor(object); cursor.next();) names_.push_back(cursor.name());
    std::ranges::sort(names_, [](std::string_view left, std::string_view right) {
      return left != right ? left < right : left.data() > right.data();
    });
    names_.erase(std::unique(names_.begin(), names_.end()), names_.end());
  }

  /// With their quotes.
  [[nodiscard]] const std::deque<std::string_view>& names() const { return names_; }

  [[nodiscard]] std::string_view value(std::string_view name) const {
    const auto found = std::ranges::lower_bound(names_, name);
    if (found == names_.end() || *found != name) return {};
    return JsonCursor::first_value({found->end() + 1, object_.end()});
  }

 private:
  std::string_view object_;
  std::deque<std::string_view> names_;
};

void compare(const std::string& path, std::string_view before, std::string_view after,
             const ChangeVisitor& visit);

void compare_arrays(const std::string& path, JsonCursor before, JsonCursor after,
                    const ChangeVisitor& visit) {
  for (std::size_t index = 0;; ++index) {
    const std::string_view old_value = before.next() ? before.value() : "";
    const std::string_view new_value = after.next() ? after.value() : "";
    if (old_value.empty() && new_value.empty()) return;
    if (old_value != new_value) compare(element_path(path, index), old_value, new_value, visit);
  }
}

void compare_objects(const std::string& path, const SortedMembers& before,
                     const SortedMembers& after, const ChangeVisitor& visit) {
  for (const std::string_view name : before.names()) {
    compare(path_to(path, name), before.value(name), after.value(name), visit);
  }
  for (const std::string_view name : after.names()) {
    if (before.value(name).empty()) compare(path_to(path, name), "", after.value(name), visit);
  }
}

void compare(const std::string& path, std::string_view before, std::string_view after,
             const ChangeVisitor& visit) {
  if (before == after) return;
  if (before.starts_with('[') && after.starts_with('[')) {
    compare_arrays(path, JsonCursor(before), JsonCursor(after), visit);
  } else if (before.starts_with('{') && after.starts_with('{')) {
    compare_objects(path, SortedMembers(before), SortedMembers(after), visit);
  } else {
    visit({path, if_present(before), if_present(after)});
  }
}

/// Null if the bytes are not JSON.
Json document_in(std::string_view bytes) try {
  return parse_json(bytes);
} catch (const JsonError&) {
  return {};
}

}  // namespace

void visit_json_changes(std::string_view before, std::string_view after,
                        const ChangeVisitor& visit) {
  const Json old_document = document_in(before);
  const Json new_document = document_in(after);
  if (old_document.is_structured() && old_document.type == new_document.type) {
    compare("", old_document.children.text(), new_document.children.text(), visit);
  }
}

}  // namespace latchbus::tools::cli
