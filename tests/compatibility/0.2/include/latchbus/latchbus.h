// All of latchbus, for C11 and for other languages' foreign-function interfaces. Each call does
// what its namesake in the C++ headers does; docs/c.md has the conventions in full.
//
// - A call that can fail returns a `latchbus_status`, and `latchbus_last_error` then says why.
// - Results come through the last parameters. A failed call sets a handle or a report to NULL. A
//   number that is not wanted may be asked for with NULL.
// - A bus, a stream, a filter or a filter index may be shared between threads. Any other handle is
//   used by one at a time.
// - Handles may be closed in any order, and closing NULL does nothing. In a forked child the
//   inherited ones fail with LATCHBUS_FORKED, and may only be closed.
// - Options may be NULL. Make them with LATCHBUS_OPTIONS: a field that is 0 takes its default.
// - Reports are allocated by the library, may gain fields at their end, and go to `latchbus_free`.
#ifndef LATCHBUS_LATCHBUS_H
#define LATCHBUS_LATCHBUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// Vocabulary --------------------------------------------------------------------------------------

/// Errors are above 0, with the numbers of `latchbus::Errc`. Expect new ones.
typedef enum latchbus_status {
  LATCHBUS_EMPTY = -1,  ///< No error: nothing was there, time ran out, or a condition did not hold.
  LATCHBUS_OK = 0,
  LATCHBUS_INVALID_ARGUMENT = 1,
  LATCHBUS_TOO_LARGE = 2,
  LATCHBUS_TYPE_MISMATCH = 3,
  LATCHBUS_EXCLUSIVE = 4,
  LATCHBUS_BUSY = 5,
  LATCHBUS_FULL = 6,
  LATCHBUS_LIMIT = 7,  ///< Also when the process is out of memory.
  LATCHBUS_FORKED = 8,
  LATCHBUS_REMOVED = 9,
  LATCHBUS_LAGGED = 10,
  LATCHBUS_NOT_FOUND = 11,
  LATCHBUS_PERMISSION = 12,
  LATCHBUS_INCOMPATIBLE = 13,
  LATCHBUS_DAMAGED = 14,
  LATCHBUS_CONFLICT = 15,
  LATCHBUS_SYSTEM = 16,
  LATCHBUS_IO = 17,
  LATCHBUS_TIMEOUT = 18,
  LATCHBUS_SERVER_LOST = 19,
  LATCHBUS_REJECTED = 20,
  LATCHBUS_CANCELLED = 21,
} latchbus_status;

/// Such as "busy".
const char* latchbus_status_name(latchbus_status status);
/// The cause and remedy of this thread's last error. Good until its next.
const char* latchbus_last_error(void);
/// The release of the library that is running, such as "0.1.0".
const char* latchbus_version(void);
/// Frees a report, with all that it points to.
void latchbus_free(const void* report);

/// A time-out that never ends.
#define LATCHBUS_FOREVER INT64_MAX
/// For an option that is to be zero or off, where 0 would ask for its default.
#define LATCHBUS_NONE (-1)

/// A pointer to options that last until the end of the block:
/// `LATCHBUS_OPTIONS(latchbus_key_options, .history = 16)`.
#define LATCHBUS_OPTIONS(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})

typedef struct latchbus_bus latchbus_bus;
typedef struct latchbus_value latchbus_value;
typedef struct latchbus_loan latchbus_loan;
typedef struct latchbus_listing latchbus_listing;
typedef struct latchbus_publisher latchbus_publisher;
typedef struct latchbus_reader latchbus_reader;
typedef struct latchbus_subscriber latchbus_subscriber;
typedef struct latchbus_watch_set latchbus_watch_set;
typedef struct latchbus_event latchbus_event;
typedef struct latchbus_filter latchbus_filter;
typedef struct latchbus_filter_index latchbus_filter_index;
typedef struct latchbus_stream latchbus_stream;
typedef struct latchbus_stream_reader latchbus_stream_reader;
typedef struct latchbus_durable latchbus_durable;

typedef uint32_t latchbus_filter_id;

typedef struct latchbus_strings {
  const char* const* items;
  size_t count;
} latchbus_strings;

typedef struct latchbus_bytes {
  const void* data;
  size_t size;
} latchbus_bytes;

typedef struct latchbus_key_hash {
  const char* key;
  uint64_t hash;  ///< 0 means "no such key".
} latchbus_key_hash;

uint64_t latchbus_hash_of(const void* data, size_t size);
latchbus_status latchbus_validate_key(const char* key);
latchbus_status latchbus_validate_pattern(const char* pattern);
/// Whether a valid pattern takes a valid key.
bool latchbus_matches(const char* pattern, const char* key);

// Types -------------------------------------------------------------------------------------------

