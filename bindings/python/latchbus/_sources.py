"""Things to wait on: subscribers, stream readers and durables."""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from . import _native
from ._errors import Error, InvalidArgumentError
from ._filters import Filter, filter_text
from ._handle import SLICE, Handle, deadline_after
from ._native import Message, Update
from ._reports import DurableInfo

Item = TypeVar("Item")
Self = TypeVar("Self", bound="Source[Any]")

#: A task whose source always has something ready lets other tasks run after this many seconds.
_TURN = 0.001
#: A sleep of 0 would put this task first in line again. After any other, the tasks whose timers or
#: descriptors were ready already come first.
_SHORTEST_SLEEP = 1e-9


class Source(Handle["_native._Source[Item]"], Generic[Item]):
    """`for` and `async for` wait for each item, and end at `close` or `interrupt`."""

    def __init__(self, native: _native._Source[Item]) -> None:
        super().__init__(native)
        self._interrupted = False
        self._deferred: list[Error] = []
        self._wakers: set[Callable[[], object]] = set()
        self._turn_ends = -math.inf

    def try_next(self) -> Item | None:
        """The next item, if one is ready."""
        if self._deferred:
            raise self._deferred.pop()
        return self._inner.try_next()

    def next(self, timeout: float | None = None) -> Item | None:
        """Waits for the next item. `None` after `timeout`, an `interrupt`, or a `close`."""
        self._require_open()
        return self._wait(deadline_after(timeout))

    def next_batch(self, limit: int, timeout: float | None = None) -> list[Item]:
        """Up to `limit` items that are ready. It waits for the first only."""
        batch: list[Item] = []
        item = self.next(timeout) if limit > 0 else None
        try:
            while item is not None:
                batch.append(item)
                item = self.try_next() if len(batch) < limit else None
        except Error as error:
            self._deferred.append(error)  # For the next call, or it would take these items with it.
        return batch

    async def next_async(self, timeout: float | None = None) -> Item | None:
        """`next` for asyncio. Cancelling it loses nothing."""
        self._require_open()
        return await self._wait_async(deadline_after(timeout))

    def interrupt(self) -> None:
        """Makes the wait that is under way, or else the next, return `None`.

        It may be called from any thread, and from a signal handler.
        """
        self._interrupted = True
        self._inner.interrupt()
        self._wake_tasks()

    def close(self) -> None:
        self._inner.interrupt()
        super().close()
        self._wake_tasks()

    def fd(self) -> int:
        """For `select`. When it is readable, call `try_next` until that gives `None`."""
        return self._inner.fd()

    fileno = fd

    def __iter__(self: Self) -> Self:
        self._require_open()
        return self

    def __next__(self) -> Item:
        item = self._wait(math.inf)
        if item is None:
            raise StopIteration
        return item

    def __aiter__(self: Self) -> Self:
        self._require_open()
        return self

    async def __anext__(self) -> Item:
        item = await self._wait_async(math.inf)
        if item is None:
            raise StopAsyncIteration
        return item

    def _require_open(self) -> None:
        if self._inner.closed:
            raise InvalidArgumentError(f"this {type(self).__name__} is closed")

    def _take_interrupt(self) -> bool:
        if not self._interrupted:
            return False
        self._interrupted = False
        return True

    def _wait(self, deadline: float) -> Item | None:
        try:
            while not self._take_interrupt():
                item = self.try_next()
                if item is None and (left := deadline - time.monotonic()) > 0:
                    item = self._inner.next(min(left, SLICE))
                    if item is None:
                        continue
                return item
        except InvalidArgumentError:
            if not self.closed:
                raise
        return None

    async def _wait_async(self, deadline: float) -> Item | None:
        import asyncio  # Slow to import, and few programs need it.

        # Nothing is awaited once an item is taken, so that cancelling cannot lose it.
        if time.monotonic() >= self._turn_ends:
            await asyncio.sleep(_SHORTEST_SLEEP)
            self._turn_ends = time.monotonic() + _TURN
        try:
            while not self._take_interrupt():
                item = self.try_next()
                if item is not None or time.monotonic() >= deadline:
                    return item
                await self._sleep(deadline)
        except InvalidArgumentError:
            if not self.closed:
                raise
        return None

    async def _sleep(self, deadline: float) -> None:
        import asyncio

        loop = asyncio.get_running_loop()
        woken = asyncio.Event()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # The loop may have been closed.
                loop.call_soon_threadsafe(woken.set)

        with contextlib.ExitStack() as undo:
            self._wakers.add(wake)
            undo.callback(self._wakers.discard, wake)
            # A loop takes one reader for each descriptor, and `close` takes the original away.
            descriptor = os.dup(self.fd())
            undo.callback(os.close, descriptor)
            loop.add_reader(descriptor, woken.set)
            undo.callback(loop.remove_reader, descriptor)
            if deadline != math.inf:
                undo.callback(loop.call_later(deadline - time.monotonic(), woken.set).cancel)
            if not self._interrupted:
                await woken.wait()
                self._turn_ends = time.monotonic() + _TURN

    def _wake_tasks(self) -> None:
        for wake in list(self._wakers):
            wake()


class Subscriber(Source[Update]):
    """Hears of changes to the keys under some patterns. Get one from `Bus.subscribe`."""

    _inner: _native.Subscriber

    def poll(self, handler: Callable[[Update], object], limit: int = 256) -> int:
        """Calls `handler` on each update that is ready, up to `limit`, and returns how many.

        It never waits. If the handler raises, its update counts as taken and the rest stay.
        """
        self._require_open()
        if not callable(handler):
            raise TypeError(f"handler must be callable, not {type(handler).__name__}")
        # Python cannot take a buffer back from whoever kept it, so these are no borrowed views.
        count = 0
        while count < limit and not self.closed and (update := self.try_next()) is not None:
            count += 1
            handler(update)
        return count

    def add(self, pattern: str) -> None:
        """A key that several patterns take is still delivered once."""
        self._inner.add(pattern)

    def add_filter(self, where: str | Filter) -> int:
        """Returns the id that `Update.matches` will give. Any filter that matches delivers."""
        return self._inner.add_filter(filter_text(where))

    def remove_filter(self, id: int) -> bool:
        return self._inner.remove_filter(id)

    @property
    def caught_up(self) -> bool:
        """Whether the values that were current on subscribing have all been delivered."""
        return self._inner.caught_up()

    @property
    def missed(self) -> int:
        """Versions lost so far, over all keys."""
        return self._inner.missed()

    def restart(self) -> None:
        """The cure for `LaggedError`: drops what is queued, and sends the current values again."""
        self._inner.restart()


class StreamReader(Source[Message]):
    """Reads a stream in order, and keeps nothing in the store. Get one from `Stream.read`."""


class Durable(Source[Message]):
    """One consumer of a named place in a stream. Get one from `Stream.durable`.

    A message that is not acknowledged is delivered again. `with message:` acknowledges it at the
    end of the block, or gives it back if the block raises.
    """

    _inner: _native.Durable

    def __init__(self, native: _native.Durable, name: str) -> None:
        super().__init__(native)
        self.name = name

    def info(self) -> DurableInfo:
        return self._inner.info()
