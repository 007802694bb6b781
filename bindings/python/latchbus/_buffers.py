"""The methods of `Value`, `Message` and `Loan` that need no native code.

The classes are native, since before Python 3.12 only those can be buffers. `_native.pyi` has them
whole.
"""

from __future__ import annotations

from typing import Any, NoReturn

from . import _native
from ._arrays import array_start, dlpack_of, elements_of, header_of, is_array_or_tensor, parts_of
from ._enums import FieldKind
from ._errors import TypeMismatchError
from ._evolution import bytes_as
from ._handle import refuse_to_pickle
from ._native import Loan, Message, Value
from ._schema import Schema, as_schema, describe, require_elements, require_type, unpack_message


def view(self: Any) -> memoryview:
    """A view of the bytes, with no copy. `bytes(self)` copies."""
    return memoryview(self)


def array(self: Any, dtype: Any = None, shape: int | tuple[int, ...] | None = None) -> Any:
    """A NumPy array of the bytes, with no copy. By default it has their type, or else `uint8`."""
    import numpy

    if is_array_or_tensor(self.schema):
        if isinstance(dtype, Schema) and not dtype.has_fixed_size:
            if isinstance(self, Value):
                require_type(self, dtype)
            dtype = None
        dtype = dtype.dtype if isinstance(dtype, Schema) else dtype
        elements = elements_of(self, self.schema, dtype)
        return elements if shape is None else elements.reshape(shape)
    if isinstance(self, Value) and dtype is not None:
        if isinstance(dtype, Schema):
            require_type(self, dtype)
        else:
            require_elements(self, numpy.dtype(dtype))
    if dtype is None:
        dtype = self.schema or numpy.uint8
    return array_unchecked(self, dtype, shape)


def array_unchecked(self: Any, dtype: Any, shape: int | tuple[int, ...] | None = None) -> Any:
    """Like `array`, whatever the value was published as."""
    import numpy

    if isinstance(dtype, Schema) and dtype.kind == FieldKind.encoded:
        dtype = numpy.uint8
    if isinstance(dtype, Schema):
        if not dtype.has_fixed_size:
            elements = elements_of(self, dtype)
            return elements if shape is None else elements.reshape(shape)
        dtype = dtype.dtype
        shape = dtype.shape if shape is None else shape
    element = numpy.dtype(dtype)
    flat = numpy.frombuffer(self, element.base)
    return flat.reshape((-1, *element.shape) if shape is None else shape)


def header(self: Value | Loan) -> Any:
    """A view of an `Array`'s header: a NumPy record, or else an array with no dimensions."""
    whole = header_of(self, self.schema)
    return whole[()] if whole.dtype.names else whole


def dlpack_device(self: object) -> tuple[int, int]:
    return 1, 0  # The CPU.


def text(self: Value) -> str:
    """The bytes, decoded as UTF-8."""
    return str(view(self), "utf-8")


def copy_as(self: Value, schema: Any = None) -> Any:
    """A copy, of that type or else of its own: a NumPy record, scalar or array, or a message."""
    wanted = self.schema if schema is None else as_schema(schema)
    if wanted is None:
        raise TypeMismatchError(f"{self.key!r} holds untyped bytes, so use as_unchecked(schema)")
    data = bytes_as(self, wanted)
    if is_array_or_tensor(wanted):
        return parts_of(self, wanted, copy=True)
    if not wanted.has_fixed_size:
        return unpack_message(self, wanted)
    return array_unchecked(data, wanted).copy()[()]


def copy_unchecked(self: Value, schema: Any) -> Any:
    """Like `as_`, for any value of that size. Any NumPy type will do for the schema."""
    wanted = schema if isinstance(schema, Schema) else describe("the given type", schema)
    if self.size != wanted.nbytes:
        raise TypeMismatchError(
            f"version {self.seq} of {self.key!r} has {self.size} bytes, and is no {wanted}"
        )
    return array_unchecked(self, wanted).copy()[()]


def size(self: Value | Loan) -> int:
    return self.size


def always_true(self: object) -> bool:
    """Even with no bytes, so that `while update := sub.next()` does not stop at an erase."""
    return True


def itself(self: object) -> object:
    return self


def settle(self: Message, exception: type[BaseException] | None, *rest: object) -> None:
    if exception is None:
        self.ack()
    else:
        self.nack()


_shrink_to_bytes = Loan.shrink


def shrink(self: Loan, size: int) -> None:
    """Keeps only the first bytes, or of an `Array` the first items."""
    if self.schema is not None and self.schema.kind == FieldKind.array:
        size = array_start(self.schema, size)[1]
    _shrink_to_bytes(self, size)


def give_back(self: Loan, *exception: object) -> None:
    self.close()


def refuse(self: object) -> NoReturn:
    refuse_to_pickle(self, "send bytes(it) instead")


def value_text(self: Value) -> str:
    content = self.schema.name if self.schema else f"{self.size} bytes"
    kind = f" {self.kind.name}" if isinstance(self, _native.Update) else ""
    number = f"offset {self.offset}" if isinstance(self, Message) else f"seq {self.seq}"
    return f"<latchbus.{type(self).__name__} {self.key!r}{kind}, {number}, {content}>"


def loan_text(self: Loan) -> str:
    return f"<latchbus.Loan, {'closed' if self.closed else f'{self.size} bytes'}>"


def complete_native_classes() -> None:
    common = {
        "bytes": view,
        "array": array,
        "header": header,
        "__dlpack__": dlpack_of,
        "__dlpack_device__": dlpack_device,
        "__len__": size,
        "__bool__": always_true,
        "__reduce__": refuse,
    }
    methods: dict[type, dict[str, object]] = {
        Value: {
            **common,
            "text": text,
            "as_": copy_as,
            "as_unchecked": copy_unchecked,
            "array_unchecked": array_unchecked,
            "__repr__": value_text,
        },
        Message: {"__enter__": itself, "__exit__": settle},
        Loan: {
            **common,
            "shrink": shrink,
            "__enter__": itself,
            "__exit__": give_back,
            "__repr__": loan_text,
        },
    }
    for native, added in methods.items():
        for name, method in added.items():
            setattr(native, name, method)
