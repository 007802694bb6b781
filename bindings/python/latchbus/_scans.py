"""Hearing of changes with no state in the bus."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Union

from . import _native
from ._handle import Handle


class KeyHash(NamedTuple):
    key: str
    hash: int  #: 0 means "no such key".


Hashes = Union[Mapping[str, int], Iterable[tuple[str, int]]]


def pairs_of(hashes: Hashes) -> Iterable[tuple[str, int]]:
    return hashes.items() if isinstance(hashes, Mapping) else hashes


class Cursor:
    """A point in one bus's life. `Cursor()` is before any bus's, and `str` gives text to keep."""

    def __init__(self, text: str | None = None) -> None:
        self._text = _native.cursor_text(text)

    @staticmethod
    def parse(text: str) -> Cursor:
        return Cursor(text)

    def text(self) -> str:
        return self._text

    __str__ = text

    def __repr__(self) -> str:
        return f"Cursor({self._text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cursor) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)


@dataclass(frozen=True)
class Changes:
    keys: list[KeyHash]
    cursor: Cursor  #: Where to go on from.
    reset: bool  #: `keys` is every key: drop those not in it.


class WatchSet(Handle[_native.WatchSet]):
    """Finds which of a fixed set of keys changed since the last look. Get one from `Bus.watch`."""

    def scan(self) -> list[int]:
        """The positions, in rising order, of the keys that differ from the previous scan."""
        return self._inner.scan()

    def key(self, position: int) -> str:
        return self._inner.key(position)

    def get(self, position: int) -> _native.Value | None:
        """The key's value now, which may be newer than the one that the scan saw."""
        return self._inner.get(position)

    def hash(self, position: int) -> int:
        """The hash that the last scan saw, or under `Compare.sequences` the number."""
        return self._inner.hash(position)

    def add(self, key: str) -> int:
        """Returns the key's position. Others do not move."""
        return self._inner.add(key)

    def remove(self, position: int) -> None:
        self._inner.remove(position)

    def __len__(self) -> int:
        return self._inner.size()
