"""Writing and reading one key."""

from __future__ import annotations

import time
from typing import Any, Generic, NamedTuple, TypeVar, cast

from . import _native
from ._errors import FullError, InvalidArgumentError, TypeMismatchError
from ._handle import SLICE, Handle, deadline_after
from ._native import Loan
from ._packing import pack
from ._schema import Schema


class Publisher(Handle[_native.Publisher]):
    """Writes one key, without looking it up each time. Get one from `Bus.publisher`."""

    def __init__(
        self, native: _native.Publisher, schema: Schema | None, patience: float | None
    ) -> None:
        super().__init__(native)
        self.key = native.key()
        self.schema = schema
        # How long to wait under back-pressure. The native publisher gives up after each slice.
        self._patience = patience

    def publish(self, value: Any) -> int:
        """Returns the version's number. If it fails, a loan stays with the caller.

        A loan is handed over with no copy, unless a view of it is still alive.
        """
        data = value if self.schema is None else pack(self.schema, value)
        if self._patience == 0:
            return self._inner.publish(data, True)
        deadline = deadline_after(self._patience)
        while True:
            began = time.monotonic()
            try:
                return self._inner.publish(data, True)
            except FullError:
                now = time.monotonic()
                # A failure that did not use up its slice is a full bus, and no full queue.
                if now >= deadline or now - began < SLICE:
                    raise

    def try_publish(self, value: Any) -> int | None:
        """`None` if the key is busy, or the bus or a queue is full."""
        data = value if self.schema is None else pack(self.schema, value)
        return self._inner.publish(data, False)

    def loan(self, size: int | None = None) -> Loan:
        """Memory in the bus to fill and publish. It starts with whatever it last held."""
        return self._inner.loan(self._loan_size(size), self.schema, True)

    def try_loan(self, size: int | None = None) -> Loan | None:
        """`None` if the bus is busy or full."""
        return self._inner.loan(self._loan_size(size), self.schema, False)

    def _loan_size(self, size: int | None) -> int:
        if self.schema is None:
            if size is None:
                raise InvalidArgumentError("a publisher of bytes must be told the loan's size")
            return size
        if size not in (None, self.schema.nbytes):
            raise TypeMismatchError(f"a loan of {size} bytes cannot be a {self.schema}")
        return self.schema.nbytes


class Sample(NamedTuple):
    """What a typed reader gives: a copy of the value, as `Value.as_` makes it."""

    value: Any
    seq: int
    time: float
    writer: int

    @property
    def age(self) -> float:
        return max(0.0, time.monotonic() - self.time)


Reading = TypeVar("Reading")


class Reader(Handle[_native.Reader], Generic[Reading]):
    """Reads one key's last value, with no look-up and no lock. Get one from `Bus.reader`."""

    def __init__(self, native: _native.Reader, key: str, schema: Schema | None) -> None:
        super().__init__(native)
        self.key = key
        self.schema = schema

    def read(self) -> Reading | None:
        """A `Value`, or with a schema a `Sample`. `None` if the key has no value."""
        last = self._inner.read()
        if last is None or self.schema is None:
            return cast("Reading | None", last)
        return cast(Reading, Sample(last.as_(self.schema), last.seq, last.time, last.writer))

    def writer_alive(self) -> bool:
        """Whether whoever wrote the last value is still attached."""
        return self._inner.writer_alive()
