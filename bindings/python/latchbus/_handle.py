"""What all handles share."""

from __future__ import annotations

import math
import os
import time
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Protocol, TypeVar, Union

from ._errors import InvalidArgumentError
from ._native import Loan, Value

if TYPE_CHECKING:
    from numpy import generic, ndarray

#: A `str` is sent as UTF-8. Any object with the buffer protocol will do.
Data = Union[str, bytes, bytearray, memoryview, Value, Loan, "ndarray[Any, Any]", "generic"]
PathLike = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]

#: The longest that one native wait lasts. Signal handlers run only between them.
SLICE = 0.05


class Closable(Protocol):
    @property
    def closed(self) -> bool:
        ...

    def close(self) -> None:
        ...


Native = TypeVar("Native", bound=Closable)
Self = TypeVar("Self", bound="Handle[Any]")


class Handle(Generic[Native]):
    """It is closed by `close`, at the end of a `with` block, or when nothing refers to it."""

    def __init__(self, native: Native) -> None:
        self._inner = native

    @property
    def closed(self) -> bool:
        return self._inner.closed

    def close(self) -> None:
        """Values and other handles that came from this one live on."""
        self._inner.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        label = getattr(self, "name", None) or getattr(self, "key", None)
        named = f" {label!r}" if isinstance(label, str) else ""
        return f"<latchbus.{type(self).__name__}{named}{', closed' if self.closed else ''}>"

    def __reduce__(self) -> Any:
        refuse_to_pickle(self, "pass the Bus, and open another there")


def refuse_to_pickle(refused: object, remedy: str) -> NoReturn:
    raise TypeError(f"a {type(refused).__name__} cannot leave its process: {remedy}")


def deadline_after(timeout: float | None) -> float:
    """By `time.monotonic`. `None` never ends, and one below zero has ended."""
    if timeout is None:
        return math.inf
    try:
        if math.isnan(timeout):
            raise InvalidArgumentError("a time-out must be a number of seconds or None, not NaN")
    except TypeError:
        kind = type(timeout).__name__
        raise TypeError(f"a time-out must be a number of seconds or None, not {kind}") from None
    return time.monotonic() + timeout
