// Values and loans, which Python sees as buffers, and the publisher that takes a loan's memory.
//
// A view never outlives its memory, because nothing but dropping the last reference frees any. A
// value is its own memory. A loan's is a separate object that each view refers to, so that its
// reference count tells a publisher whether anybody could still write to it.
#include <unordered_map>

#include "bindings.hpp"

namespace latchbus::python {
namespace {

/// From here up, a copy costs more than the call that makes it.
constexpr std::size_t kCopyWorthAWarningBytes = 64 * 1024;

// Values ------------------------------------------------------------------------------------------

struct AnyValue {
  template <class Content>
  AnyValue(Content found, py::object type)
      // A stream's files never change, so a child's view of a message stays true by itself.
      : pages(found.size() > kMaxCopiedBytes && !std::is_same_v<Content, Message>
                  ? found.bytes()
                  : std::span<const std::byte>()),
        key(to_python(found.key())),
        schema(std::move(type)) {
    static_cast<Content&>(content) = std::move(found);
  }

  Message content;  ///< Filled as far as the Python class goes.
  CopiedOnFork pages;
  py::object key;
  py::object schema;
};
struct AnyUpdate : AnyValue {
  using AnyValue::AnyValue;
};
struct AnyMessage : AnyUpdate {
  using AnyUpdate::AnyUpdate;
};

/// A tag means the same on every bus, so each type is converted once in a process's life.
py::object schema_of(const Value& value, const Bus& bus) {
  static auto* const known = new std::unordered_map<std::uint64_t, py::object>;
  if (value.type_tag() == 0) return py::none();
  if (const auto found = known->find(value.type_tag()); found != known->end()) return found->second;
  const std::optional<Schema> schema = bus.schema(value);
  if (!schema) return py::none();
  return known->emplace(value.type_tag(), to_python(*schema)).first->second;
}

template <class Wrapper, class Content>
py::object wrap_as(std::optional<Content>& content, const Bus& bus) {
  if (!content) return py::none();
  py::object schema = schema_of(*content, bus);
  return py::cast(std::make_unique<Wrapper>(*std::move(content), std::move(schema)));
}

int view_value(PyObject* self, Py_buffer* view, int flags) {
  const std::span<const std::byte> bytes = py::handle(self).cast<AnyValue&>().content.bytes();
  return PyBuffer_FillInfo(view, self, const_cast<std::byte*>(bytes.data()), std::ssize(bytes), 1,
                           flags);
}

// Loans -------------------------------------------------------------------------------------------

struct LoanedMemory {
  explicit LoanedMemory(Loan taken) : loan(std::move(taken)), pages(loan.bytes()) {}

  Loan loan;
  CopiedOnFork pages;
};

struct AnyLoan {
  AnyLoan(Loan loan, py::object type) : schema(std::move(type)) {
    auto owned = std::make_unique<LoanedMemory>(std::move(loan));
    memory = py::capsule(owned.get(), [](void* each) { delete static_cast<LoanedMemory*>(each); });
    static_cast<void>(owned.release());
  }

