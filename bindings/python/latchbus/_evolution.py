"""Structs whose other versions convert, by field name."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from . import _native
from ._errors import InvalidArgumentError, TypeMismatchError
from ._packing import pack_fixed
from ._schema import Schema, is_of_type, require_type

#: By the tags of the two versions.
_CONVERSIONS: dict[tuple[int, int], _native.Conversion] = {}


def evolves(schema: Schema, defaults: Mapping[str, Any] | None = None) -> Schema:
    """The struct as `LATCHBUS_EVOLVES` makes it.

    A field that another version lacks takes its value from `defaults`, or else is zero.
    """
    fields = {field.name: field for field in schema.fields}
    packed = bytearray(schema.nbytes)
    for name, value in (defaults or {}).items():
        if name not in fields:
            raise InvalidArgumentError(f"{schema.name} has no field {name!r}, among {list(fields)}")
        field = fields[name]
        data = _native.copy_of(pack_fixed(field, value))
        if len(data) > field.nbytes or (len(data) < field.nbytes and not field.is_string):
            raise InvalidArgumentError(f"{len(data)} bytes are no default for {field}")
        packed[field.offset:field.offset + len(data)] = data
    evolving = dataclasses.replace(schema, evolves=True, defaults=bytes(packed))
    if "dtype" in vars(schema):
        vars(evolving)["dtype"] = schema.dtype
    _native.type_tag(evolving)  # Checks it.
    return evolving


def bytes_as(value: _native.Value, wanted: Schema) -> Any:
    """A buffer of that type: the value itself, or else what another version converts to."""
    found = value.schema
    if not wanted.evolves or found is None or found.name != wanted.name:
        require_type(value, wanted)
        return value
    if is_of_type(value, wanted):
        return value
    tags = value.type_tag, wanted.type_tag
    try:
        if tags not in _CONVERSIONS:
            _CONVERSIONS[tags] = _native.plan_conversion(found, wanted)
        return _CONVERSIONS[tags].apply(value, wanted.defaults or bytes(wanted.nbytes))
    except TypeMismatchError as error:
        raise TypeMismatchError(f"in version {value.seq} of {value.key!r}, {error}") from None
