"""The difference between two byte strings."""

from __future__ import annotations

from typing import NamedTuple

from . import _native
from ._handle import Data


class Edit(NamedTuple):
    """`removed` bytes at `base_offset` give way to `inserted` bytes at `target_offset`."""

    base_offset: int
    removed: int
    target_offset: int
    inserted: int


class Diff:
    """Compact enough to send in place of its target: `bytes(diff)`, then `Diff.from_bytes`."""

    def __init__(self, encoded: bytes) -> None:
        self.base_hash, self.target_hash = _native.diff_hashes(encoded)
        self._encoded = bytes(encoded)

    @staticmethod
    def between(base: Data, target: Data) -> Diff:
        return Diff(_native.diff_between(base, target))

    @staticmethod
    def from_bytes(encoded: bytes) -> Diff:
        return Diff(encoded)

    def apply(self, base: Data) -> bytes:
        """Rebuilds the target. Raises `ConflictError` for another base than its own."""
        return _native.diff_apply(self._encoded, base)

    def edits(self) -> list[Edit]:
        return _native.diff_edits(self._encoded)

    def __bytes__(self) -> bytes:
        return self._encoded

    def bytes(self) -> memoryview:
        return memoryview(self._encoded)
