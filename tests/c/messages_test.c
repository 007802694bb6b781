// Arrays, tensors, encoded messages and structs that evolve.
#include <string.h>

#include "check.h"
#include "cpp_peer.h"

static const latchbus_field point_fields[] = {LATCHBUS_FIELD(Point, x), LATCHBUS_FIELD(Point, y)};
static const latchbus_schema point = LATCHBUS_SCHEMA("Point", Point, point_fields);
static const latchbus_schema frame = {"short", LATCHBUS_SIGNED_INTEGER, 0, 2, 1, NULL, 0};

static latchbus_publisher* publisher_of(Fixture* f, const latchbus_schema* schema) {
  latchbus_publisher* publisher = NULL;
  CHECK_OK(latchbus_publisher_open(
      f->bus, "key", LATCHBUS_OPTIONS(latchbus_publisher_options, .schema = schema), &publisher));
  return publisher;
}

static void an_array_is_loaned_and_read_in_place(Fixture* f) {
  const latchbus_schema* path = NULL;
  const latchbus_schema* headless = NULL;
  CHECK_OK(latchbus_array_schema(&point, &frame, &path));
  CHECK_OK(latchbus_array_schema(&point, NULL, &headless));
  CHECK(same_text(path->name, "Array<Point, short>"));
  latchbus_publisher* publisher = publisher_of(f, path);
  latchbus_loan* loan = latchbus_loan_new();
  latchbus_array lent;
  latchbus_array read;
  for (size_t count = 2; count < 3000; count *= 30) {
    CHECK_OK(latchbus_borrow_array(publisher, path, count, loan, &lent));
    *(short*)lent.header = 7;
    ((Point*)lent.items)[count - 1] = (Point){1, 2};
    CHECK_OK(latchbus_publish_loan(publisher, loan, NULL));
    CHECK_OK(latchbus_get(f->bus, "key", f->value));
    CHECK_OK(latchbus_value_array(f->value, path, &read));
    CHECK(read.count == count && *(short*)read.header == 7);
    CHECK(((Point*)read.items)[count - 1].y == 2 && cpp_read_last_y("key") == 2);
  }
  CHECK(read.items == lent.items);

  CHECK_FAILS(LATCHBUS_TYPE_MISMATCH, "Array<Point>",
              latchbus_value_array(f->value, headless, &read));
  CHECK_FAILS(LATCHBUS_TYPE_MISMATCH, "9 bytes", latchbus_array_parts(path, "123456789", 9, &read));
  CHECK_STATUS(LATCHBUS_INVALID_ARGUMENT, latchbus_array_parts(&frame, "12", 2, &read));
  CHECK_STATUS(LATCHBUS_TOO_LARGE,
               latchbus_try_borrow_array(publisher, path, SIZE_MAX / 4, loan, &lent));
  latchbus_loan_free(loan);
  latchbus_publisher_close(publisher);
  latchbus_free(path);
  latchbus_free(headless);
}

static void a_tensor_carries_its_shape(Fixture* f) {
  const latchbus_schema* type = NULL;
  CHECK_OK(latchbus_tensor_schema(&type));
  latchbus_publisher* publisher = publisher_of(f, type);
  latchbus_loan* loan = latchbus_loan_new();
  latchbus_tensor tensor = {.dtype = LATCHBUS_FLOAT32, .rank = 2, .shape = {2, 3}};
  CHECK_OK(latchbus_borrow_tensor(publisher, &tensor, loan));
  ((float*)tensor.data)[5] = 0.5F;
  CHECK_OK(latchbus_publish_loan(publisher, loan, NULL));

  latchbus_tensor read;
  CHECK_OK(latchbus_get(f->bus, "key", f->value));
  CHECK_OK(latchbus_value_tensor(f->value, &read));
  CHECK(read.dtype == LATCHBUS_FLOAT32 && read.rank == 2 && read.shape[1] == 3 && read.count == 6);
  CHECK(((float*)read.data)[5] == 0.5F);

  CHECK_OK(latchbus_put(f->bus, "bytes", latchbus_value_data(f->value), 64 + 24, NULL));
  CHECK_OK(latchbus_get(f->bus, "bytes", f->value));
  CHECK_FAILS(LATCHBUS_TYPE_MISMATCH, "'bytes'", latchbus_value_tensor(f->value, &read));
  tensor.rank = LATCHBUS_MAX_RANK + 1;
  CHECK_STATUS(LATCHBUS_INVALID_ARGUMENT, latchbus_try_borrow_tensor(publisher, &tensor, loan));
  latchbus_loan_free(loan);
  latchbus_publisher_close(publisher);
  latchbus_free(type);
}