  py::object memory;  ///< A capsule of `LoanedMemory`. Null once published or closed.
  py::object unseen_view;
  py::object schema;
};

constexpr const char* kSpentLoan = "this loan has been published or closed";

Loan& loan_in(const py::object& memory) {
  if (!memory) throw Error(Errc::invalid_argument, kSpentLoan);
  return static_cast<LoanedMemory*>(PyCapsule_GetPointer(memory.ptr(), nullptr))->loan;
}

int view_loan(PyObject* self, Py_buffer* view, int flags) {
  auto& loan = py::handle(self).cast<AnyLoan&>();
  if (!loan.memory) {
    view->obj = nullptr;
    PyErr_SetString(PyExc_BufferError, kSpentLoan);
    return -1;
  }
  // This is how `numpy.ndarray(buffer=loan)` asks. It releases the buffer at once and goes on using
  // it, keeping only the loan. So that view has to be presumed alive for as long as the loan is.
  if ((flags & PyBUF_ANY_CONTIGUOUS) == PyBUF_ANY_CONTIGUOUS) loan.unseen_view = loan.memory;
  const std::span<std::byte> bytes = loan_in(loan.memory).bytes();
  return PyBuffer_FillInfo(view, loan.memory.ptr(), bytes.data(), std::ssize(bytes), 0, flags);
}

void warn_of_copy(std::size_t size) {
  if (size < kCopyWorthAWarningBytes) return;
  constexpr int kCallerOfPublish = 2;
  if (PyErr_WarnEx(from_package("CopyWarning").ptr(),
                   "this loan is published by copying, because a view of it could still write to "
                   "it. Delete its views first, and make arrays by loan.array() or "
                   "numpy.frombuffer(), not by numpy.ndarray(buffer=)",
                   kCallerOfPublish) != 0) {
    throw py::error_already_set();
  }
}

// Publishing --------------------------------------------------------------------------------------

using PublisherHandle = Handle<Publisher<>>;

/// A loan is moved from only if it is published.
template <class Payload>
std::optional<Seq> send(const PublisherHandle& self, Payload&& payload, bool may_wait) {
  const auto publisher = self.slowly();  // Even a `try_` call may write to the disk.
  return attempt(
      may_wait, [&] { return publisher->try_publish(std::forward<Payload>(payload)); },
      [&] { return publisher->publish(std::forward<Payload>(payload)); });
}

py::object publish(const PublisherHandle& self, py::handle data, bool may_wait) {
  std::optional<Seq> seq;
  const auto publish_it = [&](auto&& payload) {
    seq = send(self, std::forward<decltype(payload)>(payload), may_wait);
    return seq.has_value();
  };
  hand_over(data, publish_it, publish_it);
  return to_python(seq);
}

/// How many went in. The caller learns why the next did not by publishing it alone.
std::size_t publish_some(const PublisherHandle& self, py::handle data, std::size_t message_bytes) {
  const Bytes messages(data);
  const Result<std::size_t> count = self.slowly()->try_publish_batch(messages, message_bytes);
  return count ? *count : 0;
}

py::object lend(const PublisherHandle& self, py::handle size, py::object schema, bool may_wait) {
  const std::size_t bytes = whole_of(size, "size");
  std::optional<Loan> loan = attempt(
      may_wait, [&] { return self.slowly()->try_loan(bytes); },
      [&] { return self.slowly()->loan(bytes); });
  return loan ? wrap(*std::move(loan), std::move(schema)) : py::none();
}

PublisherHandle open_publisher(const Handle<Bus>& self, py::handle key, py::handle schema,
                               const py::dict& chosen) {
  const std::string_view name = text_of(key, "key");
  PublisherOptions options;
  read_option(chosen, "exclusive", options.exclusive);
  read_option(chosen, "backpressure", options.backpressure);
  read_option(chosen, "backpressure_timeout", options.backpressure_timeout);
  read_option(chosen, "eager_hash", options.eager_hash);
  read_option(chosen, "skip_unchanged", options.skip_unchanged);
  read_option(chosen, "defer_wakes", options.defer_wakes);
  const std::optional<Schema> type = schema_if_given(schema);
  return open_from(self, [&](Bus& bus) {
    return type ? bus.publisher_as(name, *type, options) : bus.publisher(name, options);
  });
}

// The classes -------------------------------------------------------------------------------------

py::custom_type_setup viewed_by(getbufferproc view) {
  return py::custom_type_setup([view](PyHeapTypeObject* type) {
    forbid_construction(type);
    type->as_buffer.bf_getbuffer = view;
    // `numpy.frombuffer` keeps hold of a buffer only if its type has this.
    type->as_buffer.bf_releasebuffer = [](PyObject*, Py_buffer*) {};
    type->ht_type.tp_as_buffer = &type->as_buffer;
  });
}

template <class Wrapper, class Member>
auto getter(Member member) {
  return [member](const Wrapper& self) { return (self.content.*member)(); };
}

void bind_value(py::module_& module) {
  py::class_<AnyValue>(module, "Value", viewed_by(view_value))
      .def_readonly("key", &AnyValue::key)
      .def_readonly("schema", &AnyValue::schema)
      .def_property_readonly("seq", getter<AnyValue>(&Value::seq))
      .def_property_readonly("size", getter<AnyValue>(&Value::size))
      .def_property_readonly("hash", getter<AnyValue>(&Value::hash))
      .def_property_readonly("age",
                             [](const AnyValue& self) { return to_python(self.content.age()); })
      .def_property_readonly("type_tag", getter<AnyValue>(&Value::type_tag))
      .def_property_readonly(
          "writer",
          [](const AnyValue& self) { return static_cast<unsigned>(self.content.writer()); })
      .def_property_readonly("time", [](const AnyValue& self) {
        return to_python(self.content.time().time_since_epoch());
      });

  py::class_<AnyUpdate, AnyValue>(module, "Update", viewed_by(view_value))
      .def_property_readonly(
          "kind", [](const AnyUpdate& self) { return member_of("Kind", self.content.kind()); })
      .def_property_readonly("ends_transaction", getter<AnyUpdate>(&Update::ends_transaction))
      .def_property_readonly("missed", getter<AnyUpdate>(&Update::missed))
      .def_property_readonly("matches",
                             [](const AnyUpdate& self) { return list_of(self.content.matches()); });
}

void bind_message(py::module_& module) {
  py::class_<AnyMessage, AnyUpdate>(module, "Message", viewed_by(view_value))
      .def_property_readonly("offset", getter<AnyMessage>(&Message::offset))
      .def_property_readonly("deliveries", getter<AnyMessage>(&Message::deliveries))
      .def_property_readonly("wall_time",
                             [](const AnyMessage& self) {
                               return to_python(self.content.wall_time().time_since_epoch());
                             })
      .def("ack",
           [](const AnyMessage& self) { return without_gil([&] { return self.content.ack(); }); })
      .def(
          "extend",
          [](const AnyMessage& self) { return without_gil([&] { return self.content.extend(); }); })
      .def(
          "nack",
          [](const AnyMessage& self, py::handle seconds) {
            const Duration delay = duration_of(seconds, "delay");
            return without_gil([&] { return self.content.nack(delay); });
          },
          py::arg("delay") = 0.0);
}

void bind_loan(py::module_& module) {
  py::class_<AnyLoan>(module, "Loan", viewed_by(view_loan))
      .def_readonly("schema", &AnyLoan::schema)
      .def_property_readonly("closed", [](const AnyLoan& self) { return !self.memory; })
      .def_property_readonly(
          "size", [](const AnyLoan& self) { return self.memory ? loan_in(self.memory).size() : 0; })
      .def("close", [](AnyLoan& self) { self.memory = py::object(); })
      .def(
          "shrink",
          [](const AnyLoan& self, py::handle size) {
            const std::size_t kept = whole_of(size, "size");
            loan_in(self.memory).shrink(kept);
          },
          py::arg("size"));
}

}  // namespace

py::object wrap(std::optional<Value>&& value, const Bus& bus) {
  return wrap_as<AnyValue>(value, bus);
}

py::object wrap(std::optional<Update>&& update, const Bus& bus) {
  return wrap_as<AnyUpdate>(update, bus);
}

py::object wrap(std::optional<Message>&& message, const Bus& bus) {
  return wrap_as<AnyMessage>(message, bus);
}

py::object wrap(Loan loan, py::object schema) {
  return py::cast(std::make_unique<AnyLoan>(std::move(loan), std::move(schema)));
}

void hand_over(py::handle data, const std::function<bool(Loan&&)>& take,
               const std::function<bool(std::span<const std::byte>)>& copy) {
  if (!py::isinstance<AnyLoan>(data)) {
    copy(Bytes(data));
    return;
  }
  auto& loan = data.cast<AnyLoan&>();
  // Taken out, so that no other thread makes a view while this one is without the GIL.
  py::object memory = std::move(loan.memory);
  Loan& lent = loan_in(memory);
  bool has_gone = false;
  try {
    if (memory.ref_count() == 1) {
      has_gone = take(std::move(lent));
    } else {
      warn_of_copy(lent.size());
      has_gone = copy(lent.bytes());
    }
  } catch (...) {
    loan.memory = std::move(memory);
    throw;
  }
  if (!has_gone) loan.memory = std::move(memory);
}

void bind_values(py::module_& module) {
  bind_value(module);
  bind_message(module);
  bind_loan(module);
}

void bind_publisher(py::module_& module, BusClass& bus_class) {
  bind_handle<Publisher<>>(module, "Publisher")
      .def("key", [](const PublisherHandle& self) { return std::string(self.quickly()->key()); })
      .def("subscriber_count",
           [](const PublisherHandle& self) { return self.slowly()->subscriber_count(); })
      .def("publish", publish)
      .def("publish_some", publish_some)
      .def("loan", lend);
  bus_class.def("publisher", open_publisher);
}

}  // namespace latchbus::python
