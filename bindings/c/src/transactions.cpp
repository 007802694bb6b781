// Transactions, groups, and reading several keys at once.
#include <algorithm>

#include "base/messages.hpp"
#include "handles.hpp"
#include "options.hpp"
#include "types.hpp"

using namespace latchbus;
using namespace latchbus::c;

struct latchbus_transaction {
  Transaction transaction;
  bool is_incomplete = false;  // A status is easy to overlook, and the rest must not then commit.
};

// The vectors are made once, so that the hot calls allocate nothing.
struct latchbus_group_publisher {
  GroupPublisher<> publisher;
  std::vector<std::span<const std::byte>> values;
};

struct latchbus_group_reader {
  GroupReader<> reader;
  std::vector<std::optional<Value>> values;
};

namespace {

template <class Step>
latchbus_status add_to_transaction(latchbus_transaction* handle, Step&& step) noexcept {
  const latchbus_status status = call([&] { step(given(handle, "transaction").transaction); });
  if (status != LATCHBUS_OK && handle != nullptr) handle->is_incomplete = true;
  return status;
}

void require_group_size(std::size_t size, std::size_t count) {
  if (count != size)
    detail::fail(Errc::invalid_argument, "a group of ", size, " keys was given ", count, " values");
}

GroupPublisher<>::Values group_values(latchbus_group_publisher& group, const latchbus_bytes* values,
                                      std::size_t count) {
  require_group_size(group.values.size(), count);
  std::ranges::transform(span_of(values, count, "values"), group.values.begin(),
                         [](latchbus_bytes each) { return bytes_of(each.data, each.size); });
  return group.values;
}

/// As `read_into`, for the values that `read` gives.
template <class Read>
latchbus_status read_many_into(latchbus_value* const* into, std::size_t count,
                               Read&& read) noexcept {
  const latchbus_status status = call([&] {
    for (latchbus_value* const each : span_of(into, count, "into"))
      given(each, "a value to read into").content = std::monostate();
    auto&& found = read();
    bool has_all = true;
    for (std::size_t index = 0; index < count; ++index) {
      const auto take = [&] { return std::exchange(found[index], std::nullopt); };
      has_all = read_into(into[index], take) == LATCHBUS_OK && has_all;
    }
    return has_all;
  });
  if (status > LATCHBUS_OK && into != nullptr) std::for_each_n(into, count, latchbus_value_clear);
  return status;
}

}  // namespace

latchbus_status latchbus_get_many(const latchbus_bus* bus, const char* const* keys, size_t count,
                                  latchbus_value* const* into) {
  return read_many_into(into, count,
                        [&] { return bus_of(bus).get_many(strings_of(keys, count, "keys")); });
}

latchbus_status latchbus_add(latchbus_bus* bus, const char* key, int64_t amount, int64_t* sum) {
  return call([&] { give(sum, bus_of(bus).add(text_of(key, "key"), amount)); });
}

bool latchbus_value_ends_transaction(const latchbus_value* value) {
  if (const UpdateView* const view = view_in(value)) return view->ends_transaction();
  const auto* const update = content_as<Update>(value);
  return update == nullptr || update->ends_transaction();
}

latchbus_status latchbus_transaction_open(latchbus_bus* bus, latchbus_transaction** transaction) {
  return create(transaction, [&] { return new latchbus_transaction{bus_of(bus).transaction()}; });
}

void latchbus_transaction_close(latchbus_transaction* transaction) { delete transaction; }

void latchbus_transaction_clear(latchbus_transaction* transaction) {
  if (transaction == nullptr) return;
  transaction->transaction.clear();
  transaction->is_incomplete = false;
}

latchbus_status latchbus_transaction_expect(latchbus_transaction* transaction, const char* key,
                                            uint64_t seq) {
  return add_to_transaction(transaction,
                            [&](Transaction& own) { own.expect(text_of(key, "key"), seq); });
}

latchbus_status latchbus_transaction_put(latchbus_transaction* transaction, const char* key,
                                         const latchbus_schema* schema, const void* data,
                                         size_t size) {
  return add_to_transaction(transaction, [&](Transaction& own) {
    if (schema != nullptr) {
      own.put_as(text_of(key, "key"), schema_from(schema), bytes_of(data, size));
    } else {
      own.put(text_of(key, "key"), bytes_of(data, size));
    }
  });
}

