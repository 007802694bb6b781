// Loads a FileDescriptorSet, and makes messages of its types.
#include "common/encoded/protobuf.hpp"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/descriptor_database.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/stubs/logging.h>

#include <algorithm>
#include <set>

#include "common/text.hpp"

namespace latchbus::tools {
namespace {

// The library recurses along imports and along fields, so a chain of either must end somewhere.
constexpr int kMaxProtoFiles = 1000;
constexpr std::size_t kMaxMessageTypes = 10'000;

std::size_t count_types(const pb::RepeatedPtrField<pb::DescriptorProto>& types) {
  auto count = static_cast<std::size_t>(types.size());
  for (const pb::DescriptorProto& type : types) count += count_types(type.nested_type());
  return count;
}

struct FirstDescriptorError final : pb::DescriptorPool::ErrorCollector {
  void AddError(const std::string& file, const std::string& /*element*/,
                const pb::Message* /*descriptor*/, ErrorLocation /*location*/,
                const std::string& message) override {
    if (text.empty()) text = file + ": " + message;
  }

  std::string text;
};

/// Elements of a list are matched by position, so only if the list has kept its length.
void copy_unknown_fields(const pb::Message& from, pb::Message& to) {
  const pb::Reflection& access = *from.GetReflection();
  access.MutableUnknownFields(&to)->Clear();
  access.MutableUnknownFields(&to)->MergeFrom(access.GetUnknownFields(from));
  std::vector<const pb::FieldDescriptor*> fields;
  access.ListFields(to, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr || field->is_map()) continue;
    if (!field->is_repeated()) {
      copy_unknown_fields(access.GetMessage(from, field), *access.MutableMessage(&to, field));
    } else if (access.FieldSize(from, field) == access.FieldSize(to, field)) {
      for (int index = 0; index < access.FieldSize(to, field); ++index) {
        copy_unknown_fields(access.GetRepeatedMessage(from, field, index),
                            *access.MutableRepeatedMessage(&to, field, index));
      }
    }
  }
}

class ProtobufReflection final : public Reflection {
 public:
  ProtobufReflection(const std::string& type, std::string_view descriptor) {
    const pb::LogSilencer silence;
    add_files(descriptor);
    const pb::Descriptor* const found = pool_.FindMessageTypeByName(type);
    if (found == nullptr) {
      throw JsonError(error_.text.empty() ? "it has no message of that name" : error_.text);
    }
    prototype_ = factory_.GetPrototype(found);
  }

  [[nodiscard]] std::string to_json(std::string_view bytes,
                                    const Selection& selection) const override {
    const pb::LogSilencer silence;
    return message_to_json(*parse_message(*prototype_, bytes), selection);
  }

  [[nodiscard]] std::string from_json(const Json& json, std::string_view former) const override {
    const pb::LogSilencer silence;
    const std::unique_ptr<pb::Message> message(prototype_->New());
    message_from_json(json, prototype_->GetTypeName(), *message);
    if (!former.empty()) copy_unknown_fields(*parse_message(*prototype_, former), *message);
    std::string bytes = serialise_message(*message);
    parse_message(*prototype_, bytes);  // Readers would refuse what this does.
    return bytes;
  }

  [[nodiscard]] std::vector<std::string> field_names() const override {
    const pb::Descriptor& type = *prototype_->GetDescriptor();
    std::vector<std::string> names;
    names.reserve(static_cast<std::size_t>(type.field_count()));
    for (int index = 0; index < type.field_count(); ++index) {
      names.push_back(type.field(index)->name());
    }
    return names;
  }

 private:
  void add_files(std::string_view descriptor) {
    pb::FileDescriptorSet set;
    if (!set.ParseFromArray(descriptor.data(), static_cast<int>(descriptor.size()))) {
      throw JsonError("it is no FileDescriptorSet");
    }
    std::size_t types = 0;
    for (const pb::FileDescriptorProto& file : set.file())
      types += count_types(file.message_type());
    if (set.file_size() > kMaxProtoFiles || types > kMaxMessageTypes) {
      throw JsonError("it has over " + counted(kMaxProtoFiles, "file") + ", or over " +
                      counted(kMaxMessageTypes, "message"));
    }
    std::set<std::string> names;
    for (const pb::FileDescriptorProto& file : set.file()) {
      if (names.insert(file.name()).second && !given_.Add(file)) {
        throw JsonError(quote(file.name()) + " defines a name that is invalid, or is taken");
      }
    }
  }

  pb::SimpleDescriptorDatabase given_;
  /// For a set that leaves out the well-known types that it imports.
  pb::DescriptorPoolDatabase built_in_{*pb::DescriptorPool::generated_pool()};
  pb::MergedDescriptorDatabase files_{&given_, &built_in_};
  FirstDescriptorError error_;
  pb::DescriptorPool pool_{&files_, &error_};
  pb::DynamicMessageFactory factory_{&pool_};
  const pb::Message* prototype_ = nullptr;
};

}  // namespace

std::unique_ptr<pb::Message> parse_message(const pb::Message& prototype, std::string_view bytes) {
  std::unique_ptr<pb::Message> message(prototype.New());
  if (!message->ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    throw JsonError("the value is not a well-formed " + prototype.GetTypeName());
  }
  if (!message->IsInitialized()) {
    constexpr std::size_t kMaxBytes = 200;
    refuse_at(
        prototype.GetTypeName(),
        "it lacks the required " + shortened(message->InitializationErrorString(), kMaxBytes));
  }
  return message;
}

std::string serialise_message(const pb::Message& message) {
  std::string bytes;
  {
    pb::io::StringOutputStream sink(&bytes);
    pb::io::CodedOutputStream output(&sink);
    output.SetSerializationDeterministic(true);
    if (!message.SerializePartialToCodedStream(&output)) throw JsonError("the value is too large");
  }
  return bytes;
}

std::unique_ptr<pb::Message> well_known_message(const pb::Descriptor& type) {
  if (type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED ||
      type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_ANY) {
    return nullptr;
  }
  const pb::Descriptor* const built_in =
      pb::DescriptorPool::generated_pool()->FindMessageTypeByName(type.full_name());
  if (built_in == nullptr) return nullptr;
  return std::unique_ptr<pb::Message>(
      pb::MessageFactory::generated_factory()->GetPrototype(built_in)->New());
}

bool is_any(const pb::Descriptor& type) {
  const auto is_one_string = [&](int index) {
    return type.field(index)->cpp_type() == pb::FieldDescriptor::CPPTYPE_STRING &&
           !type.field(index)->is_repeated();
  };
  return type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_ANY && type.field_count() == 2 &&
         is_one_string(0) && is_one_string(1);
}

const pb::Message* prototype_for_url(const pb::Message& any, const std::string& url) {
  const pb::Descriptor* const type =
      any.GetDescriptor()->file()->pool()->FindMessageTypeByName(url.substr(url.rfind('/') + 1));
  return type != nullptr ? any.GetReflection()->GetMessageFactory()->GetPrototype(type) : nullptr;
}

std::unique_ptr<Reflection> reflect_protobuf(const std::string& type, std::string_view descriptor) {
  return std::make_unique<ProtobufReflection>(type, descriptor);
}

}  // namespace latchbus::tools
