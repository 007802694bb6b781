// Arrays, tensors and encoded messages.
#include <algorithm>
#include <cstring>

#include "base/messages.hpp"
#include "handles.hpp"
#include "types.hpp"

using namespace latchbus;
using namespace latchbus::c;

namespace {

using Borrow = latchbus_status (*)(latchbus_publisher*, std::size_t, latchbus_loan*);

/// The field that shows an array's first item. It allocates nothing, so it checks only what it
/// needs.
const latchbus_field& item_of(const latchbus_schema* schema) {
  const latchbus_schema& array = given(schema, "schema");
  const auto parts = span_of(array.fields, array.field_count, "fields");
  if (array.kind != LATCHBUS_ARRAY || parts.empty() || parts.back().offset > kMaxValueBytes ||
      parts.back().size * parts.back().count - 1 >= kMaxValueBytes) {
    detail::fail(Errc::invalid_argument, "this schema did not come from latchbus_array_schema");
  }
  return parts.back();
}

latchbus_array parts_of(const latchbus_schema* schema, std::span<const std::byte> bytes) {
  const latchbus_field& item = item_of(schema);
  const std::size_t item_bytes = item.size * item.count;
  if (bytes.size() < item.offset || (bytes.size() - item.offset) % item_bytes != 0) {
    detail::fail(Errc::type_mismatch, "these ", bytes.size(), " bytes are not a value of ",
                 text_or_empty(schema->name));
  }
  auto* const start = const_cast<std::byte*>(bytes.data());
  return {schema->field_count > 1 ? start : nullptr, start + item.offset,
          (bytes.size() - item.offset) / item_bytes};
}

latchbus_status borrow_array(Borrow borrow, latchbus_publisher* publisher,
                             const latchbus_schema* schema, std::size_t count, latchbus_loan* into,
                             latchbus_array* parts) noexcept {
  return call([&] {
    given(parts, "parts") = {};
    const latchbus_field& item = item_of(schema);
    // One item more than could fit is refused as any more would be, and cannot overflow.
    const std::size_t size =
        item.offset + std::min(count, kMaxValueBytes + 1) * item.size * item.count;
    const latchbus_status status = borrow(publisher, size, into);
    if (status != LATCHBUS_OK) return status;
    std::memset(latchbus_loan_data(into), 0, item.offset);
    *parts = parts_of(schema, bytes_of(latchbus_loan_data(into), size));
    return status;
  });
}

latchbus_tensor tensor_for(const TensorView<>& view) {
  latchbus_tensor tensor{static_cast<latchbus_dtype>(view.dtype()),
                         view.rank(),
                         {},
                         view.size(),
                         const_cast<std::byte*>(view.data().data())};
  std::ranges::copy(view.shape(), std::begin(tensor.shape));
  return tensor;
}

latchbus_status borrow_tensor(Borrow borrow, latchbus_publisher* publisher, latchbus_tensor* tensor,
                              latchbus_loan* into) noexcept {
  return call([&] {
    given(tensor, "tensor").data = nullptr;
    if (tensor->rank > kMaxRank) detail::throw_too_many_dimensions();
    const auto dtype = static_cast<DType>(std::min<unsigned>(tensor->dtype, UINT8_MAX));
    const TensorHeader header =
        TensorHeader::make(dtype, std::span(tensor->shape).first(tensor->rank));
    const latchbus_status status = borrow(publisher, header.value_bytes(), into);
    if (status != LATCHBUS_OK) return status;
    std::memcpy(latchbus_loan_data(into), &header, sizeof header);
    *tensor = tensor_for(TensorView<>(bytes_of(latchbus_loan_data(into), header.value_bytes())));
    return status;
  });
}

/// Checks the type of the content itself, since a copy would have small bytes of its own.
std::span<const std::byte> bytes_as(const latchbus_value* value, const detail::TypeInfo& type) {
  const UpdateView* const view = view_in(value);
  detail::require_type(view != nullptr ? summarise(*view) : summarise(value_of(value)), type);
  return bytes_of(latchbus_value_data(value), latchbus_value_size(value));
}

}  // namespace

latchbus_status latchbus_array_schema(const latchbus_schema* item, const latchbus_schema* header,
                                      const latchbus_schema** array) {
  return create(array, [&] {
    return schema_for(header != nullptr ? array_schema(schema_from(item), schema_from(header))
                                        : array_schema(schema_from(item)));
  });
}

latchbus_status latchbus_borrow_array(latchbus_publisher* publisher, const latchbus_schema* schema,
                                      size_t count, latchbus_loan* into, latchbus_array* parts) {
  return borrow_array(latchbus_borrow, publisher, schema, count, into, parts);
}

latchbus_status latchbus_try_borrow_array(latchbus_publisher* publisher,
                                          const latchbus_schema* schema, size_t count,
                                          latchbus_loan* into, latchbus_array* parts) {
  return borrow_array(latchbus_try_borrow, publisher, schema, count, into, parts);
}

latchbus_status latchbus_value_array(const latchbus_value* value, const latchbus_schema* schema,
                                     latchbus_array* parts) {
  return call([&] {
    given(parts, "parts") = {};
    *parts = parts_of(schema, bytes_as(value, detail::TypeInfo(schema_from(schema))));
  });
}

latchbus_status latchbus_array_parts(const latchbus_schema* schema, const void* data, size_t size,
                                     latchbus_array* parts) {
  return call([&] {
    given(parts, "parts") = {};
    *parts = parts_of(schema, bytes_of(data, size));
  });
}

latchbus_status latchbus_tensor_schema(const latchbus_schema** tensor) {
  return create(tensor, [] { return schema_for(tensor_schema()); });
}

latchbus_status latchbus_borrow_tensor(latchbus_publisher* publisher, latchbus_tensor* tensor,
                                       latchbus_loan* into) {
  return borrow_tensor(latchbus_borrow, publisher, tensor, into);
}

latchbus_status latchbus_try_borrow_tensor(latchbus_publisher* publisher, latchbus_tensor* tensor,
                                           latchbus_loan* into) {
  return borrow_tensor(latchbus_try_borrow, publisher, tensor, into);
}

latchbus_status latchbus_value_tensor(const latchbus_value* value, latchbus_tensor* tensor) {
  return call([&] {
    given(tensor, "tensor").data = nullptr;
    *tensor = tensor_for(TensorView<>(bytes_as(value, *detail::type_info<Tensor<>>())));
  });
}

latchbus_status latchbus_encoded_schema(const char* type_name, const char* encoding,
                                        const char* descriptor_format, const void* descriptor,
                                        size_t descriptor_size, const latchbus_schema** encoded) {
  return create(encoded, [&] {
    const auto bytes = span_of(static_cast<const char*>(descriptor), descriptor_size, "descriptor");
    return schema_for(encoded_schema(
        std::string(text_of(type_name, "type_name")),
        {std::string(text_of(encoding, "encoding")), std::string(text_or_empty(descriptor_format)),
         std::string(bytes.begin(), bytes.end())}));
  });
}
