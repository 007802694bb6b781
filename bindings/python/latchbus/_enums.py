"""The library's enumerations, with its names and numbers."""

from __future__ import annotations

import enum


class Errc(enum.IntEnum):
    """Why a call failed. Expect new members."""

    invalid_argument = 1
    too_large = 2
    type_mismatch = 3
    exclusive = 4
    busy = 5
    full = 6
    limit = 7
    forked = 8
    removed = 9
    lagged = 10
    not_found = 11
    permission = 12
    incompatible = 13
    damaged = 14
    conflict = 15
    system = 16
    io = 17
    timeout = 18
    server_lost = 19
    rejected = 20
    cancelled = 21


class Kind(enum.IntFlag):
    """What an update does to the subscriber's picture of its key. Kinds combine with `|`."""

    created = 1
    updated = 2
    erased = 4
    unmatched = 8
    writer_lost = 16
    stale = 32


class NodeChange(enum.IntEnum):
    arrived = 0
    closed = 1
    died = 2


class Delivery(enum.IntEnum):
    every = 0
    latest = 1


class Start(enum.IntEnum):
    current = 0
    now = 1


class Compare(enum.IntEnum):
    hashes = 0
    sequences = 1


class Sync(enum.IntEnum):
    interval = 0
    always = 1


class VersionState(enum.IntEnum):
    kept = 0
    erase = 1
    gone = 2
    never = 3


class FieldKind(enum.IntEnum):
    opaque = 0
    boolean = 1
    signed_integer = 2
    unsigned_integer = 3
    floating = 4
    character = 5
    structure = 6
    array = 7
    tensor = 8
    encoded = 9
