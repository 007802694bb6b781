// Arrays, tensors and conversions, and the DLPack capsules through which other libraries take them.
#include <array>
#include <memory>

#include "bindings.hpp"

namespace latchbus::python {
namespace {

// DLPack ------------------------------------------------------------------------------------------
//
// These are the layouts of DLPack 1.0, which are fixed. Distributions still ship a header that
// lacks the versioned one.

struct DlTensor {
  void* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::int32_t ndim;
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes;
  std::int64_t* shape;
  std::int64_t* strides;  ///< In elements.
  std::uint64_t byte_offset;
};

struct DlManaged {
  static constexpr const char* kName = "dltensor";

  DlTensor tensor;
  void* context;
  void (*deleter)(DlManaged*);
};

struct DlManagedVersioned {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr std::uint64_t kReadOnly = 1;

  std::array<std::uint32_t, 2> version{1, 0};
  void* context;
  void (*deleter)(DlManagedVersioned*);
  std::uint64_t flags;
  DlTensor tensor;
};

constexpr std::int32_t kDlCpu = 1;

/// Keeps a buffer, and so the value behind it, for as long as the consumer has the tensor.
template <class Managed>
struct Export {
  Export(py::handle array, std::uint8_t code) {
    if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES) != 0) throw py::error_already_set();
    for (int axis = 0; axis < buffer.ndim; ++axis) {
      shape.push_back(buffer.shape[axis]);
      strides.push_back(buffer.strides[axis] / buffer.itemsize);
    }
    const auto bits = static_cast<std::uint8_t>(8 * buffer.itemsize);
    managed.tensor = {buffer.buf,   kDlCpu,         0, buffer.ndim, code, bits, 1,
                      shape.data(), strides.data(), 0};
    managed.context = this;
    managed.deleter = release;
    if constexpr (requires { managed.flags; }) {
      managed.flags = buffer.readonly != 0 ? Managed::kReadOnly : 0;
    }
  }
  Export(const Export&) = delete;
  Export& operator=(const Export&) = delete;
  ~Export() { PyBuffer_Release(&buffer); }

  /// A consumer may call it on any thread, and after the interpreter has ended.
  static void release(Managed* done) {
    if (Py_IsInitialized() == 0) return;
    const PyGILState_STATE state = PyGILState_Ensure();
    delete static_cast<Export*>(done->context);
    PyGILState_Release(state);
  }

  Managed managed{};
  Py_buffer buffer{};
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
};

template <class Managed>
py::object capsule_of(py::handle array, std::uint8_t code) {
  auto made = std::make_unique<Export<Managed>>(array, code);
  // A consumer renames the capsule, and from then on it is the one to call the deleter.
  const PyCapsule_Destructor unless_taken = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, Managed::kName) == 0) return;
    const py::error_scope pending;
    Export<Managed>::release(static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName)));
  };
  PyObject* const capsule = PyCapsule_New(&made->managed, Managed::kName, unless_taken);
  if (capsule == nullptr) throw py::error_already_set();
  static_cast<void>(made.release());
  return py::reinterpret_steal<py::object>(capsule);
}

// Tensors and conversions -------------------------------------------------------------------------

py::object tensor_header(py::handle dtype, const py::tuple& shape) {
  const std::optional<DType> named = dtype_named(text_of(dtype, "dtype"));
  if (!named) return py::none();
  std::vector<std::uint64_t> extents;
  for (const py::handle extent : shape) extents.push_back(whole_of(extent, "an extent"));
  const TensorHeader header = TensorHeader::make(*named, extents);
  return py::make_tuple(to_python(std::span<const std::byte>(std::as_bytes(std::span(&header, 1)))),
                        header.value_bytes());
}

py::object tensor_layout(py::handle data) {
  const Bytes bytes(data);
  const TensorView<> tensor(bytes);
  return py::make_tuple(to_python(to_string(tensor.dtype())), py::tuple(list_of(tensor.shape())));
}

py::object convert(const Conversion& self, py::handle data, py::handle defaults) {
  const Bytes given(defaults);
  const std::span<const std::byte> start = given;
  std::vector<std::byte> result(start.begin(), start.end());
  self.apply(Bytes(data), result);
  return to_python(std::span<const std::byte>(result));
}

}  // namespace

void bind_messages(py::module_& module) {
  module.def("array_schema", [](py::handle item, py::handle header) {
    return to_python(header.is_none() ? array_schema(schema_from(item))
                                      : array_schema(schema_from(item), schema_from(header)));
  });
  module.def("tensor_schema", [] { return to_python(tensor_schema()); });
  module.def("tensor_header", tensor_header);
  module.def("tensor_layout", tensor_layout);
  module.def("dlpack_capsule", [](py::handle array, std::uint8_t code, bool versioned) {
    return versioned ? capsule_of<DlManagedVersioned>(array, code)
                     : capsule_of<DlManaged>(array, code);
  });
  py::class_<Conversion>(module, "Conversion", py::custom_type_setup(forbid_construction))
      .def("apply", convert);
  module.def("plan_conversion", [](py::handle from, py::handle to) {
    return Conversion(schema_from(from), schema_from(to));
  });
}

}  // namespace latchbus::python
