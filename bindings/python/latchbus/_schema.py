"""Types as a bus knows them, and as NumPy does. Only `describe` and `dtype` need NumPy."""

from __future__ import annotations

import dataclasses
import enum
import functools
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from . import _native, _protobuf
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


class Encoding(NamedTuple):
    """How an encoded type's messages are written, in the words that MCAP uses."""

    name: str  #: Such as "protobuf", "json" or "cdr".
    descriptor_format: str = ""  #: Such as "protobuf", "jsonschema" or "ros2msg".
    descriptor: bytes = b""


@dataclasses.dataclass(frozen=True)
class Field:
    """A member of a struct. A whole type, or `Schema`, is a field that bears the type's name."""

    name: str
    kind: FieldKind
    offset: int
    size: int  #: Of one element.
    count: int = 1  #: Elements in an array, over all its dimensions.
    fields: tuple[Field, ...] = ()
    #: An array's extents, outermost first, where `count` does not tell them: (3, 8), or (1,).
    dimensions: tuple[int, ...] = ()
    enumerators: tuple[tuple[str, int], ...] = ()
    unit: str = ""  #: What a number counts, such as "ms" for `std::chrono::milliseconds`.
    evolves: bool = False  #: Other versions of this struct convert to it, by field name.
    encoding: Encoding | None = dataclasses.field(default=None, repr=False)
    #: For a struct that evolves: the bytes of its default value, or none for zeroes. The bus does
    #: not record them.
    defaults: bytes = dataclasses.field(default=b"", repr=False, compare=False)
    #: For a protobuf type that was given as its generated class: that class.
    message_class: Any = dataclasses.field(default=None, repr=False, compare=False)

    @functools.cached_property
    def has_fixed_size(self) -> bool:
        """If not, it is an array, a tensor or encoded, and `size` is the least that it has."""
        return self.kind <= FieldKind.structure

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

    @property
    def is_string(self) -> bool:
        return self.kind == FieldKind.character and not self.enumerators

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        """As NumPy sees it, for which a string is one element."""
        shape = self.dimensions or (() if self.count == 1 else (self.count,))
        return shape[:-1] if self.is_string else shape

    @functools.cached_property
    def dtype(self) -> numpy.dtype[Any]:
        """An element's `metadata` has its "enumerators" or its "unit", if it has them."""
        import numpy

        element: numpy.dtype[Any] = numpy.dtype(f"V{self.size}")
        if self.kind == FieldKind.character:
            element = numpy.dtype(f"S{self.count // math.prod(self.shape)}")
        elif self.fields:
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
        details = {"enumerators": dict(self.enumerators), "unit": self.unit}
        if metadata := {name: detail for name, detail in details.items() if detail}:
            element = _with_metadata(element, metadata)
        return numpy.dtype((element, self.shape)) if self.shape else element

    def __str__(self) -> str:
        if not self.has_fixed_size:
            return f"{self.name} ({self.encoding.name})" if self.encoding else self.name
        members = ", ".join(f"{field} at {field.offset}" for field in self.fields)
        element = f"{{{members}}}" if members else self.kind.name
        if meaning := self.unit or ", ".join(f"{name}={value}" for name, value in self.enumerators):
            element += f"({meaning})"
        extents = self.dimensions or (() if self.count == 1 else (self.count,))
        subscripts = "".join(f"[{extent}]" for extent in extents)
        return f"{self.name}: {element}{subscripts} of {self.nbytes} bytes"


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


def encoded_schema(
    type_name: str, encoding: str, descriptor_format: str = "", descriptor: bytes = b""
) -> Schema:
    """The type of messages in a format of their own. A value of it is the message's bytes."""
    how = Encoding(encoding, descriptor_format, _native.copy_of(descriptor))
    schema = Schema(type_name, FieldKind.encoded, 0, 0, encoding=how)
    _native.type_tag(schema)  # Checks it.
    return schema


@functools.lru_cache(maxsize=1024)
def protobuf_schema(message_class: Any) -> Schema:
    name, descriptor = message_class.DESCRIPTOR.full_name, _protobuf.descriptor_set(message_class)
    schema = encoded_schema(name, "protobuf", "protobuf", descriptor)
    return dataclasses.replace(schema, message_class=message_class)


def pack_message(schema: Schema, value: Any) -> Any:
    """Serialises a message of protobuf, if it is of that type. Any other value stays as it is."""
    if not _protobuf.is_message_class(value.__class__):
        return value
    given = protobuf_schema(value.__class__)
    if given is not schema and not same_type(given, schema):
        raise TypeMismatchError(f"the message is {given}, and is no version of {schema}")
    return _protobuf.serialise(value)


def unpack_message(value: _native.Value, schema: Schema) -> Any:
    """A message of protobuf, or for another encoding a copy of the bytes."""
    how = schema.encoding
    if how is None or how.name != "protobuf" or not how.descriptor:
        return bytes(value.bytes())
    wanted = schema.message_class or _protobuf.class_from_descriptor(schema.name, how.descriptor)
    message = _protobuf.parse(wanted, value.bytes())
    if message is None:
        raise TypeMismatchError(
            f"version {value.seq} of {value.key!r} is not a well-formed {schema.name}, "
            "or lacks a required field"
        )
    return message


