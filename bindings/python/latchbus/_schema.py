"""Types as a bus knows them, and as NumPy does. Only `describe` and `dtype` need NumPy."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import TYPE_CHECKING, Any

from . import _native
from ._enums import FieldKind
from ._errors import InvalidArgumentError, TypeMismatchError

if TYPE_CHECKING:
    import numpy

_KINDS = {
    "b": FieldKind.boolean,
    "i": FieldKind.signed_integer,
    "u": FieldKind.unsigned_integer,
    "f": FieldKind.floating,
    "S": FieldKind.character,
    "V": FieldKind.opaque,
    "c": FieldKind.opaque,  # As std::complex is.
}
_LETTERS = {kind: letter for letter, kind in _KINDS.items() if letter in "biuf"}

# What C++ calls the types that have no fields, by NumPy's letter and size.
_CPP_NAMES = {
    "b1": "bool",
    "i1": "signed char",
    "i2": "short",
    "i4": "int",
    "i8": "long",
    "u1": "unsigned char",
    "u2": "unsigned short",
    "u4": "unsigned int",
    "u8": "unsigned long",
    "f4": "float",
    "f8": "double",
}


@dataclasses.dataclass(frozen=True)
class Field:
    """A member of a struct. A whole type, or `Schema`, is a field that bears the type's name."""

    name: str
    kind: FieldKind
    offset: int
    size: int  #: Of one element.
    count: int = 1  #: Elements in an array, over all its dimensions.
    fields: tuple[Field, ...] = ()

    @property
    def nbytes(self) -> int:
        return self.size * self.count

    @functools.cached_property
    def type_tag(self) -> int:
        """That of the values that are published as this type."""
        return _native.type_tag(self)

    @functools.cached_property
    def has_padding(self) -> bool:
        used = sum(field.nbytes for field in self.fields)
        return 0 < used < self.size or any(field.has_padding for field in self.fields)

    @functools.cached_property
    def dtype(self) -> numpy.dtype[Any]:
        """A bus keeps only an array's length, so arrays are flat unless `describe` made this."""
        import numpy

        if self.kind == FieldKind.character:
            return numpy.dtype(f"S{self.count}")
        element: numpy.dtype[Any] = numpy.dtype(f"V{self.size}")
        if self.fields:
            layout: Any = {
                "names": [field.name for field in self.fields],
                "formats": [field.dtype for field in self.fields],
                "offsets": [field.offset for field in self.fields],
                "itemsize": self.size,
            }
            element = numpy.dtype(layout)
        elif self.kind in _LETTERS:
            try:
                element = numpy.dtype(f"{_LETTERS[self.kind]}{self.size}")
            except TypeError:
                pass  # NumPy has no 128-bit integers, so they stay raw bytes.
        return element if self.count == 1 else numpy.dtype((element, (self.count,)))

    def __str__(self) -> str:
        members = ", ".join(f"{field} at {field.offset}" for field in self.fields)
        element = f"{{{members}}}" if members else self.kind.name
        count = "" if self.count == 1 else f"[{self.count}]"
        return f"{self.name}: {element}{count} of {self.nbytes} bytes"


Schema = Field


def describe(name: str, dtype: Any) -> Schema:
    """The schema of a NumPy type, equal to that of a C++ struct with the same name and fields.

    `name` is qualified as in C++: "robot::Pose". A list of fields is laid out as a C compiler
    would do it. A `numpy.dtype` keeps the layout that it has.
    """
    import numpy

    schema = _field_for(name, numpy.dtype(dtype, align=True), 0)
    _native.type_tag(schema)  # Checks it.
    return schema


def _field_for(name: str, dtype: numpy.dtype[Any], offset: int) -> Field:
    element, count = dtype, 1
    while element.subdtype:
        element, count = element.base, count * math.prod(element.shape)

    if element.names and element.fields:
        places = element.fields
        members = tuple(_field_for(each, *places[each][:2]) for each in element.names)
        field = Field(name, FieldKind.structure, offset, element.itemsize, count, members)
    elif element.kind not in _KINDS or not element.isnative:
        raise InvalidArgumentError(
            f"{name!r} has the dtype {element}, which no C++ type shares. Use booleans, numbers in "
            "this machine's byte order, fixed strings such as 'S8', or raw bytes such as 'V8'"
        )
    elif element.kind == "S":
        field = Field(name, FieldKind.character, offset, 1, count * element.itemsize)
    else:
        field = Field(name, _KINDS[element.kind], offset, element.itemsize, count)
    vars(field)["dtype"] = dtype  # It knows the arrays' dimensions.
    return field


def as_schema(given: Any) -> Schema:
    """A schema, given as itself or as the NumPy type of a number."""
    if isinstance(given, Schema):
        return given
    import numpy

    dtype = numpy.dtype(given)
    name = _CPP_NAMES.get(f"{dtype.kind}{dtype.itemsize}")
    if name is None:
        raise InvalidArgumentError(
            f"a bus knows a type by its name too, and {dtype} has none. "
            "Give it its C++ name, with latchbus.describe(name, dtype)"
        )
    return describe(name, dtype)


def require_type(value: _native.Value, wanted: Schema) -> None:
    """Passes a value that was published as that type, or as bytes of its size."""
    tag = value.type_tag
    if value.size != wanted.nbytes or (tag != 0 and not _native.same_type(tag, wanted.type_tag)):
        found = value.schema or f"{value.size} untyped bytes"
        raise TypeMismatchError(f"version {value.seq} of {value.key!r} is {found}, not {wanted}")