typedef enum latchbus_field_kind {
  LATCHBUS_OPAQUE = 0,
  LATCHBUS_BOOLEAN = 1,
  LATCHBUS_SIGNED_INTEGER = 2,
  LATCHBUS_UNSIGNED_INTEGER = 3,
  LATCHBUS_FLOATING = 4,
  LATCHBUS_CHARACTER = 5,
  LATCHBUS_STRUCTURE = 6,
  // Whole types whose values vary in size: see messages.h.
  LATCHBUS_ARRAY = 7,
  LATCHBUS_TENSOR = 8,
  LATCHBUS_ENCODED = 9,
  // No fields, but details of the field whose `fields` they stand in.
  LATCHBUS_DIMENSION = 64,   ///< `count` is an array's extent. The outermost comes first.
  LATCHBUS_ENUMERATOR = 65,  ///< `name`, and in `offset` its value, cast to `size_t`.
  LATCHBUS_UNIT = 66,        ///< `name` is what a number counts, such as "ms".
  LATCHBUS_EVOLVING = 67,    ///< Other versions of this struct convert to it.
  // An encoded type has these whether or not details were asked for.
  LATCHBUS_ENCODING = 68,           ///< `name`, such as "protobuf".
  LATCHBUS_DESCRIPTOR_FORMAT = 69,  ///< `name`, such as "ros2msg".
  LATCHBUS_DESCRIPTOR = 70,         ///< `size` bytes, at `name`.
} latchbus_field_kind;

typedef struct latchbus_field {
  const char* name;
  latchbus_field_kind kind;
  size_t offset;  ///< From the start of the enclosing structure.
  size_t size;    ///< Of one element.
  size_t count;   ///< Elements in an array, over all its dimensions; otherwise 1.
  const struct latchbus_field* fields;
  size_t field_count;
} latchbus_field;

/// A whole type is a field at offset 0 that bears the type's name, as C++ qualifies it.
typedef latchbus_field latchbus_schema;

// Initialisers that describe a struct as C++ does. `members` is an array of fields.
// clang-format off
#define LATCHBUS_SCHEMA(name, type, members) \
  {name, LATCHBUS_STRUCTURE, 0, sizeof(type), 1, members, sizeof(members) / sizeof(latchbus_field)}
#define LATCHBUS_FIELD(type, member)                                      \
  {#member, LATCHBUS_KIND_OF(((type*)0)->member), offsetof(type, member), \
   sizeof(((type*)0)->member), 1, NULL, 0}
#define LATCHBUS_ARRAY_FIELD(type, member) LATCHBUS_FIELD_OF(type, member, ((type*)0)->member[0])
/// A member that is one `element`, or an array of them.
#define LATCHBUS_STRUCT_FIELD(type, member, element, members)                                      \
  {#member, LATCHBUS_STRUCTURE, offsetof(type, member), sizeof(element),                           \
   sizeof(((type*)0)->member) / sizeof(element), members, sizeof(members) / sizeof(latchbus_field)}
/// An array of two dimensions, such as `char names[3][8]`. For use outside any function.
#define LATCHBUS_MATRIX_FIELD(type, member)                                                  \
  {#member, LATCHBUS_KIND_OF(((type*)0)->member[0][0]), offsetof(type, member),              \
   sizeof(((type*)0)->member[0][0]),                                                         \
   sizeof(((type*)0)->member) / (sizeof(((type*)0)->member[0][0])),                          \
   (const latchbus_field[]){LATCHBUS_EXTENT_OF(((type*)0)->member),                          \
                            LATCHBUS_EXTENT_OF(((type*)0)->member[0])}, 2}
/// An enumeration. `names` is an array of LATCHBUS_NAMED("idle", MODE_IDLE).
#define LATCHBUS_ENUM_FIELD(type, member, names)                          \
  {#member, LATCHBUS_KIND_OF(((type*)0)->member), offsetof(type, member), \
   sizeof(((type*)0)->member), 1, names, sizeof(names) / sizeof(latchbus_field)}
#define LATCHBUS_NAMED(name, value) {name, LATCHBUS_ENUMERATOR, (size_t)(value), 0, 0, NULL, 0}
#define LATCHBUS_EXTENT_OF(array) \
  {"", LATCHBUS_DIMENSION, 0, 0, sizeof(array) / sizeof((array)[0]), NULL, 0}
/// A member of any number of dimensions, as one flat array, given an expression of its elements'
/// type.
#define LATCHBUS_FIELD_OF(type, member, element)                                \
  {#member, LATCHBUS_KIND_OF(element), offsetof(type, member), sizeof(element), \
   sizeof(((type*)0)->member) / (sizeof(element)), NULL, 0}
#define LATCHBUS_KIND_OF(element)                                                          \
  _Generic((element), bool: LATCHBUS_BOOLEAN, char: LATCHBUS_CHARACTER,                    \
    signed char: LATCHBUS_SIGNED_INTEGER, unsigned char: LATCHBUS_UNSIGNED_INTEGER,        \
    short: LATCHBUS_SIGNED_INTEGER, unsigned short: LATCHBUS_UNSIGNED_INTEGER,             \
    int: LATCHBUS_SIGNED_INTEGER, unsigned: LATCHBUS_UNSIGNED_INTEGER,                     \
    long: LATCHBUS_SIGNED_INTEGER, unsigned long: LATCHBUS_UNSIGNED_INTEGER,               \
    long long: LATCHBUS_SIGNED_INTEGER, unsigned long long: LATCHBUS_UNSIGNED_INTEGER,     \
    float: LATCHBUS_FLOATING, double: LATCHBUS_FLOATING, long double: LATCHBUS_FLOATING,   \
    default: LATCHBUS_OPAQUE)
// clang-format on

latchbus_status latchbus_validate_schema(const latchbus_schema* schema);

