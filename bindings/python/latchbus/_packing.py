"""Python objects as the bytes of a struct.

Assigning to a NumPy record would be shorter, but it wraps integers and cuts strings in silence.
"""

from __future__ import annotations

import enum
import math
import operator
import struct
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ._enums import FieldKind
from ._errors import Error, InvalidArgumentError, TypeMismatchError
from ._native import Loan, Value, copy_of
from ._schema import Field, Schema, require_type

_FLOAT_FORMATS = {2: "=e", 4: "=f", 8: "=d"}


def pack_fixed(schema: Schema, value: Any) -> Any:
    """A buffer of that type, with its padding zeroed. One that is raw bytes is taken as it is."""
    if isinstance(value, Value):
        require_type(value, schema)
        return value
    if isinstance(value, (bytes, bytearray, memoryview, Loan)):
        return value
    packed = bytearray(schema.nbytes)
    _write(schema, value, packed, 0, schema.name)
    return packed


def pack_all(schema: Schema, values: Any) -> Any:
    """A buffer of each value in turn, as `pack_fixed` makes them."""
    if isinstance(values, (bytes, bytearray, memoryview)):
        return values
    if _is_array(values) and len(values) > 0 and _is_laid_out_as(schema, values[0]):
        return values
    packed = [copy_of(pack_fixed(schema, value)) for value in values]
    for position, each in enumerate(packed):
        if len(each) != schema.nbytes:
            raise TypeMismatchError(f"item {position} has {len(each)} bytes, and is no {schema}")
    return b"".join(packed)


def pack_rows(schema: Schema, values: Any) -> Any:
    """Like `pack_all`, as a NumPy array, and quick for a long one of any compatible dtype."""
    import numpy

    if isinstance(values, numpy.ndarray) and values.ndim > 0:
        element = schema.dtype.base
        if values.shape[1:] == schema.dtype.shape and _can_copy(values.dtype, element):
            if values.dtype == element and not schema.has_padding:
                return values
            rows = numpy.zeros(values.shape, element)
            _copy_fields(values, rows)
            return rows.reshape(-1).view("u1")
    packed = numpy.frombuffer(copy_of(pack_all(schema, values)), "u1")
    if len(packed) % schema.nbytes != 0:
        raise TypeMismatchError(f"{len(packed)} bytes are not a whole number of {schema}")
    return packed


def _can_copy(source: Any, target: Any) -> bool:
    """Whether NumPy would convert each element as `_write` does, with no error to give."""
    import numpy

    if source.shape != target.shape or set(source.base.names or ()) != set(target.base.names or ()):
        return False
    source, target = source.base, target.base
    if target.names:
        return all(_can_copy(source[name], target[name]) for name in target.names)
    return bool(source.kind == target.kind != "V" and numpy.can_cast(source, target)) or (
        source == target
    )


def _copy_fields(source: Any, target: Any) -> None:
    """By name, which leaves the target's padding alone."""
    for name in target.dtype.names or ():
        _copy_fields(source[name], target[name])
    if not target.dtype.names:
        target[...] = source


