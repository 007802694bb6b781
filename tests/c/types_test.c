// Structs that C and C++ share, and what is no such struct.
#include <string.h>

#include "check.h"
#include "cpp_peer.h"

static const latchbus_field point_fields[] = {LATCHBUS_FIELD(Point, x), LATCHBUS_FIELD(Point, y)};
static const latchbus_field tick_fields[] = {
    LATCHBUS_ARRAY_FIELD(Tick, symbol), LATCHBUS_FIELD(Tick, open), LATCHBUS_FIELD(Tick, price),
    LATCHBUS_FIELD_OF(Tick, grid, (int16_t)0),
    LATCHBUS_STRUCT_FIELD(Tick, path, Point, point_fields)};
static const latchbus_schema tick_schema = LATCHBUS_SCHEMA("Tick", Tick, tick_fields);
static const latchbus_schema point_schema = LATCHBUS_SCHEMA("Point", Point, point_fields);

static const latchbus_field modes[] = {LATCHBUS_NAMED("idle", idle),
                                       LATCHBUS_NAMED("moving", moving)};
static const latchbus_field crew_fields[] = {LATCHBUS_MATRIX_FIELD(Crew, names),
                                             LATCHBUS_ENUM_FIELD(Crew, mode, modes)};
static const latchbus_schema crew_schema = LATCHBUS_SCHEMA("Crew", Crew, crew_fields);

static void a_described_struct_is_the_same_type_in_cpp(Fixture* f) {
  Tick tick;
  memset(&tick, 0, sizeof tick);
  memcpy(tick.symbol, "INTC", 4);
  tick.price = 51.5;
  latchbus_publisher* ticks = NULL;
  CHECK_OK(latchbus_publisher_open(
      f->bus, "ticks/{symbol}",
      LATCHBUS_OPTIONS(latchbus_publisher_options, .schema = &tick_schema), &ticks));
  CHECK_OK(latchbus_publish(ticks, &tick, sizeof tick, NULL));
  CHECK_FAILS(LATCHBUS_TYPE_MISMATCH, "Tick", latchbus_publish(ticks, &tick, 8, NULL));
  latchbus_publisher_close(ticks);
  CHECK(cpp_read_price("ticks/INTC") == 51.5);

  latchbus_reader* reader = NULL;
  CHECK_OK(latchbus_reader_open(f->bus, "theirs", &tick_schema, &reader));
  CHECK_EMPTY(latchbus_reader_read(reader, f->value));
  cpp_publish_tick("theirs", 3);
  CHECK_OK(latchbus_reader_read(reader, f->value));
  CHECK_OK(latchbus_value_as(f->value, &tick_schema, &tick, sizeof tick));
  CHECK(tick.price == 3 && same_text(latchbus_reader_key(reader), "theirs"));
  bool alive = true;
  CHECK_OK(latchbus_reader_writer_alive(reader, &alive));
  CHECK(!alive);
  CHECK_FAILS(LATCHBUS_TYPE_MISMATCH, "not Point",
              latchbus_value_as(f->value, &point_schema, &tick, sizeof tick));
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "has 8",
              latchbus_value_as(f->value, &tick_schema, &tick, 8));

  const latchbus_schema* found = NULL;
  CHECK_OK(latchbus_schema_of(f->bus, f->value, &found));
  CHECK(found->field_count == 5 && found->fields[3].count == 6);
  CHECK(same_text(found->fields[4].fields[1].name, "y"));
  CHECK_OK(latchbus_put_as(f->bus, "theirs", found, &tick, sizeof tick, NULL));
  latchbus_free(found);
  CHECK_EMPTY(latchbus_put_as_if(f->bus, "theirs", &tick_schema, &tick, sizeof tick, 1, NULL));
  CHECK_OK(latchbus_put_as_if(f->bus, "theirs", &tick_schema, &tick, sizeof tick, 2, NULL));

  // Of the same size, but of another name.
  latchbus_schema other = tick_schema;
  other.name = "Tock";
  CHECK_OK(latchbus_erase(f->bus, "theirs"));
  CHECK_OK(latchbus_put_as(f->bus, "theirs", &other, &tick, sizeof tick, NULL));
  CHECK_FAILS(LATCHBUS_TYPE_MISMATCH, "Tock", latchbus_reader_read(reader, f->value));
  latchbus_reader_close(reader);
}

static void dimensions_and_enumerators_are_described_as_in_cpp(Fixture* f) {
  Crew crew;
  cpp_publish_crew("crew");
  CHECK_OK(latchbus_get(f->bus, "crew", f->value));
  CHECK_OK(latchbus_value_as(f->value, &crew_schema, &crew, sizeof crew));
  CHECK(same_text(crew.names[2], "three") && crew.mode == moving);
  const uint64_t tag = latchbus_value_type_tag(f->value);

  const latchbus_schema* found = NULL;
  CHECK_OK(latchbus_schema_of(f->bus, f->value, &found));
  CHECK(found->fields[0].field_count == 0);
  latchbus_free(found);
  CHECK_OK(latchbus_detailed_schema_of(f->bus, f->value, &found));
  CHECK(found->fields[0].fields[1].kind == LATCHBUS_DIMENSION &&
        found->fields[0].fields[1].count == 8);
  const latchbus_schema* const both[] = {found, &crew_schema};
  for (size_t index = 0; index < 2; ++index) {
    CHECK_OK(latchbus_put_as(f->bus, "crew", both[index], &crew, sizeof crew, NULL));
    CHECK_OK(latchbus_get(f->bus, "crew", f->value));
    CHECK(latchbus_value_type_tag(f->value) == tag);
  }
  latchbus_free(found);

  const latchbus_field swapped[] = {LATCHBUS_NAMED("moving", 0), LATCHBUS_NAMED("idle", 1)};
  const latchbus_field fields[] = {crew_fields[0], LATCHBUS_ENUM_FIELD(Crew, mode, swapped)};
  const latchbus_schema renumbered = LATCHBUS_SCHEMA("Crew", Crew, fields);
  CHECK_FAILS(LATCHBUS_TYPE_MISMATCH, "moving=0",
              latchbus_value_as(f->value, &renumbered, &crew, sizeof crew));
}

static void plain_bytes_are_no_struct_unless_they_are_read_unchecked(Fixture* f) {
  Point point = {1, 2};
  latchbus_reader* reader = NULL;
  CHECK_OK(latchbus_reader_open(f->bus, "bytes", &point_schema, &reader));
  CHECK_OK(latchbus_put(f->bus, "bytes", &point, sizeof point, NULL));
  CHECK_FAILS(LATCHBUS_TYPE_MISMATCH, "untyped bytes", latchbus_reader_read(reader, f->value));
  latchbus_reader_close(reader);

  point.y = 0;
  CHECK_OK(latchbus_get(f->bus, "bytes", f->value));
  CHECK_FAILS(LATCHBUS_TYPE_MISMATCH, "untyped bytes",
              latchbus_value_as(f->value, &point_schema, &point, sizeof point));
  CHECK_FAILS(LATCHBUS_TYPE_MISMATCH, "has 8 bytes",
              latchbus_value_as_unchecked(f->value, &point, 4));
  CHECK_OK(latchbus_value_as_unchecked(f->value, &point, sizeof point));
  CHECK(point.y == 2);
}

const Case types_cases[] = {CASE(a_described_struct_is_the_same_type_in_cpp),
                            CASE(dimensions_and_enumerators_are_described_as_in_cpp),
                            CASE(plain_bytes_are_no_struct_unless_they_are_read_unchecked),
                            {NULL, NULL}};