static void an_encoded_type_comes_back_whole(Fixture* f) {
  const latchbus_schema* imu = NULL;
  const latchbus_schema* found = NULL;
  CHECK_OK(latchbus_encoded_schema("Imu", "cdr", "ros2msg", "a\0b", 3, &imu));
  CHECK_OK(latchbus_put_as(f->bus, "imu", imu, "message", 7, NULL));
  CHECK_OK(latchbus_get(f->bus, "imu", f->value));
  CHECK_OK(latchbus_schema_of(f->bus, f->value, &found));
  CHECK(found->kind == LATCHBUS_ENCODED && found->field_count == 3);
  CHECK(found->fields[0].kind == LATCHBUS_ENCODING && same_text(found->fields[0].name, "cdr"));
  CHECK(found->fields[2].size == 3 && memcmp(found->fields[2].name, "a\0b", 3) == 0);

  const uint64_t tag = latchbus_value_type_tag(f->value);
  CHECK_OK(latchbus_put_as(f->bus, "imu", found, "", 0, NULL));
  CHECK_OK(latchbus_get(f->bus, "imu", f->value));
  CHECK(latchbus_value_type_tag(f->value) == tag);
  CHECK_FAILS(LATCHBUS_TYPE_MISMATCH, "Imu (cdr)", latchbus_put(f->bus, "imu", "x", 1, NULL));
  latchbus_free(imu);
  latchbus_free(found);
}

typedef struct NewPoint {
  double z;
  double y;
} NewPoint;

static void another_version_of_a_struct_converts(Fixture* f) {
  static const latchbus_field fields[] = {LATCHBUS_FIELD(NewPoint, z), LATCHBUS_FIELD(NewPoint, y),
                                          LATCHBUS_EVOLVES_MARK};
  static const latchbus_schema newer = LATCHBUS_SCHEMA("Point", NewPoint, fields);
  CHECK_OK(latchbus_put_as(f->bus, "key", &point, &(Point){1, 2}, sizeof(Point), NULL));
  latchbus_reader* reader = NULL;
  CHECK_OK(latchbus_reader_open(f->bus, "key", &newer, &reader));
  CHECK_OK(latchbus_reader_read(reader, f->value));
  NewPoint converted = {.z = -1};
  CHECK_OK(latchbus_value_as(f->value, &newer, &converted, sizeof converted));
  CHECK(converted.z == -1 && converted.y == 2);
  CHECK_STATUS(LATCHBUS_INVALID_ARGUMENT, latchbus_value_as(f->value, &newer, &converted, 8));

  CHECK_OK(latchbus_put_as(f->bus, "key", &newer, &converted, sizeof converted, NULL));
  CHECK_OK(latchbus_erase(f->bus, "key"));
  put_text(f->bus, "key", "sixteen bytes...");
  CHECK_STATUS(LATCHBUS_TYPE_MISMATCH, latchbus_reader_read(reader, f->value));
  latchbus_reader_close(reader);
}

const Case messages_cases[] = {CASE(an_array_is_loaned_and_read_in_place),
                               CASE(a_tensor_carries_its_shape),
                               CASE(an_encoded_type_comes_back_whole),
                               CASE(another_version_of_a_struct_converts),
                               {NULL, NULL}};
