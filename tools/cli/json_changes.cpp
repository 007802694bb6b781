#include <algorithm>
#include <cctype>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "field_changes.hpp"
#include "text.hpp"

namespace latchbus::cli {
namespace {

using Json = nlohmann::json;

/// Comparing and printing recurse, so anything deeper is left to be compared as bytes.
constexpr std::size_t kMaxDepth = 200;

bool is_shallow(const Json& document) {
  std::vector<std::pair<const Json*, std::size_t>> pending{{&document, 1}};
  while (!pending.empty()) {
    const auto [node, depth] = pending.back();
    pending.pop_back();
    if (depth > kMaxDepth) return false;
    for (const Json& child : *node) {
      if (child.is_structured()) pending.emplace_back(&child, depth + 1);
    }
  }
  return true;
}

std::string path_to(const std::string& parent, const std::string& name) {
  const bool plain = !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  });
  return plain ? member_path(parent, name) : parent + '[' + quote(name) + ']';
}

std::optional<std::string> text_of(const Json* node) {
  if (node == nullptr) return std::nullopt;
  return printable(node->dump());
}

const Json* member(const Json& object, const std::string& name) {
  const auto found = object.find(name);
  return found == object.end() ? nullptr : &*found;
}

const Json* element(const Json& array, std::size_t index) {
  return index < array.size() ? &array[index] : nullptr;
}

/// A null pointer stands for a field that is absent on that side.
void compare(const std::string& path, const Json* before, const Json* after,
             const ChangeVisitor& visit) {
  if (before == nullptr || after == nullptr || !before->is_structured() ||
      before->type() != after->type()) {
    const FieldChange change{path, text_of(before), text_of(after)};
    if (change.before != change.after) visit(change);
  } else if (before->is_array()) {
    for (std::size_t index = 0; index < std::max(before->size(), after->size()); ++index) {
      compare(element_path(path, index), element(*before, index), element(*after, index), visit);
    }
  } else {
    for (const auto& [name, value] : before->get_ref<const Json::object_t&>()) {
      compare(path_to(path, name), &value, member(*after, name), visit);
    }
    for (const auto& [name, value] : after->get_ref<const Json::object_t&>()) {
      if (!before->contains(name)) compare(path_to(path, name), nullptr, &value, visit);
    }
  }
}

}  // namespace

void visit_json_changes(std::string_view before, std::string_view after,
                        const ChangeVisitor& visit) {
  // The parser would stop at a NUL, and so miss whatever follows one.
  if (!is_text(before) || !is_text(after)) return;
  const Json old_document = Json::parse(before, nullptr, /*allow_exceptions=*/false);
  const Json new_document = Json::parse(after, nullptr, /*allow_exceptions=*/false);
  if (old_document.is_structured() && old_document.type() == new_document.type() &&
      is_shallow(old_document) && is_shallow(new_document)) {
    compare("", &old_document, &new_document, visit);
  }
}

}  // namespace latchbus::cli