// Values ------------------------------------------------------------------------------------------
//
// A `latchbus_value` is a place for a value, an update or a message. Each call that reads into it
// first lets go of what it had, so one serves a whole loop with no allocation. What does not apply
// to its content reads as 0, and pointers from it are good until it changes.

typedef enum latchbus_kind {
  LATCHBUS_CREATED = 1,
  LATCHBUS_UPDATED = 2,
  LATCHBUS_ERASED = 4,
  LATCHBUS_UNMATCHED = 8,
  LATCHBUS_WRITER_LOST = 16,  ///< This and the next have no bytes: see docs/liveliness.md.
  LATCHBUS_STALE = 32,
} latchbus_kind;

/// NULL if there is no memory.
latchbus_value* latchbus_value_new(void);
void latchbus_value_free(latchbus_value* value);
void latchbus_value_clear(latchbus_value* value);
/// Large bytes are shared, not copied. The copy of a view may be kept.
latchbus_status latchbus_value_copy(const latchbus_value* from, latchbus_value* into);

const char* latchbus_value_key(const latchbus_value* value);
/// Not ended by a NUL. Aligned to 16 bytes, or in a view as a struct of its size needs, up to 16.
const void* latchbus_value_data(const latchbus_value* value);
size_t latchbus_value_size(const latchbus_value* value);
uint64_t latchbus_value_seq(const latchbus_value* value);
uint64_t latchbus_value_hash(const latchbus_value* value);
/// By CLOCK_MONOTONIC.
int64_t latchbus_value_time_ns(const latchbus_value* value);
int64_t latchbus_value_age_ns(const latchbus_value* value);
uint32_t latchbus_value_writer(const latchbus_value* value);
uint64_t latchbus_value_type_tag(const latchbus_value* value);
/// Copies it out, if it was published as that type. Plain bytes are no type. This allocates; a
/// reader opened with a schema makes the same check without.
latchbus_status latchbus_value_as(const latchbus_value* value, const latchbus_schema* schema,
                                  void* into, size_t size);
/// Copies it out, whatever it was published as, if it has that size.
latchbus_status latchbus_value_as_unchecked(const latchbus_value* value, void* into, size_t size);

// Of an update or a message.
latchbus_kind latchbus_value_kind(const latchbus_value* value);
uint64_t latchbus_value_missed(const latchbus_value* value);
/// The filters that matched.
const latchbus_filter_id* latchbus_value_matches(const latchbus_value* value, size_t* count);

// Of a message.
uint64_t latchbus_value_offset(const latchbus_value* value);
/// By CLOCK_REALTIME.
int64_t latchbus_value_wall_time_ns(const latchbus_value* value);
uint32_t latchbus_value_deliveries(const latchbus_value* value);

// Buses -------------------------------------------------------------------------------------------

enum {
  LATCHBUS_BUS_MUST_EXIST = 1,
  LATCHBUS_BUS_NO_HOUSEKEEPING_THREAD = 2,
  LATCHBUS_BUS_REMOVE_STORE = 4,  ///< For `latchbus_remove`: delete the stored data too.
  LATCHBUS_BUS_LOCK_MEMORY = 8,
};

typedef struct latchbus_bus_options {
  size_t struct_size;
  uint64_t flags;
  size_t capacity_bytes;
  size_t preallocate_bytes;
  const char* store_dir;
  int64_t sync_interval_ns;
  int64_t lock_timeout_ns;  ///< By default 5 s. May be LATCHBUS_NONE.
  const char* group;
  const char* directory;
  int64_t wake_interval_ns;  ///< By default 250 µs.
  const char* node;          ///< This attachment's name. By default the program's.
} latchbus_bus_options;

latchbus_status latchbus_open(const char* name, const latchbus_bus_options* options,
                              latchbus_bus** bus);
void latchbus_close(latchbus_bus* bus);
/// Empty if it was not there.
latchbus_status latchbus_remove(const char* name, const latchbus_bus_options* options);
/// `directory` may be NULL.
latchbus_status latchbus_names(const char* directory, const latchbus_strings** names);
const char* latchbus_name(const latchbus_bus* bus);
latchbus_status latchbus_identity(const latchbus_bus* bus, uint64_t* identity);

latchbus_status latchbus_put(latchbus_bus* bus, const char* key, const void* data, size_t size,
                             uint64_t* seq);
/// Empty unless the key's value has the number `expected`; 0 means "only if absent".
latchbus_status latchbus_put_if(latchbus_bus* bus, const char* key, const void* data, size_t size,
                                uint64_t expected, uint64_t* seq);
latchbus_status latchbus_put_as(latchbus_bus* bus, const char* key, const latchbus_schema* schema,
                                const void* data, size_t size, uint64_t* seq);
latchbus_status latchbus_put_as_if(latchbus_bus* bus, const char* key,
                                   const latchbus_schema* schema, const void* data, size_t size,
                                   uint64_t expected, uint64_t* seq);
/// Empty if nothing was erased.
latchbus_status latchbus_erase(latchbus_bus* bus, const char* key);
latchbus_status latchbus_erase_if(latchbus_bus* bus, const char* key, uint64_t expected);
latchbus_status latchbus_get(const latchbus_bus* bus, const char* key, latchbus_value* into);
/// A report of the type that a value was published as. Empty for bytes.
latchbus_status latchbus_schema_of(const latchbus_bus* bus, const latchbus_value* value,
                                   const latchbus_schema** schema);
