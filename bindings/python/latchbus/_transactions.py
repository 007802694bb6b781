"""Writing and reading several keys at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Union

from . import _native
from ._arrays import pack
from ._errors import ConflictError, InvalidArgumentError
from ._handle import Data, Handle
from ._native import Loan, Value
from ._publishing import Sample, sample_of
from ._schema import Schema, as_schema

#: Keys of bytes, or else each key with its schema, which is `None` for bytes.
GroupKeys = Union[Iterable[str], Mapping[str, Any]]


def members_of(keys: GroupKeys) -> tuple[tuple[str, ...], tuple[Schema | None, ...]]:
    if isinstance(keys, (str, bytes)):
        raise TypeError(f"keys must be a list or a dict, such as [{keys!r}]")
    names = tuple(keys)
    given = keys.values() if isinstance(keys, Mapping) else [None] * len(names)
    return names, tuple(None if schema is None else as_schema(schema) for schema in given)


class Transaction(Handle[_native.Transaction]):
    """Changes to several keys, which all happen or none does. Get one from `Bus.transaction`.

    Nothing happens until `commit`. A `with` block commits what is left at its end, unless an
    exception ends it, and raises `ConflictError` if an expectation then fails.
    """

    def expect(self, key: str, seq: int) -> Transaction:
        """Commits only if the key's value has that number; 0 means "only if absent"."""
        self._inner.expect(key, seq)
        return self

    def put(self, key: str, value: Data) -> Transaction:
        """A loan is handed over with its schema, and with no copy unless a view of it is alive."""
        self._inner.put(key, value, value.schema if isinstance(value, Loan) else None)
        return self

    def put_as(self, key: str, schema: Any, value: Any) -> Transaction:
        schema = as_schema(schema)
        self._inner.put(key, pack(schema, value), schema)
        return self

    def erase(self, key: str) -> Transaction:
        self._inner.erase(key)
        return self

    def loan(self, size: int) -> Loan:
        """Memory in the bus to fill, and give to `put` or `put_as`."""
        return self._inner.loan(size)

    def commit(self) -> bool:
        """False, with nothing changed, if an expectation fails. Either way it is then empty."""
        return self._inner.commit()

    def seq(self, key: str) -> int:
        """The number that the last commit gave the key, or 0 if it did not change that key."""
        return self._inner.seq(key)

    def clear(self) -> None:
        self._inner.clear()

    @property
    def size(self) -> int:
        """How many keys it names."""
        return self._inner.size()

    def __exit__(self, *exception: object) -> None:
        try:
            if exception[0] is None and self.size != 0 and not self.commit():
                raise ConflictError("an expectation of this transaction failed, so nothing changed")
        finally:
            self.clear()


class GroupPublisher(Handle[_native.GroupPublisher]):
    """Writes a fixed set of keys in one transaction. Get one from `Bus.group_publisher`."""

    def __init__(
        self,
        native: _native.GroupPublisher,
        keys: tuple[str, ...],
        schemas: tuple[Schema | None, ...],
    ) -> None:
        super().__init__(native)
        self.keys = keys
        self.schemas = schemas

    def publish(self, *values: Any) -> int:
        """Takes one value for each key, and returns the first key's new number."""
        return self._inner.publish(self._packed(values), True)

    def try_publish(self, *values: Any) -> int | None:
        """`None` if a key is busy, or the bus is full."""
        return self._inner.publish(self._packed(values), False)

    def _packed(self, values: tuple[Any, ...]) -> list[Data]:
        if len(values) != len(self.keys):
            raise InvalidArgumentError(
                f"a group of {len(self.keys)} keys was given {len(values)} values"
            )
        return [
            value if schema is None else pack(schema, value)
            for schema, value in zip(self.schemas, values)
        ]


class GroupReader(Handle[_native.GroupReader]):
    """Reads a fixed set of keys at one instant, with no lock. Get one from `Bus.group_reader`."""

    def __init__(
        self, native: _native.GroupReader, keys: tuple[str, ...], schemas: tuple[Schema | None, ...]
    ) -> None:
        super().__init__(native)
        self.keys = keys
        self.schemas = schemas

    def read(self) -> tuple[Value | Sample, ...] | None:
        """For each key a `Value`, or with a schema a `Sample`. `None` if any key had no value."""
        found = [value for value in self._inner.read() if value is not None]
        if len(found) != len(self.keys):
            return None
        return tuple(
            value if schema is None else sample_of(value, schema)
            for schema, value in zip(self.schemas, found)
        )
