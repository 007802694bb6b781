// Transactions, groups and counters.
#include <string.h>

#include "check.h"

static const char* const keys[] = {"cash", "position"};

static void a_transaction_commits_whole_or_not_at_all(Fixture* f) {
  latchbus_value* const values[] = {f->value, latchbus_value_new()};
  const uint64_t seq = put_text(f->bus, "cash", "100");
  put_text(f->bus, "order", "buy");
  latchbus_transaction* transaction = NULL;
  CHECK_OK(latchbus_transaction_open(f->bus, &transaction));
  CHECK_OK(latchbus_transaction_expect(transaction, "cash", seq + 1));
  CHECK_OK(latchbus_transaction_put(transaction, "position", NULL, "1", 1));
  CHECK_EMPTY(latchbus_transaction_commit(transaction));
  CHECK_EMPTY(latchbus_get_many(f->bus, keys, 2, values));
  CHECK(holds_text(values[0], "100") && latchbus_value_seq(values[1]) == 0);

  latchbus_loan* const loan = latchbus_loan_new();
  CHECK_OK(latchbus_transaction_borrow(transaction, 2, loan));
  memcpy(latchbus_loan_data(loan), "90", 2);
  CHECK_OK(latchbus_transaction_expect(transaction, "cash", seq));
  CHECK_OK(latchbus_transaction_put_loan(transaction, "cash", NULL, loan));
  CHECK_OK(latchbus_transaction_put(transaction, "position", NULL, "1", 1));
  CHECK_OK(latchbus_transaction_erase(transaction, "order"));
  CHECK_OK(latchbus_transaction_commit(transaction));
  uint64_t committed = 0;
  CHECK_OK(latchbus_transaction_seq(transaction, "cash", &committed));
  CHECK_OK(latchbus_get_many(f->bus, keys, 2, values));
  CHECK(holds_text(values[0], "90") && latchbus_value_seq(values[0]) == committed);
  CHECK(holds_text(values[1], "1") && same_text(latchbus_value_key(values[1]), "position"));
  CHECK_EMPTY(latchbus_get(f->bus, "order", f->value));
  latchbus_loan_free(loan);
  latchbus_transaction_close(transaction);
  latchbus_value_free(values[1]);
}

static void a_transaction_that_lacks_a_change_is_refused(Fixture* f) {
  latchbus_transaction* transaction = NULL;
  CHECK_OK(latchbus_transaction_open(f->bus, &transaction));
  CHECK_OK(latchbus_transaction_put(transaction, "cash", NULL, "90", 2));
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "key",
              latchbus_transaction_put(transaction, "#", NULL, "1", 1));
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "lacks", latchbus_transaction_commit(transaction));
  latchbus_transaction_clear(transaction);
  CHECK_OK(latchbus_transaction_commit(transaction));
  CHECK_EMPTY(latchbus_get(f->bus, "cash", f->value));
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "transaction", latchbus_transaction_commit(NULL));
  latchbus_transaction_close(transaction);
}

static void a_group_is_published_read_and_heard_as_one(Fixture* f) {
  latchbus_value* const values[] = {f->value, latchbus_value_new()};
  latchbus_group_publisher* publisher = NULL;
  latchbus_group_reader* reader = NULL;
  latchbus_subscriber* subscriber = NULL;
  CHECK_OK(latchbus_group_publisher_open(f->bus, keys, NULL, 2, NULL, &publisher));
  CHECK_OK(latchbus_group_reader_open(f->bus, keys, 2, &reader));
  CHECK_OK(latchbus_subscribe_many(f->bus, keys, 2, NULL, &subscriber));
  CHECK_EMPTY(latchbus_group_read(reader, values, 2));

  const latchbus_bytes tick[] = {{"90", 2}, {"1", 1}};
  uint64_t seq = 0;
  CHECK_FAILS(LATCHBUS_INVALID_ARGUMENT, "2 keys",
              latchbus_group_publish(publisher, tick, 1, NULL));
  CHECK_OK(latchbus_group_publish(publisher, tick, 2, NULL));
  CHECK_OK(latchbus_group_try_publish(publisher, tick, 2, &seq));
  CHECK_OK(latchbus_group_read(reader, values, 2));
  CHECK(holds_text(values[0], "90") && holds_text(values[1], "1") && seq == 2);
  for (int index = 0; index < 4; ++index) {
    CHECK_OK(latchbus_subscriber_try_next(subscriber, f->value));
    CHECK(latchbus_value_ends_transaction(f->value) == (index % 2 == 1));
  }
  latchbus_subscriber_close(subscriber);
  latchbus_group_reader_close(reader);
  latchbus_group_publisher_close(publisher);
  latchbus_value_free(values[1]);
}

static void adding_gives_the_sum_and_refuses_overflow(Fixture* f) {
  int64_t sum = 0;
  CHECK_OK(latchbus_add(f->bus, "count", -2, NULL));
  CHECK_OK(latchbus_add(f->bus, "count", 5, &sum));
  CHECK(sum == 3);
  CHECK_FAILS(LATCHBUS_LIMIT, "overflow", latchbus_add(f->bus, "count", INT64_MAX, &sum));
}

const Case transaction_cases[] = {CASE(a_transaction_commits_whole_or_not_at_all),
                                  CASE(a_transaction_that_lacks_a_change_is_refused),
                                  CASE(a_group_is_published_read_and_heard_as_one),
                                  CASE(adding_gives_the_sum_and_refuses_overflow),
                                  {NULL, NULL}};