/// The same, with each field's details after its members.
latchbus_status latchbus_detailed_schema_of(const latchbus_bus* bus, const latchbus_value* value,
                                            const latchbus_schema** schema);
latchbus_status latchbus_alive(const latchbus_bus* bus, uint32_t writer, bool* alive);

latchbus_status latchbus_listing_open(const latchbus_bus* bus, const char* pattern,
                                      latchbus_listing** listing);
void latchbus_listing_close(latchbus_listing* listing);
/// In the order of the keys, and then empty.
latchbus_status latchbus_listing_next(latchbus_listing* listing, latchbus_value* into);

// Publishers, loans and readers -------------------------------------------------------------------

enum {
  LATCHBUS_PUBLISHER_EXCLUSIVE = 1,
  LATCHBUS_PUBLISHER_BACKPRESSURE = 2,
  LATCHBUS_PUBLISHER_EAGER_HASH = 4,
  LATCHBUS_PUBLISHER_SKIP_UNCHANGED = 8,
  LATCHBUS_PUBLISHER_DEFER_WAKES = 16,
};

typedef struct latchbus_publisher_options {
  size_t struct_size;
  uint64_t flags;
  const latchbus_schema* schema;    ///< By default it publishes bytes of any size.
  int64_t backpressure_timeout_ns;  ///< By default LATCHBUS_FOREVER. May be LATCHBUS_NONE.
} latchbus_publisher_options;

latchbus_status latchbus_publisher_open(latchbus_bus* bus, const char* key,
                                        const latchbus_publisher_options* options,
                                        latchbus_publisher** publisher);
void latchbus_publisher_close(latchbus_publisher* publisher);
const char* latchbus_publisher_key(const latchbus_publisher* publisher);
/// How many subscribers would hear of a publish now.
latchbus_status latchbus_publisher_subscriber_count(const latchbus_publisher* publisher,
                                                    size_t* count);

// The `try_` forms never wait and never allocate, so their errors say little more than their name.
latchbus_status latchbus_publish(latchbus_publisher* publisher, const void* data, size_t size,
                                 uint64_t* seq);
latchbus_status latchbus_try_publish(latchbus_publisher* publisher, const void* data, size_t size,
                                     uint64_t* seq);

/// Publishes `count` messages of `size` bytes each, which lie end to end, and gives the last one's
/// number. It is no transaction: if it fails, those before stay published.
latchbus_status latchbus_publish_batch(latchbus_publisher* publisher, const void* messages,
                                       size_t size, size_t count, uint64_t* seq);
/// Gives how many went in, from the front. It is an error only if the first did not.
latchbus_status latchbus_try_publish_batch(latchbus_publisher* publisher, const void* messages,
                                           size_t size, size_t count, size_t* published);

/// A place for a loan, used again and again as a value's is. NULL if there is no memory.
latchbus_loan* latchbus_loan_new(void);
/// These give back memory that was not published.
void latchbus_loan_free(latchbus_loan* loan);
void latchbus_loan_clear(latchbus_loan* loan);
/// Aligned to 64 bytes. NULL once published; do not write through an earlier pointer then.
void* latchbus_loan_data(const latchbus_loan* loan);
size_t latchbus_loan_size(const latchbus_loan* loan);
latchbus_status latchbus_loan_shrink(latchbus_loan* loan, size_t size);

/// These are `Publisher::loan` and `try_loan`, whose name is the type's here.
latchbus_status latchbus_borrow(latchbus_publisher* publisher, size_t size, latchbus_loan* into);
latchbus_status latchbus_try_borrow(latchbus_publisher* publisher, size_t size,
                                    latchbus_loan* into);
/// If these fail, the loan keeps its memory.
latchbus_status latchbus_publish_loan(latchbus_publisher* publisher, latchbus_loan* loan,
                                      uint64_t* seq);
latchbus_status latchbus_try_publish_loan(latchbus_publisher* publisher, latchbus_loan* loan,
                                          uint64_t* seq);

/// With a `schema`, a read fails unless the value is of that type. Plain bytes are of none.
latchbus_status latchbus_reader_open(const latchbus_bus* bus, const char* key,
                                     const latchbus_schema* schema, latchbus_reader** reader);
void latchbus_reader_close(latchbus_reader* reader);
const char* latchbus_reader_key(const latchbus_reader* reader);
latchbus_status latchbus_reader_read(latchbus_reader* reader, latchbus_value* into);
latchbus_status latchbus_reader_writer_alive(latchbus_reader* reader, bool* alive);

// Subscribers -------------------------------------------------------------------------------------

enum {
  LATCHBUS_SUBSCRIBER_LATEST = 1,
  LATCHBUS_SUBSCRIBER_START_NOW = 2,
  LATCHBUS_SUBSCRIBER_KEYS_ONLY = 4,
  LATCHBUS_SUBSCRIBER_REPORT_UNMATCHED = 8,
  LATCHBUS_SUBSCRIBER_REPORT_WRITER_LOST = 16,
};

