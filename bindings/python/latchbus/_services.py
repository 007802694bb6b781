"""Request and reply."""

from __future__ import annotations

import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from . import _native
from ._arrays import Shape, pack
from ._errors import Error
from ._handle import SLICE, Handle, deadline_after
from ._native import Loan, Value
from ._publishing import loan_layout, started
from ._schema import Schema, as_schema
from ._sources import Source
from ._tasks import Tasks


def _packed(schema: Schema | None, value: Any) -> Any:
    return value if schema is None else pack(schema, value)


def _unpacked(schema: Schema | None, value: Value) -> Any:
    return value if schema is None else value.as_(schema)


def _slice_until(deadline: float) -> float:
    return max(0.0, min(deadline - time.monotonic(), SLICE))


class Request(Handle[_native.Request]):
    """One call, which is this server's alone. Answer it once, with `reply` or `fail`.

    If it is closed first, the call fails. If a `with` block raises before the answer, the caller
    gets the exception's text.
    """

    def __init__(
        self, native: _native.Request, name: str, request: Schema | None, reply: Schema | None
    ) -> None:
        super().__init__(native)
        self.name = name
        self._request_schema = request
        self._reply_schema = reply

    @property
    def value(self) -> Any:
        """What was asked: a `Value`, or with a type a copy, as `Value.as_` makes it."""
        return _unpacked(self._request_schema, self._inner.value())

    def as_value(self) -> Value:
        """The same as a `Value`, whose `array()` reads a large request in place."""
        return self._inner.value()

    @property
    def cancelled(self) -> bool:
        """Whether the caller has cancelled the call, given it up or died."""
        return self._inner.cancelled()

    def reply(self, value: Any) -> bool:
        """Never waits. False if the caller will not get it."""
        return self._inner.reply(_packed(self._reply_schema, value))

    def fail(self, text: str) -> bool:
        """The caller gets a `RejectedError` with exactly this text."""
        return self._inner.fail(text)

    def progress(self, value: Any, schema: Any = None) -> bool:
        """Sends a report ahead of the reply: bytes, or a value of a type as for `Bus.put_as`."""
        schema = None if schema is None else as_schema(schema)
        return self._inner.progress(_packed(schema, value), schema)

    def loan(self, size: Shape | None = None, dtype: Any = None) -> Loan:
        """Memory in the bus, to fill and `reply` with. It is asked for as a publisher's is."""
        start, size = loan_layout(self._reply_schema, size, dtype)
        return started(self._inner.loan(size, self._reply_schema), start)

    def __exit__(self, *exception: object) -> None:
        if exception and isinstance(error := exception[1], Exception):
            text = f"{type(error).__name__}: {error}".encode(errors="backslashreplace").decode()
            with contextlib.suppress(Error):  # It may have been answered.
                self.fail(text)
        self.close()


class _Requests:
    """A native server as a `Source` needs it, whose items are the package's own."""

    def __init__(self, native: _native.Server, wrap: Callable[[_native.Request], Request]) -> None:
        self._native = native
        self._wrap = wrap

    def __getattr__(self, name: str) -> Any:
        return getattr(self._native, name)

    def try_next(self) -> Request | None:
        taken = self._native.try_next()
        return None if taken is None else self._wrap(taken)

    def next(self, timeout: float) -> Request | None:
        taken = self._native.next(timeout)
        return None if taken is None else self._wrap(taken)


class Server(Source[Request]):
    """Takes the calls of a service, which it shares with its other servers. See `Bus.server`."""

    def __init__(
        self, native: _native.Server, name: str, request: Schema | None, reply: Schema | None
    ) -> None:
        requests: Any = _Requests(native, lambda taken: Request(taken, name, request, reply))
        super().__init__(requests)
        self.name = name
        self.request_schema = request
        self.reply_schema = reply


