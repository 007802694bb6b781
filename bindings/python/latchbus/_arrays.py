"""Values of any length: arrays, which have a header and items, and tensors."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from . import _native
from ._enums import FieldKind
from ._errors import InvalidArgumentError, TypeMismatchError
from ._native import Loan, Value
from ._packing import pack_fixed, pack_rows
from ._schema import Schema, as_schema, has_elements, pack_message, require_type

Room = TypeVar("Room")
Shape = int | Iterable[int]


def array_schema(item: Any, header: Any = None) -> Schema:
    """C++'s `Array<Item, Header>`. Each part is a schema, or the NumPy type of a number."""
    given = [as_schema(part) for part in (header, item) if part is not None]
    schema = _native.array_schema(given[-1], given[0] if header is not None else None)
    for part, original in zip(schema.fields, given):
        if "dtype" in vars(original):
            vars(part)["dtype"] = original.dtype  # It may say more than the description does.
    return schema


@functools.cache
def tensor_schema() -> Schema:
    """The one schema of all tensors, whatever their element type and shape."""
    return _native.tensor_schema()


class ArrayParts(NamedTuple):
    """An array, as a reader gives it and as a publisher takes it."""

    header: Any  #: A NumPy record or scalar. `None` if the type has no header.
    items: Any


def is_array_or_tensor(schema: Schema | None) -> bool:
    return schema is not None and schema.kind in (FieldKind.array, FieldKind.tensor)


# Reading


def _item_count(schema: Schema, size: int) -> int:
    count, rest = divmod(size - schema.size, schema.fields[-1].nbytes)
    if count < 0 or rest:
        raise TypeMismatchError(f"these {size} bytes are not a value of {schema}")
    return count


def _numpy_type(name: str) -> Any:
    if name != "bfloat16":
        return name
    try:
        import ml_dtypes  # type: ignore[import]
    except ImportError:
        raise TypeMismatchError(
            "NumPy has no bfloat16. Install ml_dtypes, take the tensor by DLPack, or ask for its "
            "bits with array('u2')"
        ) from None
    return ml_dtypes.bfloat16


def elements_of(buffer: Any, schema: Schema, dtype: Any = None) -> Any:
    """A view of an array's items or a tensor's elements. A `dtype` must be theirs, or of bytes."""
    import numpy

    from ._shared_array import SharedArray

    wanted = None if dtype is None else numpy.dtype(dtype)
    if schema.kind == FieldKind.tensor:
        name, shape = _native.tensor_layout(buffer)
        own = numpy.dtype("u2" if name == "bfloat16" and wanted is not None else _numpy_type(name))
        agrees = wanted is None or wanted.base == own or wanted.name == name
    else:
        item = schema.fields[-1]
        name, shape = str(item), (_item_count(schema, len(buffer)), *item.dtype.shape)
        own = item.dtype.base
        agrees = wanted is None or has_elements(item, wanted)
    if wanted is not None and not agrees and wanted.str != "|u1":
        raise TypeMismatchError(f"this {schema.name} holds {name}, not {wanted}")
    element = own if wanted is None else wanted.base
    flat = numpy.frombuffer(buffer, element, offset=schema.size)
    return (flat.reshape(shape) if element.itemsize == own.itemsize else flat).view(SharedArray)


