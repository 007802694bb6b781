#include <algorithm>
#include <cctype>
#include <map>

#include "common/json.hpp"
#include "common/text.hpp"
#include "field_changes.hpp"

namespace latchbus::tools::cli {
namespace {

std::string path_to(const std::string& parent, const std::string& name) {
  const bool plain = !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  });
  return plain ? member_path(parent, name) : parent + '[' + quote(name) + ']';
}

std::optional<std::string> text_of(const Json* node) {
  if (node == nullptr) return std::nullopt;
  return node->dump();
}

std::map<std::string, const Json*> members_of(const Json& object) {
  std::map<std::string, const Json*> members;
  for (const Json& member : object.children) members[member.name] = &member;
  return members;
}

const Json* element(const Json& array, std::size_t index) {
  return index < array.children.size() ? &array.children[index] : nullptr;
}

/// A null pointer stands for a field that is absent on that side.
void compare(const std::string& path, const Json* before, const Json* after,
             const ChangeVisitor& visit) {
  if (before == nullptr || after == nullptr || !before->is_structured() ||
      before->type != after->type) {
    const FieldChange change{path, text_of(before), text_of(after)};
    if (change.before != change.after) visit(change);
  } else if (before->type == Json::Type::array) {
    const std::size_t count = std::max(before->children.size(), after->children.size());
    for (std::size_t index = 0; index < count; ++index) {
      compare(element_path(path, index), element(*before, index), element(*after, index), visit);
    }
  } else {
    std::map<std::string, const Json*> unpaired = members_of(*after);
    for (const auto& [name, member] : members_of(*before)) {
      const auto other = unpaired.extract(name);
      compare(path_to(path, name), member, other.empty() ? nullptr : other.mapped(), visit);
    }
    for (const auto& [name, member] : unpaired)
      compare(path_to(path, name), nullptr, member, visit);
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
    compare("", &old_document, &new_document, visit);
  }
}

}  // namespace latchbus::tools::cli
