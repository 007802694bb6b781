"""How calls fail. Every failure is an `Error`; those that programs handle have subclasses."""

from __future__ import annotations

import enum
from typing import TypeVar

from ._enums import Errc

Choice = TypeVar("Choice", bound=enum.Enum)


class Error(Exception):
    """`code` is for programs. The text names the cause and the remedy."""

    code: Errc

    @staticmethod
    def _of(code: int, message: str) -> Error:
        kinds = (kind for kind in Error.__subclasses__() if vars(kind).get("code") == code)
        error = next(kinds, Error)(message)
        error.code = Errc(code)
        return error


class InvalidArgumentError(Error, ValueError):
    """A bad name, key, pattern, filter or option, or a closed handle."""

    code = Errc.invalid_argument


class TypeMismatchError(Error, TypeError):
    """The key or the value has another type."""

    code = Errc.type_mismatch


class ExclusiveError(Error):
    """A living publisher has the key to itself."""

    code = Errc.exclusive


class BusyError(Error):
    """Another process held a lock for longer than `lock_timeout`."""

    code = Errc.busy


class FullError(Error):
    """The bus or a stream has no room, or under back-pressure a subscriber has none."""

    code = Errc.full


class LimitError(Error):
    """Too many of something, most often of values that this process still refers to."""

    code = Errc.limit


class ForkedError(Error):
    """The handle was inherited through `fork`. See `Bus.reopen`."""

    code = Errc.forked


class RemovedError(Error):
    """The bus, stream or durable was removed."""

    code = Errc.removed


class LaggedError(Error):
    """The subscriber fell too far behind on erases. See `Subscriber.restart`."""

    code = Errc.lagged


class NotFoundError(Error, LookupError):
    """It does not exist, and the caller asked not to create it."""

    code = Errc.not_found


class ConflictError(Error):
    """An option differs from the one in force, or a diff from its base."""

    code = Errc.conflict


class CallTimeoutError(Error, TimeoutError):
    """A call had no answer in time."""

    code = Errc.timeout


class ServerLostError(Error):
    """A call's server died, or the last one left before the call was taken."""

    code = Errc.server_lost


class RejectedError(Error):
    """A server failed a call, and the text is its own. Or it dropped the call."""

    code = Errc.rejected


class CallCancelledError(Error):
    """A call was cancelled, and has no answer."""

    code = Errc.cancelled


class CopyWarning(RuntimeWarning):
    """A large loan was published by copying, because a view of it was still alive."""


def choice(enumeration: type[Choice], given: Choice | str, option: str) -> Choice:
    """A member, given as itself or by its name."""
    member = enumeration.__members__.get(given) if isinstance(given, str) else given
    if not isinstance(member, enumeration):
        names = ", ".join(map(repr, enumeration.__members__))
        raise InvalidArgumentError(f"{option} is {given!r}, and must be one of {names}")
    return member