latchbus_status latchbus_transaction_erase(latchbus_transaction* transaction, const char* key) {
  return add_to_transaction(transaction, [&](Transaction& own) { own.erase(text_of(key, "key")); });
}

latchbus_status latchbus_transaction_borrow(latchbus_transaction* transaction, size_t size,
                                            latchbus_loan* into) {
  return call([&] {
    Loan& loan = emptied(into);
    loan = given(transaction, "transaction").transaction.loan(size);
  });
}

latchbus_status latchbus_transaction_put_loan(latchbus_transaction* transaction, const char* key,
                                              const latchbus_schema* schema, latchbus_loan* loan) {
  return add_to_transaction(transaction, [&](Transaction& own) {
    if (schema != nullptr) {
      own.put_as(text_of(key, "key"), schema_from(schema), std::move(loan_of(loan)));
    } else {
      own.put(text_of(key, "key"), std::move(loan_of(loan)));
    }
  });
}

latchbus_status latchbus_transaction_commit(latchbus_transaction* transaction) {
  return call([&] {
    if (given(transaction, "transaction").is_incomplete) {
      detail::fail(Errc::invalid_argument, "this transaction lacks a change, since a call that ",
                   "was to add one failed. Call latchbus_transaction_clear, and fill it again");
    }
    return transaction->transaction.commit();
  });
}

latchbus_status latchbus_transaction_seq(const latchbus_transaction* transaction, const char* key,
                                         uint64_t* seq) {
  return call(
      [&] { give(seq, given(transaction, "transaction").transaction.seq(text_of(key, "key"))); });
}

latchbus_status latchbus_group_publisher_open(latchbus_bus* bus, const char* const* keys,
                                              const latchbus_schema* const* schemas, size_t count,
                                              const latchbus_publisher_options* options,
                                              latchbus_group_publisher** publisher) {
  return create(publisher, [&] {
    const latchbus_publisher_options chosen = read_options(options);
    std::vector<GroupKey> members;
    for (std::string& key : strings_of(keys, count, "keys")) {
      const latchbus_schema* schema = schemas != nullptr ? schemas[members.size()] : nullptr;
      if (schema == nullptr) schema = chosen.schema;
      members.push_back({std::move(key)});
      if (schema != nullptr) members.back().schema = schema_from(schema);
    }
    return new latchbus_group_publisher{
        bus_of(bus).group_publisher_as(members, publisher_options_from(chosen)),
        std::vector<std::span<const std::byte>>(count)};
  });
}

void latchbus_group_publisher_close(latchbus_group_publisher* publisher) { delete publisher; }

latchbus_status latchbus_group_publish(latchbus_group_publisher* publisher,
                                       const latchbus_bytes* values, size_t count, uint64_t* seq) {
  return call([&] {
    latchbus_group_publisher& group = given(publisher, "publisher");
    give(seq, group.publisher.publish(group_values(group, values, count)));
  });
}

latchbus_status latchbus_group_try_publish(latchbus_group_publisher* publisher,
                                           const latchbus_bytes* values, size_t count,
                                           uint64_t* seq) {
  return call([&] {
    latchbus_group_publisher& group = given(publisher, "publisher");
    return deliver(group.publisher.try_publish(group_values(group, values, count)), seq);
  });
}

latchbus_status latchbus_group_reader_open(const latchbus_bus* bus, const char* const* keys,
                                           size_t count, latchbus_group_reader** reader) {
  return create(reader, [&] {
    return new latchbus_group_reader{bus_of(bus).group_reader(strings_of(keys, count, "keys")),
                                     std::vector<std::optional<Value>>(count)};
  });
}

void latchbus_group_reader_close(latchbus_group_reader* reader) { delete reader; }

latchbus_status latchbus_group_read(latchbus_group_reader* reader, latchbus_value* const* into,
                                    size_t count) {
  return read_many_into(into, count, [&]() -> std::span<std::optional<Value>> {
    latchbus_group_reader& group = given(reader, "reader");
    require_group_size(group.values.size(), count);
    group.reader.read(group.values);
    return group.values;
  });
}
