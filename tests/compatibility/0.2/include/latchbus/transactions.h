// Several keys at once, for C. It is part of <latchbus/latchbus.h>, which has the conventions.
#ifndef LATCHBUS_TRANSACTIONS_H
#define LATCHBUS_TRANSACTIONS_H

#ifndef LATCHBUS_LATCHBUS_H
#error "include <latchbus/latchbus.h>, which includes this"
#endif

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct latchbus_transaction latchbus_transaction;
typedef struct latchbus_group_publisher latchbus_group_publisher;
typedef struct latchbus_group_reader latchbus_group_reader;

/// Reads `count` keys as they were at one instant, each into its own value. It is empty if any had
/// no value; the others are read all the same, and those that had none have a number of 0.
latchbus_status latchbus_get_many(const latchbus_bus* bus, const char* const* keys, size_t count,
                                  latchbus_value* const* into);

/// Adds to an integer key. An overflow is LATCHBUS_LIMIT.
latchbus_status latchbus_add(latchbus_bus* bus, const char* key, int64_t amount, int64_t* sum);

/// Of an update or a message: false if more of the same transaction follows.
bool latchbus_value_ends_transaction(const latchbus_value* value);

// Transactions ------------------------------------------------------------------------------------

latchbus_status latchbus_transaction_open(latchbus_bus* bus, latchbus_transaction** transaction);
/// What has not been committed is dropped.
void latchbus_transaction_close(latchbus_transaction* transaction);
void latchbus_transaction_clear(latchbus_transaction* transaction);

/// A `seq` of 0 expects the key to have no value.
latchbus_status latchbus_transaction_expect(latchbus_transaction* transaction, const char* key,
                                            uint64_t seq);
/// `schema` is NULL for bytes.
latchbus_status latchbus_transaction_put(latchbus_transaction* transaction, const char* key,
                                         const latchbus_schema* schema, const void* data,
                                         size_t size);
latchbus_status latchbus_transaction_erase(latchbus_transaction* transaction, const char* key);
latchbus_status latchbus_transaction_borrow(latchbus_transaction* transaction, size_t size,
                                            latchbus_loan* into);
/// If it fails, the loan keeps its memory.
latchbus_status latchbus_transaction_put_loan(latchbus_transaction* transaction, const char* key,
                                              const latchbus_schema* schema, latchbus_loan* loan);

/// Empty, with nothing changed, if an expectation fails. Either way it can then be filled again. If
/// one of the calls that filled it has failed, it is refused until it has been cleared.
latchbus_status latchbus_transaction_commit(latchbus_transaction* transaction);
/// The number that the last commit gave the key, or 0.
latchbus_status latchbus_transaction_seq(const latchbus_transaction* transaction, const char* key,
                                         uint64_t* seq);

// Groups ------------------------------------------------------------------------------------------

/// `schemas` has one for each key, which is NULL for bytes, or is itself NULL. The options' own
/// `schema` stands for any that is NULL.
latchbus_status latchbus_group_publisher_open(latchbus_bus* bus, const char* const* keys,
                                              const latchbus_schema* const* schemas, size_t count,
                                              const latchbus_publisher_options* options,
                                              latchbus_group_publisher** publisher);
void latchbus_group_publisher_close(latchbus_group_publisher* publisher);
/// One value for each key. `seq` is the first key's new number.
latchbus_status latchbus_group_publish(latchbus_group_publisher* publisher,
                                       const latchbus_bytes* values, size_t count, uint64_t* seq);
latchbus_status latchbus_group_try_publish(latchbus_group_publisher* publisher,
                                           const latchbus_bytes* values, size_t count,
                                           uint64_t* seq);

latchbus_status latchbus_group_reader_open(const latchbus_bus* bus, const char* const* keys,
                                           size_t count, latchbus_group_reader** reader);
void latchbus_group_reader_close(latchbus_group_reader* reader);
/// As `latchbus_get_many`, but a hot call.
latchbus_status latchbus_group_read(latchbus_group_reader* reader, latchbus_value* const* into,
                                    size_t count);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif  // LATCHBUS_TRANSACTIONS_H
