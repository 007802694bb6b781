"""Writing and reading one key."""

from __future__ import annotations

import itertools
import operator
import time
from typing import Any, Generic, NamedTuple, TypeVar, cast

from . import _native
from ._arrays import (
    Shape,
    array_start,
    is_array_or_tensor,
    is_packed,
    pack,
    parts_of,
    tensor_start,
    write_into,
)
from ._enums import FieldKind
from ._errors import FullError, InvalidArgumentError, TypeMismatchError
from ._handle import SLICE, Handle, deadline_after
from ._native import Loan, Value
from ._packing import pack_all
from ._schema import Schema, require_type


def loan_layout(schema: Schema | None, size: Any, dtype: Any = None) -> tuple[bytes, int]:
    """The bytes that a loan must start with, and its size."""
    if schema is not None and schema.kind == FieldKind.tensor:
        if size is None or dtype is None:
            raise InvalidArgumentError('a tensor is loaned as in loan((480, 640), "uint8")')
        return tensor_start(size, dtype)
    if dtype is not None:
        raise InvalidArgumentError(
            "only a tensor is loaned by shape: use bus.publisher(key, latchbus.tensor_schema())"
        )
    if schema is not None and schema.has_fixed_size:
        if size not in (None, schema.nbytes):
            raise TypeMismatchError(f"a loan of {size} bytes cannot be a {schema}")
        return b"", schema.nbytes
    if schema is not None and schema.kind == FieldKind.array:
        if size is None:
            raise InvalidArgumentError("a loan of an array must be told its number of items")
        return array_start(schema, size)
    if size is None:
        raise InvalidArgumentError("a loan of bytes must be told its size")
    return b"", size


def started(loan: Loan, start: bytes) -> Loan:
    if start:
        loan.bytes()[:len(start)] = start
    return loan


class Publisher(Handle[_native.Publisher]):
    """Writes one key, without looking it up each time. Get one from `Bus.publisher`."""

    def __init__(
        self, native: _native.Publisher, schema: Schema | None, backpressure_timeout: float | None
    ) -> None:
        super().__init__(native)
        self.key = native.key()
        self.schema = schema
        # How long to wait under back-pressure. The native publisher gives up after each slice.
        self._backpressure_timeout = backpressure_timeout

    @property
    def subscriber_count(self) -> int:
        """How many subscribers would hear of a publish now."""
        return self._inner.subscriber_count()

    def publish(self, value: Any) -> int:
        """Returns the version's number. If it fails, a loan stays with the caller.

        A loan is handed over with no copy, unless a view of it is still alive.
        """
        data = value if self.schema is None else self._packed(self.schema, value, True)
        if self._backpressure_timeout == 0:
            return self._inner.publish(data, True)
        deadline = deadline_after(self._backpressure_timeout)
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
        if self.schema is None:
            return self._inner.publish(value, False)
        data = self._packed(self.schema, value, False)
        return None if data is None and value is not None else self._inner.publish(data, False)

    def _packed(self, schema: Schema, value: Any, may_wait: bool) -> Any:
        """An array or a tensor goes straight into a loan, which is `None` if there is no room."""
        if schema.has_fixed_size or not is_array_or_tensor(schema) or is_packed(schema, value):
            return pack(schema, value)
        return write_into(lambda size: self._inner.loan(size, schema, may_wait), schema, value)

    def publish_batch(self, values: Any, message_bytes: int | None = None) -> int:
        """Publishes each in turn, and returns the last one's number, or 0 if there are none.

        With a schema, `values` is an array or any other iterable. With none, it is one buffer of
        messages that have `message_bytes` each. If it fails, those before stay published.
        """
        seq = 0
        if self.schema is not None and not self.schema.has_fixed_size:
            for value in values:
                seq = self.publish(value)
            return seq
        rest, size = self._batch(values, message_bytes)
        while rest:
            # The next goes alone, which waits if need be, and tells the number or the fault.
            rest = rest[size * self._inner.publish_some(rest[:-size], size):]
            seq = self.publish(rest[:size])
            rest = rest[size:]
        return seq

    def try_publish_batch(self, values: Any, message_bytes: int | None = None) -> int:
        """Returns how many went in, from the front: 0 where `try_publish` would give `None`."""
        if self.schema is not None and not self.schema.has_fixed_size:
            return sum(1 for _ in itertools.takewhile(self.try_publish, values))
        messages, size = self._batch(values, message_bytes)
        count = self._inner.publish_some(messages, size)
        if count == 0 and messages and self.try_publish(messages[:size]) is not None:
            return 1
        return count

    def _batch(self, values: Any, size: int | None) -> tuple[memoryview, int]:
        if self.schema is not None:
            if size not in (None, self.schema.nbytes):
                raise TypeMismatchError(f"a message of {size} bytes cannot be a {self.schema}")
            values, size = pack_all(self.schema, values), self.schema.nbytes
        elif size is None:
            raise InvalidArgumentError("a publisher of bytes must be told a batch's message_bytes")
        messages = memoryview(_native.copy_of(values))
        if operator.index(size) <= 0 or len(messages) % size != 0:
            raise InvalidArgumentError(
                f"a batch of {len(messages)} bytes cannot be divided into messages of {size}"
            )
        return messages, size

    def loan(
        self, size: Shape | None = None, dtype: Any = None, *, shape: Shape | None = None
    ) -> Loan:
        """Memory in the bus to fill and publish. It holds zeroes, or this publisher's old bytes.

        Give the size of bytes, the number of an array's items, or a tensor's shape and dtype.
        """
        return cast(Loan, self._lend(size if shape is None else shape, dtype, True))

    def try_loan(
        self, size: Shape | None = None, dtype: Any = None, *, shape: Shape | None = None
    ) -> Loan | None:
        """`None` if the bus is busy or full."""
        return self._lend(size if shape is None else shape, dtype, False)

    def _lend(self, size: Any, dtype: Any, may_wait: bool) -> Loan | None:
        start, size = loan_layout(self.schema, size, dtype)
        loan = self._inner.loan(size, self.schema, may_wait)
        return None if loan is None else started(loan, start)


class _SampleFields(NamedTuple):
    value: Any
    seq: int
    time: float
    writer: int


class Sample(_SampleFields):
    """What a typed reader gives: a copy of the value, as `Value.as_` makes it.

    A tensor's elements and an array's items are not copied, but are read-only views.
    """

    #: How far `time.monotonic`, which stands still while the machine is suspended, was behind.
    _suspended = 0.0

    @property
    def age(self) -> float:
        """Counts the time for which the machine was suspended too."""
        return max(0.0, time.clock_gettime(time.CLOCK_BOOTTIME) - self._suspended - self.time)


def sample_of(last: Value, schema: Schema) -> Sample:
    if is_array_or_tensor(schema):
        require_type(last, schema)
        value = parts_of(last, schema, copy=False)
    else:
        value = last.as_(schema)
    sample = Sample(value, last.seq, last.time, last.writer)
    sample._suspended = time.clock_gettime(time.CLOCK_BOOTTIME) - last.age - sample.time
    return sample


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
        return cast(Reading, sample_of(last, self.schema))

    def writer_alive(self) -> bool:
        """Whether whoever wrote the last value is still attached."""
        return self._inner.writer_alive()