def header_of(buffer: Any, schema: Schema | None) -> Any:
    """A view of an array's header, with no dimensions. `[()]` makes it a record or a number."""
    import numpy

    if schema is None or schema.kind != FieldKind.array or len(schema.fields) == 1:
        raise TypeMismatchError(f"{schema.name if schema else 'plain bytes'} has no header")
    _item_count(schema, len(buffer))
    header = schema.fields[0]
    element = header.dtype.base
    flat = numpy.frombuffer(buffer, element, header.nbytes // element.itemsize)
    return flat.reshape(header.dtype.shape)


def parts_of(value: Value, schema: Schema, copy: bool) -> Any:
    """A tensor's elements, or an array's `ArrayParts`."""
    import numpy

    elements = elements_of(value, schema)
    if copy:
        elements = numpy.array(elements)
    if schema.kind == FieldKind.tensor:
        return elements
    header = header_of(value, schema).copy()[()] if len(schema.fields) > 1 else None
    return ArrayParts(header, elements)


def dlpack_of(buffer: Value | Loan, **options: Any) -> Any:
    from ._shared_array import to_dlpack

    is_tensor = buffer.schema is not None and buffer.schema.kind == FieldKind.tensor
    is_bfloat = is_tensor and _native.tensor_layout(buffer)[0] == "bfloat16"
    return to_dlpack(buffer.array("u2" if is_bfloat else None), is_bfloat, **options)


# Writing


def tensor_start(shape: Shape, dtype: Any) -> tuple[bytes, int]:
    """A tensor's header, and the size of the whole value."""
    import numpy

    name = dtype if isinstance(dtype, str) and dtype == "bfloat16" else numpy.dtype(dtype).name
    extents = tuple(shape) if isinstance(shape, Iterable) else (shape,)
    start = _native.tensor_header(name, extents)
    if start is None:
        raise InvalidArgumentError(
            f"a tensor holds booleans, integers, floats or complex numbers, and not {name}. "
            "For structs, use latchbus.array_schema()"
        )
    return start


def array_start(schema: Schema, count: int) -> tuple[bytes, int]:
    """An array's header, as zeroes, and the size of the whole value."""
    if operator.index(count) < 0:
        raise InvalidArgumentError(f"an array cannot have {count} items")
    return bytes(schema.size), schema.size + operator.index(count) * schema.fields[-1].nbytes


def _as_numpy(value: Any) -> Any:
    import numpy

    if isinstance(value, Value):
        return value.array()
    if isinstance(value, (bytes, bytearray)):
        return numpy.frombuffer(value, "u1")
    if isinstance(value, numpy.ma.MaskedArray):
        raise InvalidArgumentError("a tensor has no mask. Publish filled(), or the mask by itself")
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return getattr(numpy, "from_dlpack")(value)
    return numpy.asarray(value)


def _split(schema: Schema, value: Any) -> tuple[bytes, Any]:
    """The bytes before an array's items, and its items."""
    if len(schema.fields) == 1:
        return b"", value.items if isinstance(value, ArrayParts) else value
    if not isinstance(value, tuple) or len(value) != 2:
        raise InvalidArgumentError(f"{schema.name} is given as a tuple of its header and its items")
    header = schema.fields[0]
    packed = _native.copy_of(pack_fixed(header, value[0]))
    if len(packed) != header.nbytes:
        raise TypeMismatchError(f"{len(packed)} bytes are not the {header}")
    return packed.ljust(schema.size, b"\0"), value[1]


def is_packed(schema: Schema, value: Any) -> bool:
    """Whether it is the bytes of a whole value already."""
    if isinstance(value, Value):
        require_type(value, schema)
    return isinstance(value, (Value, Loan, bytes, bytearray, memoryview))


def pack(schema: Schema, value: Any) -> Any:
    """A buffer of any type. One that is raw bytes is taken as it is."""
    if schema.has_fixed_size:
        return pack_fixed(schema, value)
    if is_packed(schema, value):
        return value
    if not is_array_or_tensor(schema):
        return pack_message(schema, value)
    return write_into(bytearray, schema, value)


def write_into(make_room: Callable[[int], Room], schema: Schema, value: Any) -> Room:
    """Writes an array or a tensor into a buffer of its size, which may turn out `None`."""
    import numpy

    if schema.kind == FieldKind.tensor:
        body = _as_numpy(value)
        start, size = tensor_start(body.shape, body.dtype)
    else:
        start, items = _split(schema, value)
        body = pack_rows(schema.fields[-1], items)
        size = len(start) + body.nbytes
    room = make_room(size)
    if room is not None:
        whole = numpy.frombuffer(room, "u1")  # type: ignore[call-overload]
        whole[:len(start)] = memoryview(start)
        # The assignment gathers a strided array, and swaps the bytes of a foreign one.
        whole[len(start):].view(body.dtype.newbyteorder("=")).reshape(body.shape)[...] = body
    return room
