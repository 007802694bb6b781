// Transactions, groups, and reading several keys at once.
#include <deque>

#include "bindings.hpp"

namespace latchbus::python {
namespace {

using TransactionHandle = Handle<Transaction>;

py::list wrap_all(std::span<std::optional<Value>> values, const Bus& bus) {
  py::list list;
  for (std::optional<Value>& value : values) list.append(wrap(std::move(value), bus));
  return list;
}

void put_in_transaction(const TransactionHandle& self, py::handle key, py::handle data,
                        py::handle schema) {
  const std::string_view name = text_of(key, "key");
  const std::optional<Schema> type = schema_if_given(schema);
  const auto put = [&]<class Payload>(Payload&& payload) {
    if (type) {
      self.slowly()->put_as(name, *type, std::forward<Payload>(payload));
    } else {
      self.slowly()->put(name, std::forward<Payload>(payload));
    }
    return true;
  };
  hand_over(data, put, put);
}

std::int64_t add_to_integer(const Handle<Bus>& self, py::handle key, const py::int_& amount) {
  const std::string_view name = text_of(key, "key");
  int overflow = 0;
  const std::int64_t more = PyLong_AsLongLongAndOverflow(amount.ptr(), &overflow);
  if (overflow != 0) throw Error(Errc::limit, "an amount must fit a signed 64-bit integer");
  return self.slowly()->add(name, more);
}

Handle<GroupPublisher<>> open_group_publisher(const Handle<Bus>& self, py::handle keys,
                                              const py::tuple& schemas, const py::dict& chosen) {
  std::vector<GroupKey> members;
  for (std::string& key : texts_of(keys, "a key"))
    members.push_back({std::move(key), schema_if_given(schemas[members.size()])});
  PublisherOptions options;
  read_option(chosen, "exclusive", options.exclusive);
  read_option(chosen, "eager_hash", options.eager_hash);
  read_option(chosen, "defer_wakes", options.defer_wakes);
  return open_from(self, [&](Bus& bus) { return bus.group_publisher_as(members, options); });
}

py::object publish_group(const Handle<GroupPublisher<>>& self, const py::list& values,
                         bool may_wait) {
  std::deque<Bytes> buffers;
  std::vector<std::span<const std::byte>> all;
  for (const py::handle value : values) all.emplace_back(buffers.emplace_back(value));
  return to_python(attempt(
      may_wait, [&] { return self.slowly()->try_publish(all); },
      [&] { return self.slowly()->publish(all); }));
}

py::list read_group(const Handle<GroupReader<>>& self) {
  const Bus bus = self.bus();
  std::vector<std::optional<Value>> values(self.quickly()->size());
  self.quickly()->read(values);
  return wrap_all(values, bus);
}

}  // namespace

void bind_transactions(py::module_& module, BusClass& bus_class) {
  using Self = const TransactionHandle&;
  bind_handle<Transaction>(module, "Transaction")
      .def("expect",
           [](Self self, py::handle key, py::handle seq) {
             const std::string_view name = text_of(key, "key");
             const Seq expected = whole_of(seq, "seq");
             self.quickly()->expect(name, expected);
           })
      .def("put", put_in_transaction)
      .def("erase",
           [](Self self, py::handle key) {
             const std::string_view name = text_of(key, "key");
             self.quickly()->erase(name);
           })
      .def("loan",
           [](Self self, py::handle size) {
             const std::size_t bytes = whole_of(size, "size");
             Loan loan = self.slowly()->loan(bytes);
             return wrap(std::move(loan), py::none());
           })
      .def("commit", [](Self self) { return self.slowly()->commit(); })
      .def("seq",
           [](Self self, py::handle key) {
             const std::string_view name = text_of(key, "key");
             return self.quickly()->seq(name);
           })
      .def("size", [](Self self) { return self.quickly()->size(); })
      .def("clear", [](Self self) { self.quickly()->clear(); });
  bind_handle<GroupPublisher<>>(module, "GroupPublisher").def("publish", publish_group);
  bind_handle<GroupReader<>>(module, "GroupReader").def("read", read_group);

  bus_class
      .def("transaction",
           [](const Handle<Bus>& self) {
             Bus bus = self.bus();
             return TransactionHandle(bus.transaction(), bus);
           })
      .def("get_many",
           [](const Handle<Bus>& self, py::handle keys) {
             const Bus bus = self.bus();
             std::vector<std::optional<Value>> values = bus.get_many(texts_of(keys, "a key"));
             return wrap_all(values, bus);
           })
      .def("add", add_to_integer)
      .def("group_publisher", open_group_publisher)
      .def("group_reader", [](const Handle<Bus>& self, py::handle keys) {
        const std::vector<std::string> names = texts_of(keys, "a key");
        return open_from(self, [&](const Bus& bus) { return bus.group_reader(names); });
      });
}

}  // namespace latchbus::python
