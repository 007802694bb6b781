#include "log/stored_types.hpp"

#include <charconv>

#include "base/messages.hpp"
#include "data/schema_codec.hpp"
#include "log/catalog.hpp"
#include "log/salvage.hpp"

namespace latchbus::detail {
namespace {

constexpr std::string_view kDraftSuffix = ".new";

}  // namespace

std::string type_file(TypeTag tag) { return join(kTypesDirectory, '/', std::hex, tag); }

void save_type(const Disk& disk, const Schema& schema) {
  const std::string name = type_file(tag_of(schema));
  const std::string text = encode_schema(schema);
  // Whoever renamed it into place may not have lived to sync the name.
  if (disk.read(name) == text) return disk.sync_directory(kTypesDirectory);
  disk.replace(name, join(name, '.', random_identity(), kDraftSuffix), text);
}

std::optional<Schema> load_type(const Disk& disk, TypeTag tag) {
  const std::string name = type_file(tag);
  const std::optional<std::string> text = disk.read(name);
  if (!text) return std::nullopt;
  try {
    Schema schema = decode_schema(*text);
    validate_schema(schema);
    if (tag_of(schema) == tag) return schema;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): reported below, with the file's name.
  }
  disk.fail_damaged(name, "it is overwritten from offset 0");
}

std::optional<Schema> load_named_type(const Disk& disk, TypeTag tag) {
  std::optional<Schema> schema = load_type(disk, tag);
  if (!schema && !disk.open(join(type_file(tag), kSetAsideSuffix))) {
    disk.fail_damaged(type_file(tag), "it is missing");
  }
  return schema;
}

std::vector<Schema> load_types(const Disk& disk) {
  std::vector<Schema> all;
  for (const std::string& name : disk.list(kTypesDirectory)) {
    TypeTag tag = 0;
    const char* const end = name.data() + name.size();
    if (std::from_chars(name.data(), end, tag, 16).ptr != end) continue;
    if (std::optional<Schema> schema = load_type(disk, tag)) all.push_back(*std::move(schema));
  }
  return all;
}

void purge_type_drafts(const Disk& disk) {
  for (const std::string& name : disk.list(kTypesDirectory)) {
    if (name.ends_with(kDraftSuffix)) disk.remove(join(kTypesDirectory, '/', name));
  }
}

}  // namespace latchbus::detail
