"""The asyncio tasks that wait for one client's calls. They share its one descriptor."""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from . import _native
from ._errors import Error

if TYPE_CHECKING:
    import asyncio


class _Sleeper(NamedTuple):
    loop: asyncio.AbstractEventLoop
    woken: asyncio.Event
    call: object
    is_ready: Callable[[], bool]

    def wake(self) -> None:
        with contextlib.suppress(RuntimeError):  # The loop may have been closed.
            self.loop.call_soon_threadsafe(self.woken.set)


class Tasks:
    def __init__(self, client: _native.Client) -> None:
        self._client = client
        # For each loop that has sleepers: its own copy of the descriptor, and the sleepers.
        self._loops: dict[asyncio.AbstractEventLoop, tuple[int, set[_Sleeper]]] = {}

    async def wait(self, call: object, is_ready: Callable[[], bool], deadline: float) -> None:
        """Until `is_ready`, which is asked after any news, perhaps from another loop's thread."""
        import asyncio  # Slow to import, and few programs need it.

        await asyncio.sleep(0)  # Or a loop of quick calls would let no other task run.
        while not is_ready() and (left := deadline - time.monotonic()) > 0:
            sleeper = _Sleeper(asyncio.get_running_loop(), asyncio.Event(), call, is_ready)
            with self._listening(sleeper), contextlib.ExitStack() as undo:
                if deadline != math.inf:
                    undo.callback(sleeper.loop.call_later(left, sleeper.woken.set).cancel)
                if not is_ready():
                    await sleeper.woken.wait()

    def wake_those_of(self, call: object) -> None:
        for sleeper in self._sleepers():
            if sleeper.call is call:
                sleeper.wake()

    def wake_all(self) -> None:
        for sleeper in self._sleepers():
            sleeper.wake()

    def _sleepers(self) -> list[_Sleeper]:
        """A copy, since other threads' loops may change them."""
        return [each for _, sleepers in list(self._loops.values()) for each in list(sleepers)]

    @contextlib.contextmanager
    def _listening(self, sleeper: _Sleeper) -> Iterator[None]:
        loop = sleeper.loop
        shared = self._client.fd()  # It raises if the client is closed.
        if loop not in self._loops:
            self._loops[loop] = (os.dup(shared), set())  # `close` takes the original away.
            loop.add_reader(self._loops[loop][0], self._on_news)
        descriptor, sleepers = self._loops[loop]
        sleepers.add(sleeper)
        try:
            yield
        finally:
            sleepers.remove(sleeper)
            if not sleepers:
                del self._loops[loop]
                loop.remove_reader(descriptor)
                os.close(descriptor)

    def _on_news(self) -> None:
        try:
            self._client.clear_fd()
            for sleeper in self._sleepers():
                if sleeper.is_ready():
                    sleeper.wake()
        except Error:
            self.wake_all()  # Whoever it concerns meets it again.