typedef struct latchbus_subscriber_options {
  size_t struct_size;
  uint64_t flags;
  size_t queue_depth;
  size_t queue_bytes;
  int64_t spin_ns;  ///< By default 20 µs. May be LATCHBUS_NONE.
  uint64_t kinds;   ///< Any of `latchbus_kind`, joined by `|`. By default the first three.
  const latchbus_key_hash* known;
  size_t known_count;
  const char* where;    ///< A filter, which has the number 0.
  int64_t deadline_ns;  ///< A key whose value gets this old is reported as LATCHBUS_STALE.
} latchbus_subscriber_options;

latchbus_status latchbus_subscribe(const latchbus_bus* bus, const char* pattern,
                                   const latchbus_subscriber_options* options,
                                   latchbus_subscriber** subscriber);
latchbus_status latchbus_subscribe_many(const latchbus_bus* bus, const char* const* patterns,
                                        size_t count, const latchbus_subscriber_options* options,
                                        latchbus_subscriber** subscriber);
void latchbus_subscriber_close(latchbus_subscriber* subscriber);
latchbus_status latchbus_subscriber_try_next(latchbus_subscriber* subscriber, latchbus_value* into);
/// Empty after the time-out or an interrupt. Signals do not end the wait.
latchbus_status latchbus_subscriber_next(latchbus_subscriber* subscriber, int64_t timeout_ns,
                                         latchbus_value* into);

/// The update is a view: it is read in place, and it and all pointers from it are good only until
/// the handler returns. A handler must not take from its own subscriber, change it or close it.
typedef void (*latchbus_handler)(const latchbus_value* update, void* context);
/// Calls `handler` on each update that is ready, up to `most`, and gives how many, even if it then
/// fails. Empty if there were none. It never waits, and like `try_next` it is a hot call.
latchbus_status latchbus_subscriber_poll(latchbus_subscriber* subscriber, latchbus_handler handler,
                                         void* context, size_t most, size_t* count);

/// Safe from any thread, and from a signal handler.
void latchbus_subscriber_interrupt(latchbus_subscriber* subscriber);
/// When it is readable, call `try_next` or `poll` until that is empty. Do not read or close it.
latchbus_status latchbus_subscriber_fd(latchbus_subscriber* subscriber, int* fd);
latchbus_status latchbus_subscriber_add(latchbus_subscriber* subscriber, const char* pattern);
latchbus_status latchbus_subscriber_add_filter(latchbus_subscriber* subscriber, const char* filter,
                                               latchbus_filter_id* id);
/// Empty if there was no such filter.
latchbus_status latchbus_subscriber_remove_filter(latchbus_subscriber* subscriber,
                                                  latchbus_filter_id id);
latchbus_status latchbus_subscriber_caught_up(const latchbus_subscriber* subscriber,
                                              bool* caught_up);
uint64_t latchbus_subscriber_missed(const latchbus_subscriber* subscriber);
/// The cure for LATCHBUS_LAGGED.
latchbus_status latchbus_subscriber_restart(latchbus_subscriber* subscriber);

// Scans -------------------------------------------------------------------------------------------

typedef struct latchbus_changes {
  const latchbus_key_hash* keys;
  size_t count;
  const char* cursor;  ///< Where to go on from. Empty from `latchbus_changed`.
  bool reset;          ///< `keys` is every key: drop those not in it.
} latchbus_changes;

/// Those of `seen` whose hash is now another, with the present hash.
latchbus_status latchbus_changed(const latchbus_bus* bus, const latchbus_key_hash* seen,
                                 size_t count, const latchbus_changes** changes);
/// A NULL cursor is before any bus's.
latchbus_status latchbus_changes_since(const latchbus_bus* bus, const char* cursor,
                                       const char* pattern, const latchbus_changes** changes);

enum { LATCHBUS_WATCH_SEQUENCES = 1 };

typedef struct latchbus_watch_options {
  size_t struct_size;
  uint64_t flags;
} latchbus_watch_options;

latchbus_status latchbus_watch(const latchbus_bus* bus, const char* const* keys, size_t count,
                               const latchbus_watch_options* options, latchbus_watch_set** set);
void latchbus_watch_set_close(latchbus_watch_set* set);
/// The positions belong to the set, and are good until its next scan, add or remove.
latchbus_status latchbus_watch_set_scan(latchbus_watch_set* set, const size_t** positions,
                                        size_t* count);
/// The key belongs to the set, and is good until this is called again.
latchbus_status latchbus_watch_set_key(latchbus_watch_set* set, size_t position, const char** key);
latchbus_status latchbus_watch_set_get(const latchbus_watch_set* set, size_t position,
                                       latchbus_value* into);
latchbus_status latchbus_watch_set_hash(const latchbus_watch_set* set, size_t position,
                                        uint64_t* hash);
latchbus_status latchbus_watch_set_add(latchbus_watch_set* set, const char* key, size_t* position);
latchbus_status latchbus_watch_set_remove(latchbus_watch_set* set, size_t position);
size_t latchbus_watch_set_size(const latchbus_watch_set* set);
/// "avx512", "avx2", "neon" or "portable".
const char* latchbus_scan_instructions(void);

// Filters without a bus ---------------------------------------------------------------------------

