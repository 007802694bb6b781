#include "common/encoded/type_file.hpp"

#include <flatbuffers/idl.h>
#include <google/protobuf/compiler/importer.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/descriptor_database.h>
#include <google/protobuf/stubs/logging.h>

#include <filesystem>
#include <stdexcept>

#include <latchbus/protobuf.hpp>

#include "common/encoded/flatbuffer.hpp"
#include "common/encoded/protobuf.hpp"
#include "common/input_file.hpp"
#include "common/text.hpp"
#include "common/unicode.hpp"

namespace latchbus::tools {
namespace {

constexpr std::size_t kMaxTypeFileBytes = std::size_t{16} << 20;

struct FirstSyntaxError final : pb::compiler::MultiFileErrorCollector {
  void AddError(const std::string& file, int line, int /*column*/,
                const std::string& message) override {
    // A line of -1 is an import that is not on the disk, and may yet be a well-known type.
    if (line >= 0 && text.empty())
      text = file + ", line " + std::to_string(line + 1) + ": " + message;
  }

  std::string text;
};

/// The message of a file that `name` stands for, with or without its package.
std::string message_named(const pb::FileDescriptorProto& file, const std::string& name) {
  const std::string prefix = file.package().empty() ? "" : file.package() + '.';
  std::vector<std::string> names;
  for (const pb::DescriptorProto& type : file.message_type()) {
    if (type.name() == name) return prefix + name;
    names.push_back(prefix + type.name());
  }
  if (!name.empty()) return name;
  if (names.size() == 1) return names.front();
  throw std::runtime_error("name one of its messages, as in FILE:NAME. It has " +
                           (names.empty() ? "none" : joined(names, ", ")));
}

/// Imports are looked for in the file's directory, in each above it, and in the current one.
Schema type_in_proto(const std::filesystem::path& path, const std::string& name) {
  const pb::LogSilencer silence;
  pb::compiler::DiskSourceTree sources;
  for (auto above = std::filesystem::canonical(std::filesystem::absolute(path).parent_path());
       above.has_relative_path(); above = above.parent_path()) {
    sources.MapPath("", above);
  }
  sources.MapPath("", ".");
  pb::DescriptorPoolDatabase built_in(*pb::DescriptorPool::generated_pool());
  pb::compiler::SourceTreeDescriptorDatabase files(&sources, &built_in);
  FirstSyntaxError error;
  files.RecordErrorsTo(&error);
  const pb::DescriptorPool pool(&files, files.GetValidationErrorCollector());
  const pb::FileDescriptor* const file = pool.FindFileByName(path.filename());
  if (file == nullptr)
    throw std::runtime_error(error.text.empty() ? "it cannot be read" : error.text);
  pb::FileDescriptorProto described;
  file->CopyTo(&described);
  const pb::Descriptor* const type = pool.FindMessageTypeByName(message_named(described, name));
  if (type == nullptr) throw std::runtime_error("it has no message " + quote(name));
  return protobuf_schema(*type);
}

std::string compile_fbs(const std::filesystem::path& path, const std::string& text) {
  flatbuffers::IDLOptions options;
  options.binary_schema_builtins = true;
  options.lang_to_generate = flatbuffers::IDLOptions::kCpp;  // It allows every feature.
  options.no_warnings = true;
  flatbuffers::Parser parser(options);
  const std::string directory = path.parent_path();
  std::vector<const char*> includes{directory.c_str(), "", nullptr};
  if (!parser.Parse(text.c_str(), includes.data(), path.c_str())) {
    throw std::runtime_error(parser.error_);
  }
  parser.Serialize();
  return {reinterpret_cast<const char*>(parser.builder_.GetBufferPointer()),
          parser.builder_.GetSize()};
}

Schema type_in_binary_schema(const std::string& descriptor, std::string name) {
  const std::string root = flatbuffer_root_type(descriptor);
  if (name.empty() || root.ends_with('.' + name)) name = root;
  if (name.empty())
    throw std::runtime_error("it has no root_type, so name a table, as in FILE:NAME");
  return encoded_schema(name, {"flatbuffer", "flatbuffer", descriptor});
}

std::optional<Schema> type_in_file(const std::filesystem::path& path, const std::string& name) {
  const std::string bytes = read_file(path, kMaxTypeFileBytes);
  const std::string extension = lower_case(path.extension().native());
  if (extension == ".proto" || extension == ".fbs") {
    if (bytes.find('\0') != std::string::npos) {
      throw std::runtime_error("it has a NUL byte, as UTF-16 does. Save it as UTF-8");
    }
    if (extension == ".fbs") return type_in_binary_schema(compile_fbs(path, bytes), name);
    if (bytes.find('\r') != std::string::npos && bytes.find('\n') == std::string::npos) {
      throw std::runtime_error("its lines end in CR alone, which protobuf takes for one line");
    }
    return type_in_proto(path, name);
  }
  if (bytes.size() > 8 && bytes.compare(4, 4, "BFBS") == 0)
    return type_in_binary_schema(bytes, name);
  const pb::LogSilencer silence;
  pb::FileDescriptorSet set;
  if (!set.ParseFromString(bytes) || set.file().empty() ||
      !set.file().rbegin()->name().ends_with(".proto")) {
    return std::nullopt;
  }
  // protoc puts the file that it was given after those that it imports.
  return encoded_schema(message_named(*set.file().rbegin(), name), {"protobuf", "protobuf", bytes});
}

}  // namespace

std::optional<Schema> encoded_type_named(const std::string& word) {
  const auto is_file = [](const std::string& path) {
    std::error_code unknown;
    return std::filesystem::is_regular_file(path, unknown);
  };
  const std::size_t colon = is_file(word) ? std::string::npos : word.rfind(':');
  const std::string path = word.substr(0, colon);
  if (!is_file(path)) return std::nullopt;
  try {
    std::optional<Schema> type =
        type_in_file(path, colon == std::string::npos ? "" : word.substr(colon + 1));
    if (type) reflection_of(*type);  // Throws if the descriptor is of no use.
    return type;
  } catch (const std::runtime_error& error) {
    throw std::invalid_argument(printable(input_name(path) + " gives no type: " + error.what()));
  }
}

}  // namespace latchbus::tools