def enumeration(names: type[enum.Enum] | Mapping[str, int], dtype: Any = "i4") -> numpy.dtype[Any]:
    """The NumPy type of a C++ enumeration, for `describe`. `dtype` is its underlying type."""
    if not isinstance(names, Mapping):
        names = {each.name: each.value for each in names}
    return _with_metadata(dtype, {"enumerators": dict(names)})


def _with_metadata(dtype: Any, metadata: Mapping[str, object]) -> numpy.dtype[Any]:
    import numpy

    make: Callable[..., numpy.dtype[Any]] = numpy.dtype  # Older stubs lack the argument.
    return make(numpy.dtype(dtype), metadata=metadata)


def _field_for(name: str, dtype: numpy.dtype[Any], offset: int) -> Field:
    element = dtype
    shape: tuple[int, ...] = ()
    while element.subdtype:
        element, shape = element.base, shape + element.shape
    metadata: dict[str, Any] = dict(element.metadata or {})
    # As a bus keeps them: in 64 signed bits, and in the order of their values.
    named = sorted(metadata.get("enumerators", {}).items(), key=operator.itemgetter(1))
    enumerators = tuple((each, value - 2**64 * (value >= 2**63)) for each, value in named)
    size = element.itemsize
    members: tuple[Field, ...] = ()

    if element.names and element.fields:
        places = element.fields
        kind = FieldKind.structure
        members = tuple(_field_for(each, *places[each][:2]) for each in element.names)
    elif element.kind in _KINDS and element.isnative:
        kind = _KINDS[element.kind]
    else:
        raise InvalidArgumentError(
            f"{name!r} has the dtype {element}, which no C++ type shares. Use booleans, numbers in "
            "this machine's byte order, fixed strings such as 'S8', or raw bytes such as 'V8'"
        )
    if kind == FieldKind.character and not enumerators and (shape or size != 1):
        shape, size = (*shape, size), 1
    count = math.prod(shape)
    dimensions = shape if count != 0 and (len(shape) > 1 or count == 1) else ()
    unit = metadata.get("unit", "")
    field = Field(name, kind, offset, size, count, members, dimensions, enumerators, unit)
    vars(field)["dtype"] = dtype  # It may say more, such as that 16 opaque bytes are a complex.
    return field


def as_schema(given: Any) -> Schema:
    """A schema, given as itself, as a class of protobuf, or as the NumPy type of a number."""
    if isinstance(given, Schema):
        return given
    if _protobuf.is_message_class(given):
        return protobuf_schema(given)
    import numpy

    dtype = numpy.dtype(given)
    name = _CPP_NAMES.get(f"{dtype.kind}{dtype.itemsize}")
    if name is None:
        raise InvalidArgumentError(
            f"a bus knows a type by its name too, and {dtype} has none. "
            "Give it its C++ name, with latchbus.describe(name, dtype)"
        )
    return describe(name, dtype)


#: Whether two descriptions, by their tags, are of the same type.
_AGREEMENTS: dict[tuple[int, int], bool] = {}


def same_type(left: Schema, right: Schema) -> bool:
    """Whether a value of one may be read as the other. One may give fewer details."""
    tags = left.type_tag, right.type_tag
    if tags not in _AGREEMENTS:
        _AGREEMENTS[tags] = _native.same_type(left, right)
    return _AGREEMENTS[tags]


def _refuse(value: _native.Value, wanted: object, unchecked: str) -> NoReturn:
    found = value.schema or f"{value.size} untyped bytes"
    remedy = f". Publish it with that type, or read it with {unchecked}()"
    raise TypeMismatchError(
        f"version {value.seq} of {value.key!r} is {found}, not {wanted}"
        + ("" if value.schema else remedy)
    )


def is_of_type(value: _native.Value, wanted: Schema) -> bool:
    found = value.schema
    is_same = value.type_tag == wanted.type_tag or (found is not None and same_type(found, wanted))
    if wanted.has_fixed_size:
        return is_same and value.size == wanted.nbytes
    return is_same and (value.size != 0 or value.hash != 0)  # An update may come with no bytes.


def require_type(value: _native.Value, wanted: Schema) -> None:
    """Passes only a value that was published as that type."""
    if not is_of_type(value, wanted):
        _refuse(value, wanted, "as_unchecked")


def _leaves(field: Field) -> Iterator[Field]:
    if not field.fields:
        yield field
    for member in field.fields:
        yield from _leaves(member)


def has_elements(found: Field, dtype: numpy.dtype[Any]) -> bool:
    """Whether a type is made of such elements. Any type is made of bytes."""
    element = dtype.base
    if _is_of_bytes(element) or found.kind == FieldKind.opaque:
        return True
    if not found.has_fixed_size:
        return False
    if element.names is None:
        return all(leaf.dtype.base == element for leaf in _leaves(found))
    whole = describe(found.name, (element, (max(1, found.nbytes // element.itemsize),)))
    found = dataclasses.replace(found, offset=0) if found.offset else found
    return same_type(found, dataclasses.replace(whole, dimensions=()))


def _is_of_bytes(element: numpy.dtype[Any]) -> bool:
    return element.names is None and (element.kind in "SV" or element.str == "|u1")


def require_elements(value: _native.Value, dtype: numpy.dtype[Any]) -> None:
    found = value.schema
    if not (_is_of_bytes(dtype.base) if found is None else has_elements(found, dtype)):
        _refuse(value, f"an array of {dtype.base}", "array_unchecked")