class Call(Handle[_native.Call]):
    """A call in flight. Closing it gives the call up, as does dropping the last reference to it.

    One that has failed raises `RejectedError`, `ServerLostError`, `CallCancelledError` or
    `FullError`. After `CallTimeoutError` it is still in flight.
    """

    def __init__(self, native: _native.Call, client: Client) -> None:
        super().__init__(native)
        self.name = client.name
        self._client = client
        self._report: Value | None = None  # Taken on behalf of a task, and not yet given to it.

    def try_get(self) -> Any:
        """The reply, or `None` while the call is in flight."""
        return self.get(0) if self._is_over() else None

    def get(self, timeout: float | None = None) -> Any:
        """The reply: a `Value`, or with a type a copy, as `Value.as_` makes it."""
        return _unpacked(self._client.reply_schema, self.get_as_value(timeout))

    def get_as_value(self, timeout: float | None = None) -> Value:
        """The same as a `Value`, whose `array()` reads a large reply in place."""
        self.wait(timeout)
        return self._inner.result()

    async def get_async(self, timeout: float | None = None) -> Any:
        """`get` for asyncio. Cancelling the task leaves the call in flight."""
        await self._client._tasks.wait(self, self._is_over, deadline_after(timeout))
        return _unpacked(self._client.reply_schema, self._inner.result())

    def wait(self, timeout: float | None = None) -> bool:
        """Whether it has ended, in any way, within that time."""
        deadline = deadline_after(timeout)
        while not self._inner.wait(_slice_until(deadline)):
            if time.monotonic() >= deadline:
                return False
        return True

    def next_progress(self, timeout: float | None = None) -> Value | None:
        """The server's next report. `None` after `timeout`, or once the call has no more."""
        deadline = deadline_after(timeout)
        while not self._has_news(_slice_until(deadline)) and time.monotonic() < deadline:
            pass
        report, self._report = self._report, None
        return report

    async def next_progress_async(self, timeout: float | None = None) -> Value | None:
        await self._client._tasks.wait(self, self._has_news, deadline_after(timeout))
        return self.next_progress(0)

    def __iter__(self) -> Iterator[Value]:
        """Each progress report, until the call ends."""
        return iter(self.next_progress, None)

    async def __aiter__(self) -> AsyncIterator[Value]:
        while (report := await self.next_progress_async()) is not None:
            yield report

    def cancel(self) -> bool:
        """True if no server had taken the call. Otherwise it asks the server to stop."""
        is_withdrawn = self._inner.cancel()
        self._client._tasks.wake_those_of(self)
        return is_withdrawn

    def close(self) -> None:
        super().close()
        self._client._tasks.wake_those_of(self)

    def _is_over(self) -> bool:
        return self._inner.wait(0)

    def _has_news(self, timeout: float = 0) -> bool:
        was_over = self._is_over()  # First, since a report may come just before the end.
        if self._report is None:
            self._report = self._inner.next_progress(timeout)
        return was_over or self._report is not None


class Client(Handle[_native.Client]):
    """Calls a service, which need have no server yet. Get one from `Bus.client`."""

    def __init__(
        self, native: _native.Client, name: str, request: Schema | None, reply: Schema | None
    ) -> None:
        super().__init__(native)
        self.name = name
        self.request_schema = request
        self.reply_schema = reply
        self._tasks = Tasks(native)

    async def call(self, value: Any, timeout: float | None = None) -> Any:
        """Sends a call, and returns its reply. A time-out, or cancelling the task, gives it up."""
        with self._send_to_the_living(value) as call:
            return await call.get_async(timeout)

    def call_blocking(self, value: Any, timeout: float | None = None) -> Any:
        """`call` without asyncio."""
        with self._send_to_the_living(value) as call:
            return call.get(timeout)

    def send(self, value: Any) -> Call:
        """Never waits. `FullError` if too many calls, or too many bytes, are in flight."""
        return Call(self._inner.send(_packed(self.request_schema, value)), self)

    def loan(self, size: Shape | None = None, dtype: Any = None) -> Loan:
        """Memory in the bus, to fill and send. It is asked for as a publisher's is."""
        start, size = loan_layout(self.request_schema, size, dtype)
        return started(self._inner.loan(size, self.request_schema), start)

    @property
    def server_count(self) -> int:
        """How many servers the service has now."""
        return self._inner.server_count()

    def close(self) -> None:
        """Its calls go on, but a task can no longer wait for them."""
        super().close()
        self._tasks.wake_all()

    def _send_to_the_living(self, value: Any) -> Call:
        # Counting finds a server that has just died, so that the call waits for the next.
        self._inner.server_count()
        return self.send(value)