/// The attributes that filters test. Keep one, and fill it again and again. `schema` may be NULL,
/// and is for `latchbus_event_read_struct`.
latchbus_status latchbus_event_new(const latchbus_schema* schema, latchbus_event** event);
void latchbus_event_free(latchbus_event* event);
void latchbus_event_clear(latchbus_event* event);
/// The number by which an attribute is set. It is good for as long as the event lives.
latchbus_status latchbus_event_attribute(latchbus_event* event, const char* name,
                                         uint32_t* attribute);
latchbus_status latchbus_event_set_bool(latchbus_event* event, uint32_t attribute, bool value);
latchbus_status latchbus_event_set_int(latchbus_event* event, uint32_t attribute, int64_t value);
latchbus_status latchbus_event_set_uint(latchbus_event* event, uint32_t attribute, uint64_t value);
latchbus_status latchbus_event_set_double(latchbus_event* event, uint32_t attribute, double value);
latchbus_status latchbus_event_set_string(latchbus_event* event, uint32_t attribute,
                                          const char* value);
/// Empty, and with no attributes left, if the text is not a JSON object.
latchbus_status latchbus_event_read_json(latchbus_event* event, const void* text, size_t size);
bool latchbus_can_read_json(void);
/// The bytes are not copied, and must stay as they are while the event is matched.
latchbus_status latchbus_event_read_struct(latchbus_event* event, const void* data, size_t size);

latchbus_status latchbus_filter_new(const char* text, latchbus_filter** filter);
void latchbus_filter_free(latchbus_filter* filter);
const char* latchbus_filter_text(const latchbus_filter* filter);
latchbus_status latchbus_filter_attributes(const latchbus_filter* filter,
                                           const latchbus_strings** names);
latchbus_status latchbus_filter_matches(const latchbus_filter* filter, latchbus_event* event,
                                        bool* matches);
/// Fails if the filter uses a field that the type lacks, or compares one with the wrong kind.
latchbus_status latchbus_filter_check(const latchbus_filter* filter, const latchbus_schema* schema);

enum { LATCHBUS_FILTER_INDEX_NOT_ADAPTIVE = 1 };

typedef struct latchbus_filter_index_options {
  size_t struct_size;
  uint64_t flags;
} latchbus_filter_index_options;

typedef struct latchbus_filter_index_stats {
  size_t filters;
  size_t bytes;
  size_t trees;
  uint64_t rebuilds;
  bool rebuilding;
  const char* simd;
} latchbus_filter_index_stats;

latchbus_status latchbus_filter_index_new(const latchbus_filter_index_options* options,
                                          latchbus_filter_index** index);
void latchbus_filter_index_free(latchbus_filter_index* index);
latchbus_status latchbus_filter_index_add(latchbus_filter_index* index, const char* filter,
                                          latchbus_filter_id* id);
/// Empty if there was no such filter.
latchbus_status latchbus_filter_index_remove(latchbus_filter_index* index, latchbus_filter_id id);
/// The ids come in no set order. They belong to the event, and are good until it is next matched.
latchbus_status latchbus_filter_index_match(const latchbus_filter_index* index,
                                            latchbus_event* event, const latchbus_filter_id** ids,
                                            size_t* count);
latchbus_status latchbus_filter_index_check(const latchbus_filter_index* index,
                                            const latchbus_schema* schema);
latchbus_status latchbus_filter_index_rebuild(latchbus_filter_index* index);
size_t latchbus_filter_index_size(const latchbus_filter_index* index);
latchbus_status latchbus_filter_index_get_stats(const latchbus_filter_index* index,
                                                const latchbus_filter_index_stats** stats);

// Versions ----------------------------------------------------------------------------------------

/// A field that is 0 is left as it is.
typedef struct latchbus_key_options {
  size_t struct_size;
  size_t history;
  int64_t ttl_ns;  ///< LATCHBUS_NONE means never.
} latchbus_key_options;

typedef struct latchbus_rule {
  const char* pattern;
  const latchbus_key_options* options;
} latchbus_rule;

typedef struct latchbus_rules {
  const latchbus_rule* const* items;
  size_t count;
} latchbus_rules;

typedef struct latchbus_seqs {
  const uint64_t* items;
  size_t count;
} latchbus_seqs;

typedef enum latchbus_version_state {
  LATCHBUS_VERSION_KEPT = 0,
  LATCHBUS_VERSION_ERASE = 1,
  LATCHBUS_VERSION_GONE = 2,
  LATCHBUS_VERSION_NEVER = 3,
} latchbus_version_state;

latchbus_status latchbus_configure(latchbus_bus* bus, const char* pattern,
                                   const latchbus_key_options* options);
latchbus_status latchbus_get_rules(const latchbus_bus* bus, const latchbus_rules** rules);
latchbus_status latchbus_get_version(const latchbus_bus* bus, const char* key, uint64_t seq,
                                     latchbus_value* into);
latchbus_status latchbus_get_version_state(const latchbus_bus* bus, const char* key, uint64_t seq,
                                           latchbus_version_state* state);
latchbus_status latchbus_history(const latchbus_bus* bus, const char* key,
                                 const latchbus_seqs** seqs);

typedef struct latchbus_edit {
  size_t base_offset;
  size_t removed;
  size_t target_offset;
  size_t inserted;
} latchbus_edit;

typedef struct latchbus_diff {
  const void* data;  ///< The diff as it is sent or stored.
  size_t size;
  uint64_t base_hash;
  uint64_t target_hash;
  const latchbus_edit* edits;
  size_t edit_count;
} latchbus_diff;

