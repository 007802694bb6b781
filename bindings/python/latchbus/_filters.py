"""Content filters without a bus. docs/filters.md has their language."""

from __future__ import annotations

from typing import Any

from . import _native
from ._arrays import pack
from ._reports import FilterIndexStats
from ._schema import Schema, as_schema


def _event(event: Any, schema: Any) -> tuple[Any, Schema | None]:
    if schema is not None:
        schema = as_schema(schema)
        return pack(schema, event), schema
    return event, event.schema if isinstance(event, _native.Value) else None


class Filter:
    """A parsed filter, such as "symbol == 'INTC' and price > 50".

    An event is a mapping, the text of a JSON object, a `Value` that holds either JSON or a
    struct, or anything that can be published as the `schema` that comes with it.
    """

    def __init__(self, text: str) -> None:
        self._inner = _native.parse_filter(text)
        self._text = text

    @property
    def text(self) -> str:
        return self._text

    @property
    def attributes(self) -> list[str]:
        """The names that it uses."""
        return self._inner.attributes()

    def matches(self, event: Any, schema: Any = None) -> bool:
        return self._inner.matches(*_event(event, schema))

    def check(self, schema: Schema) -> None:
        """Raises if it uses a field that the type lacks, or compares one with the wrong kind."""
        self._inner.check(as_schema(schema))

    def __repr__(self) -> str:
        return f"Filter({self._text!r})"

    def __reduce__(self) -> tuple[type[Filter], tuple[str]]:
        return Filter, (self._text,)


def filter_text(given: Any) -> Any:
    """For the calls that take a filter or its text."""
    return given.text if isinstance(given, Filter) else given


class FilterIndex:
    """Any number of filters, among which an event quickly finds those that it satisfies.

    Unless `adaptive` is false, a thread reshapes it as its filters and events change.
    """

    def __init__(self, *, adaptive: bool = True) -> None:
        self._inner = _native.make_filter_index(bool(adaptive))

    def add(self, where: str | Filter) -> int:
        return self._inner.add(filter_text(where))

    def remove(self, id: int) -> bool:
        return self._inner.remove(id)

    def match(self, event: Any, schema: Any = None) -> list[int]:
        """The ids of the filters that match, in no set order. See `Filter` for the events."""
        return self._inner.match(*_event(event, schema))

    def check(self, schema: Schema) -> None:
        self._inner.check(as_schema(schema))

    def rebuild(self) -> None:
        self._inner.rebuild()

    def stats(self) -> FilterIndexStats:
        return self._inner.stats()

    def __len__(self) -> int:
        return self._inner.size()
