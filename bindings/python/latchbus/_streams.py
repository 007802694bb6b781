"""Named logs on disk."""

from __future__ import annotations

import datetime
from dataclasses import dataclass

from . import _native
from ._errors import InvalidArgumentError
from ._filters import Filter, filter_text
from ._handle import Data, Handle
from ._reports import DurableInfo, StreamInfo
from ._sources import Durable, StreamReader


@dataclass(frozen=True)
class From:
    """A place in a stream: a time as `time.time` gives it, or else an offset."""

    offset: int = 0
    time: float | None = None

    @staticmethod
    def oldest() -> From:
        return From()

    @staticmethod
    def end() -> From:
        """Only what is appended from now on."""
        return From(offset=2**64 - 1)

    @staticmethod
    def at(place: int | datetime.datetime) -> From:
        """An offset, or the first message appended at that time or later."""
        return From(time=place.timestamp()) if isinstance(place, datetime.datetime) else From(place)

    def __post_init__(self) -> None:
        if self.offset != 0 and self.time is not None:
            raise InvalidArgumentError("a place in a stream is an offset or a time, not both")


def _place(given: From | int | datetime.datetime) -> From:
    return given if isinstance(given, From) else From.at(given)


class Stream(Handle[_native.Stream]):
    """A log that publishers append to. Get one from `Bus.stream`.

    A place in it is a `From`, an offset or a `datetime`. By default it is the oldest message kept.
    """

    def __init__(self, native: _native.Stream, name: str) -> None:
        super().__init__(native)
        self.name = name

    def append(self, value: Data, key: str = "") -> int:
        """Adds a message that touches no key of the bus, and returns its offset."""
        return self._inner.append(value, key)

    def sync(self) -> None:
        """Returns once every message appended so far would survive a power cut."""
        self._inner.sync()

    def read(self, start: From | int | datetime.datetime = From()) -> StreamReader:
        return StreamReader(self._inner.read(_place(start)))

    def durable(
        self,
        name: str,
        *,
        pattern: str | None = None,
        where: str | Filter | None = None,
        start: From | int | datetime.datetime = From(),
        ack_wait: float | None = None,
        max_deliveries: int | None = None,
        dead_letter: str | None = None,
        ordered_by_key: bool | None = None,
        max_pending: int | None = None,
        create: bool = True,
    ) -> Durable:
        """Opens a durable, creating it at `start` if need be. All who open it divide its messages.

        An option that is `None` keeps what the durable has.
        """
        options = dict(
            pattern=pattern,
            where=filter_text(where),
            ack_wait=ack_wait,
            max_deliveries=max_deliveries,
            dead_letter=dead_letter,
            ordered_by_key=ordered_by_key,
            max_pending=max_pending,
            create=create,
        )
        return Durable(self._inner.durable(name, _place(start), options), name)

    def rewind(self, durable: str, start: From | int | datetime.datetime = From()) -> None:
        """Makes a durable deliver everything from there on, acknowledged or not."""
        self._inner.rewind(durable, _place(start))

    def remove_durable(self, name: str) -> bool:
        return self._inner.remove_durable(name)

    def durables(self) -> list[DurableInfo]:
        return self.info().durables

    def info(self) -> StreamInfo:
        return self._inner.info()