/// Empty unless both versions are kept.
latchbus_status latchbus_diff_versions(const latchbus_bus* bus, const char* key, uint64_t from,
                                       uint64_t to, const latchbus_diff** diff);
latchbus_status latchbus_diff_between(const void* base, size_t base_size, const void* target,
                                      size_t target_size, const latchbus_diff** diff);
latchbus_status latchbus_diff_from_bytes(const void* data, size_t size, const latchbus_diff** diff);
latchbus_status latchbus_diff_apply(const latchbus_diff* diff, const void* base, size_t size,
                                    const latchbus_bytes** target);

// Upkeep ------------------------------------------------------------------------------------------

typedef struct latchbus_process_stats {
  uint32_t id;
  int pid;
  const char* name;
  size_t loaned_bytes;
  size_t held_bytes;
} latchbus_process_stats;

typedef struct latchbus_subscriber_stats {
  int pid;
  bool latest;
  latchbus_strings patterns;
  size_t lag;
  size_t queued_bytes;
  uint64_t missed;
  uint32_t process;  ///< The `id` of a `latchbus_process_stats`.
  const char* node;
} latchbus_subscriber_stats;

typedef struct latchbus_publisher_stats {
  uint32_t process;
  int pid;
  const char* node;
  const char* key;   ///< Or its template.
  const char* type;  ///< Empty for bytes.
  bool exclusive;
  bool has_template;
} latchbus_publisher_stats;

typedef struct latchbus_stats {
  size_t capacity_bytes;
  size_t file_bytes;
  size_t used_bytes;
  size_t key_bytes;
  size_t value_bytes;
  size_t loaned_bytes;
  size_t retained_bytes;
  size_t subscriber_bytes;
  size_t overhead_bytes;
  size_t free_bytes;
  size_t keys;
  const latchbus_process_stats* const* processes;
  size_t process_count;
  const latchbus_subscriber_stats* const* subscribers;
  size_t subscriber_count;
  const char* directory;
  const char* store_dir;
  const char* store_failure;  ///< Empty unless a sync has failed.
  uint64_t unlogged_writes;
  bool store_remembered;
  const latchbus_publisher_stats* const* publishers;
  size_t publisher_count;
} latchbus_stats;

typedef struct latchbus_check_report {
  latchbus_strings damage;
  latchbus_strings unchecked;
  const latchbus_stats* stats;
} latchbus_check_report;

typedef struct latchbus_residency {
  size_t mapped_bytes;
  size_t locked_bytes;
  size_t huge_page_bytes;
  const char* huge_page_refusal;  ///< Empty unless the kernel refused any.
} latchbus_residency;

latchbus_status latchbus_get_stats(const latchbus_bus* bus, const latchbus_stats** stats);
latchbus_status latchbus_get_residency(const latchbus_bus* bus,
                                       const latchbus_residency** residency);
latchbus_status latchbus_maintain(latchbus_bus* bus);
/// `bytes`, which may be NULL, gets how many were given back.
latchbus_status latchbus_trim(latchbus_bus* bus, size_t* bytes);
latchbus_status latchbus_wake_sleepers(latchbus_bus* bus);
/// Damage is in the report, and is no failure of the call.
latchbus_status latchbus_check(const latchbus_bus* bus, const latchbus_check_report** report);

// Stored keys, streams and durables ---------------------------------------------------------------

typedef enum latchbus_sync_mode {
  LATCHBUS_SYNC_INTERVAL = 0,
  LATCHBUS_SYNC_ALWAYS = 1,
} latchbus_sync_mode;

latchbus_status latchbus_persist(latchbus_bus* bus, const char* pattern, latchbus_sync_mode sync);
/// Empty if the pattern was not persisted.
latchbus_status latchbus_unpersist(latchbus_bus* bus, const char* pattern);
latchbus_status latchbus_persisted(const latchbus_bus* bus, const latchbus_strings** patterns);
latchbus_status latchbus_sync(latchbus_bus* bus);
/// Syncs only the streams and stored keys that this `latchbus_open` has written or consumed.
latchbus_status latchbus_sync_own_writes(latchbus_bus* bus);

/// A place in a stream: a time by CLOCK_REALTIME, or else an offset. All zeroes is the oldest kept.
typedef struct latchbus_from {
  uint64_t offset;
  int64_t wall_time_ns;
} latchbus_from;

/// The offset that stands for "only what is appended from now on".
#define LATCHBUS_END UINT64_MAX

enum {
  LATCHBUS_STREAM_MUST_EXIST = 1,
  LATCHBUS_STREAM_SYNC_ALWAYS = 2,
  LATCHBUS_STREAM_SYNC_INTERVAL = 4,
  LATCHBUS_STREAM_UNTIL_ACKNOWLEDGED = 8,
  LATCHBUS_STREAM_NOT_UNTIL_ACKNOWLEDGED = 16,
};

/// A field that is 0, or a pair of flags with neither given, keeps what the stream has.
typedef struct latchbus_stream_options {
  size_t struct_size;
  uint64_t flags;
  const char* pattern;
  int64_t max_bytes;   ///< LATCHBUS_NONE means no limit.
  int64_t max_age_ns;  ///< LATCHBUS_NONE means no limit.
  size_t segment_bytes;
} latchbus_stream_options;

