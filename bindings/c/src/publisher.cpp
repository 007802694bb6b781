// Publishers and their loans.
#include <new>

#include "base/messages.hpp"
#include "handles.hpp"
#include "options.hpp"
#include "types.hpp"

using namespace latchbus;
using namespace latchbus::c;

struct latchbus_publisher {
  explicit latchbus_publisher(Publisher<> opened)
      : publisher(std::move(opened)), key(publisher.key()) {}

  Publisher<> publisher;
  std::string key;
};

namespace {

Publisher<>& publisher_of(latchbus_publisher* handle) {
  return given(handle, "publisher").publisher;
}

std::span<const std::byte> batch_of(const void* messages, std::size_t size, std::size_t count) {
  if (count != 0 && (size == 0 || size > SIZE_MAX / count)) {
    detail::fail(Errc::invalid_argument, "a batch cannot have ", count, " messages of ", size,
                 " bytes");
  }
  return span_of(static_cast<const std::byte*>(messages), size * count, "messages");
}

}  // namespace

latchbus_status latchbus_publisher_open(latchbus_bus* bus, const char* key,
                                        const latchbus_publisher_options* options,
                                        latchbus_publisher** publisher) {
  return create(publisher, [&] {
    const latchbus_publisher_options chosen = read_options(options);
    const std::string_view name = text_of(key, "key");
    return new latchbus_publisher(
        chosen.schema != nullptr ? bus_of(bus).publisher_as(name, schema_from(chosen.schema),
                                                            publisher_options_from(chosen))
                                 : bus_of(bus).publisher(name, publisher_options_from(chosen)));
  });
}

void latchbus_publisher_close(latchbus_publisher* publisher) { delete publisher; }

const char* latchbus_publisher_key(const latchbus_publisher* publisher) {
  return publisher != nullptr ? publisher->key.c_str() : "";
}

latchbus_status latchbus_publisher_subscriber_count(const latchbus_publisher* publisher,
                                                    size_t* count) {
  return call([&] { give(count, given(publisher, "publisher").publisher.subscriber_count()); });
}

latchbus_status latchbus_publish(latchbus_publisher* publisher, const void* data, size_t size,
                                 uint64_t* seq) {
  return call([&] { give(seq, publisher_of(publisher).publish(bytes_of(data, size))); });
}

latchbus_status latchbus_try_publish(latchbus_publisher* publisher, const void* data, size_t size,
                                     uint64_t* seq) {
  return call(
      [&] { return deliver(publisher_of(publisher).try_publish(bytes_of(data, size)), seq); });
}

latchbus_status latchbus_publish_batch(latchbus_publisher* publisher, const void* messages,
                                       size_t size, size_t count, uint64_t* seq) {
  return call([&] {
    give(seq, publisher_of(publisher).publish_batch(batch_of(messages, size, count), size));
  });
}

latchbus_status latchbus_try_publish_batch(latchbus_publisher* publisher, const void* messages,
                                           size_t size, size_t count, size_t* published) {
  give(published, 0);
  return call([&] {
    const std::span<const std::byte> batch = batch_of(messages, size, count);
    return deliver(publisher_of(publisher).try_publish_batch(batch, size), published);
  });
}

latchbus_loan* latchbus_loan_new() { return new (std::nothrow) latchbus_loan; }
void latchbus_loan_free(latchbus_loan* loan) { delete loan; }

void latchbus_loan_clear(latchbus_loan* loan) {
  if (loan != nullptr) loan->loan = Loan();
}

void* latchbus_loan_data(const latchbus_loan* loan) {
  return loan != nullptr ? loan->loan.bytes().data() : nullptr;
}

size_t latchbus_loan_size(const latchbus_loan* loan) {
  return loan != nullptr ? loan->loan.size() : 0;
}

latchbus_status latchbus_loan_shrink(latchbus_loan* loan, size_t size) {
  return call([&] { loan_of(loan).shrink(size); });
}

latchbus_status latchbus_borrow(latchbus_publisher* publisher, size_t size, latchbus_loan* into) {
  return call([&] {
    Loan& loan = emptied(into);
    loan = publisher_of(publisher).loan(size);
  });
}

latchbus_status latchbus_try_borrow(latchbus_publisher* publisher, size_t size,
                                    latchbus_loan* into) {
  return call([&] {
    Loan& loan = emptied(into);
    return deliver(publisher_of(publisher).try_loan(size), &loan);
  });
}

latchbus_status latchbus_publish_loan(latchbus_publisher* publisher, latchbus_loan* loan,
                                      uint64_t* seq) {
  return call([&] { give(seq, publisher_of(publisher).publish(std::move(loan_of(loan)))); });
}

latchbus_status latchbus_try_publish_loan(latchbus_publisher* publisher, latchbus_loan* loan,
                                          uint64_t* seq) {
  return call(
      [&] { return deliver(publisher_of(publisher).try_publish(std::move(loan_of(loan))), seq); });
}