def _write(field: Field, value: Any, packed: bytearray, start: int, path: str) -> None:
    try:
        _require_shape(field, value)
        if _is_laid_out_as(field, value):
            data = value.tobytes()
        elif field.is_string:
            texts = _elements(field, value) if field.shape else [value]
            data = b"".join([_string(text, field.count // len(texts)) for text in texts])
        elif field.fields:
            for index, element in enumerate(_elements(field, value)):
                where = path if field.count == 1 else f"{path}[{index}]"
                base = start + index * field.size
                for member, part in zip(field.fields, _members(field, element)):
                    _write(member, part, packed, base + member.offset, f"{where}.{member.name}")
            return
        else:
            data = b"".join([_scalar(field, element) for element in _elements(field, value)])
    except Error:
        raise
    except (TypeError, ValueError, AttributeError, OverflowError, struct.error) as error:
        raise InvalidArgumentError(f"{path} cannot take this value: {error}") from None
    packed[start:start + len(data)] = data


def _is_laid_out_as(field: Field, value: Any) -> bool:
    return (
        hasattr(value, "dtype")
        and not field.has_padding
        and value.dtype == field.dtype.base
        and value.nbytes == field.nbytes
    )


def _is_array(value: Any) -> bool:
    return hasattr(value, "ndim") and value.ndim > 0


def _require_shape(field: Field, value: Any) -> None:
    """An array may come flat. One of another shape would put its elements in the wrong places."""
    if len(field.shape) < 2:
        return
    shape = getattr(value, "shape", None)
    if shape is None and isinstance(value, (list, tuple)) and value and _is_row(field, value[0]):
        shape = (len(value), len(value[0]), *field.shape[2:])
        if any(len(row) != shape[1] for row in value):
            raise ValueError("its rows differ in length")
    if shape is not None and len(shape) > 1 and shape != field.shape:
        raise ValueError(f"it has the shape {shape}, not {field.shape}")


def _is_row(field: Field, item: Any) -> bool:
    """A tuple in an array of structs is one struct."""
    if field.fields and (len(field.shape) < 2 or isinstance(item, tuple)):
        return False
    return isinstance(item, (list, tuple)) or _is_array(item)


def _elements(field: Field, value: Any) -> list[Any]:
    count = math.prod(field.shape)
    is_listed = bool(field.shape) and isinstance(value, list) and len(value) == 1
    if count == 1 and not _is_array(value) and not is_listed:
        return [value]
    if isinstance(value, (str, bytes)) and field.is_string:
        raise ValueError(f"it is one string, not {count}")
    if hasattr(value, "flat"):
        elements = list(value.flat)
    else:
        elements = list(_flattened(field, value))
    if len(elements) != count:
        raise ValueError(f"it has {len(elements)} elements, not {count}")
    return elements


def _flattened(field: Field, items: Any) -> Iterator[Any]:
    for item in items:
        if _is_row(field, item):
            yield from _flattened(field, item)
        else:
            yield item


def _members(field: Field, value: Any) -> list[Any]:
    """From a sequence by position, and from anything else by name."""
    names = [member.name for member in field.fields]
    if isinstance(value, (tuple, list)):
        if len(value) != len(names):
            raise ValueError(f"it has {len(value)} items, for the fields {names}")
        return list(value)
    if isinstance(value, Mapping):
        given = list(value)
    elif hasattr(value, "dtype"):
        given = list(value.dtype.names or ())
    else:
        return [getattr(value, name) for name in names]
    if set(given) != set(names):
        raise ValueError(f"it has the fields {given}, not {names}")
    return [value[name] for name in names]


def _string(value: Any, room: int) -> bytes:
    data = value.encode() if isinstance(value, str) else memoryview(value).tobytes()
    if len(data.rstrip(b"\0")) > room:
        raise ValueError(f"it is {len(data)} bytes long, and there is room for {room}")
    return data[:room].ljust(room, b"\0")


def _enumerator(field: Field, name: str) -> bytes:
    values = dict(field.enumerators)
    if name not in values:
        raise ValueError(f"{name!r} is not one of {list(values)}")
    return values[name].to_bytes(field.size, sys.byteorder, signed=values[name] < 0)


def _scalar(field: Field, value: Any) -> bytes:
    if field.enumerators and isinstance(value, enum.Enum):
        value = value.name
    if field.kind == FieldKind.character and isinstance(value, (str, bytes)):
        if len(value) <= 1 and value not in dict(field.enumerators):
            return _string(value, 1)
    if field.enumerators and isinstance(value, str):
        return _enumerator(field, value)
    if field.kind == FieldKind.floating:
        if field.size in _FLOAT_FORMATS:
            return struct.pack(_FLOAT_FORMATS[field.size], value)
        import ctypes  # Some builds of Python lack it.

        data = bytes(ctypes.c_longdouble(value))
    elif field.kind == FieldKind.boolean:
        if value not in (False, True):
            raise ValueError(f"{value!r} is neither true nor false")
        return bytes([bool(value)])
    elif field.kind in (FieldKind.signed_integer, FieldKind.unsigned_integer):
        signed = field.kind == FieldKind.signed_integer
        return operator.index(value).to_bytes(field.size, sys.byteorder, signed=signed)
    else:
        data = memoryview(value).tobytes()
    if len(data) != field.size:
        raise ValueError(f"it is {len(data)} bytes long, not {field.size}")
    return data