enum {
  LATCHBUS_DURABLE_MUST_EXIST = 1,
  LATCHBUS_DURABLE_ORDERED_BY_KEY = 2,
  LATCHBUS_DURABLE_NOT_ORDERED_BY_KEY = 4,
};

/// As for a stream's, what is 0 keeps what the durable has.
typedef struct latchbus_durable_options {
  size_t struct_size;
  uint64_t flags;
  const char* pattern;
  const char* where;
  latchbus_from from;
  int64_t ack_wait_ns;
  int64_t max_deliveries;  ///< LATCHBUS_NONE means no limit.
  const char* dead_letter;
  size_t max_pending;
} latchbus_durable_options;

typedef struct latchbus_durable_info {
  const char* name;
  const latchbus_durable_options* options;
  uint64_t acknowledged;
  uint64_t lag;
  uint64_t pending;
  uint64_t redelivered;
  uint64_t dead_letters;
  uint64_t lost;
} latchbus_durable_info;

typedef struct latchbus_stream_info {
  const char* name;
  const latchbus_stream_options* options;
  uint64_t first;
  uint64_t last;
  uint64_t synced;
  size_t disk_bytes;
  const latchbus_durable_info* const* durables;
  size_t durable_count;
  const char* failure;  ///< Empty unless a sync has failed, after which it takes no more.
} latchbus_stream_info;

typedef struct latchbus_streams {
  const latchbus_stream_info* const* items;
  size_t count;
} latchbus_streams;

typedef struct latchbus_salvage_report {
  latchbus_strings repairs;
  uint64_t kept;
  uint64_t lost;
} latchbus_salvage_report;

latchbus_status latchbus_stream_open(latchbus_bus* bus, const char* name,
                                     const latchbus_stream_options* options,
                                     latchbus_stream** stream);
void latchbus_stream_close(latchbus_stream* stream);
/// Empty if it was not there.
latchbus_status latchbus_remove_stream(latchbus_bus* bus, const char* name);
latchbus_status latchbus_get_streams(const latchbus_bus* bus, const latchbus_streams** streams);
/// Copies the store as it is at one instant, to a directory that is new or empty.
latchbus_status latchbus_backup(const latchbus_bus* bus, const char* directory);
/// On a store that no bus is using.
latchbus_status latchbus_salvage(const char* store_dir, const latchbus_salvage_report** report);

const char* latchbus_stream_name(const latchbus_stream* stream);
/// `key` may be NULL.
latchbus_status latchbus_stream_append(latchbus_stream* stream, const char* key, const void* data,
                                       size_t size, uint64_t* offset);
latchbus_status latchbus_stream_sync(latchbus_stream* stream);
latchbus_status latchbus_stream_get_info(const latchbus_stream* stream,
                                         const latchbus_stream_info** info);
/// A NULL `from` is the oldest kept, here and below.
latchbus_status latchbus_stream_rewind(latchbus_stream* stream, const char* durable,
                                       const latchbus_from* from);
/// Empty if it was not there.
latchbus_status latchbus_stream_remove_durable(latchbus_stream* stream, const char* name);

// Stream readers and durables wait as subscribers do.
latchbus_status latchbus_stream_reader_open(const latchbus_stream* stream,
                                            const latchbus_from* from,
                                            latchbus_stream_reader** reader);
void latchbus_stream_reader_close(latchbus_stream_reader* reader);
latchbus_status latchbus_stream_reader_try_next(latchbus_stream_reader* reader,
                                                latchbus_value* into);
latchbus_status latchbus_stream_reader_next(latchbus_stream_reader* reader, int64_t timeout_ns,
                                            latchbus_value* into);
void latchbus_stream_reader_interrupt(latchbus_stream_reader* reader);
latchbus_status latchbus_stream_reader_fd(latchbus_stream_reader* reader, int* fd);

latchbus_status latchbus_durable_open(latchbus_stream* stream, const char* name,
                                      const latchbus_durable_options* options,
                                      latchbus_durable** durable);
void latchbus_durable_close(latchbus_durable* durable);
const char* latchbus_durable_name(const latchbus_durable* durable);
/// A message that `into` still has, and that was not settled, is delivered again.
latchbus_status latchbus_durable_try_next(latchbus_durable* durable, latchbus_value* into);
latchbus_status latchbus_durable_next(latchbus_durable* durable, int64_t timeout_ns,
                                      latchbus_value* into);
void latchbus_durable_interrupt(latchbus_durable* durable);
latchbus_status latchbus_durable_fd(latchbus_durable* durable, int* fd);
latchbus_status latchbus_durable_get_info(const latchbus_durable* durable,
                                          const latchbus_durable_info** info);

/// These are empty if the message was no longer this consumer's.
latchbus_status latchbus_ack(const latchbus_value* message);
/// With a delay of 0, the first retry is at once and later ones back off.
latchbus_status latchbus_nack(const latchbus_value* message, int64_t delay_ns);
latchbus_status latchbus_extend(const latchbus_value* message);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#include <latchbus/messages.h>
#include <latchbus/nodes.h>
#include <latchbus/services.h>
#include <latchbus/transactions.h>

#endif  // LATCHBUS_LATCHBUS_H
