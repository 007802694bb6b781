// Arrays, tensors, encoded messages and structs that evolve. It is part of latchbus.h.
#ifndef LATCHBUS_MESSAGES_H
#define LATCHBUS_MESSAGES_H

#ifndef LATCHBUS_LATCHBUS_H
#error "include <latchbus/latchbus.h>, which includes this"
#endif

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// Arrays ------------------------------------------------------------------------------------------

/// A report of the type `Array<Item, Header>`. `header` may be NULL.
latchbus_status latchbus_array_schema(const latchbus_schema* item, const latchbus_schema* header,
                                      const latchbus_schema** array);

/// An array's parts, where they lie. Write to them only in a loan.
typedef struct latchbus_array {
  void* header;  ///< NULL if the type has none.
  void* items;
  size_t count;
} latchbus_array;

/// These borrow room for a header, which starts as zeroes, and `count` items. `schema` is the one
/// that the publisher was opened with.
latchbus_status latchbus_borrow_array(latchbus_publisher* publisher, const latchbus_schema* schema,
                                      size_t count, latchbus_loan* into, latchbus_array* parts);
latchbus_status latchbus_try_borrow_array(latchbus_publisher* publisher,
                                          const latchbus_schema* schema, size_t count,
                                          latchbus_loan* into, latchbus_array* parts);

/// The parts of a value, if it was published as that type. This allocates.
latchbus_status latchbus_value_array(const latchbus_value* value, const latchbus_schema* schema,
                                     latchbus_array* parts);
/// The same with no allocation, for bytes whose type is known, as a reader with a schema knows it.
/// It checks only their size.
latchbus_status latchbus_array_parts(const latchbus_schema* schema, const void* data, size_t size,
                                     latchbus_array* parts);

// Tensors -----------------------------------------------------------------------------------------

typedef enum latchbus_dtype {
  LATCHBUS_BOOL = 1,
  LATCHBUS_INT8 = 2,
  LATCHBUS_INT16 = 3,
  LATCHBUS_INT32 = 4,
  LATCHBUS_INT64 = 5,
  LATCHBUS_UINT8 = 6,
  LATCHBUS_UINT16 = 7,
  LATCHBUS_UINT32 = 8,
  LATCHBUS_UINT64 = 9,
  LATCHBUS_FLOAT16 = 10,
  LATCHBUS_FLOAT32 = 11,
  LATCHBUS_FLOAT64 = 12,
  LATCHBUS_BFLOAT16 = 13,
  LATCHBUS_COMPLEX64 = 14,
  LATCHBUS_COMPLEX128 = 15,
} latchbus_dtype;

enum { LATCHBUS_MAX_RANK = 14 };

/// A tensor, where it lies. Write to its data only in a loan.
typedef struct latchbus_tensor {
  latchbus_dtype dtype;
  size_t rank;
  size_t shape[LATCHBUS_MAX_RANK];  ///< Outermost first.
  size_t count;                     ///< Of elements.
  void* data;                       ///< In C order.
} latchbus_tensor;

/// A report of the one type that all tensors have.
latchbus_status latchbus_tensor_schema(const latchbus_schema** tensor);

/// These borrow room for a tensor with the `dtype`, `rank` and `shape` that it comes with, and give
/// it its `count` and `data`.
latchbus_status latchbus_borrow_tensor(latchbus_publisher* publisher, latchbus_tensor* tensor,
                                       latchbus_loan* into);
latchbus_status latchbus_try_borrow_tensor(latchbus_publisher* publisher, latchbus_tensor* tensor,
                                           latchbus_loan* into);

/// Fails unless the value was published as a tensor.
latchbus_status latchbus_value_tensor(const latchbus_value* value, latchbus_tensor* tensor);

// Encoded messages --------------------------------------------------------------------------------

/// A report of such a type. `descriptor_format` may be NULL, and the descriptor empty.
latchbus_status latchbus_encoded_schema(const char* type_name, const char* encoding,
                                        const char* descriptor_format, const void* descriptor,
                                        size_t descriptor_size, const latchbus_schema** encoded);

// Structs that evolve -----------------------------------------------------------------------------

/// Among a struct's members, it does what `LATCHBUS_EVOLVES` does in C++. `latchbus_value_as` then
/// converts other versions, and leaves alone the fields that they lack: fill in defaults first.
#define LATCHBUS_EVOLVES_MARK {"", LATCHBUS_EVOLVING, 0, 0, 0, NULL, 0}

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif  // LATCHBUS_MESSAGES_H
