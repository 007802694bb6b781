"""What a bus says of itself. The fields are those of the C++ structs, with options spread out."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ._enums import Delivery, NodeChange, Sync
from ._schema import Schema


@dataclass(frozen=True)
class Node:
    id: int  #: The `writer` of its values.
    pid: int
    name: str


@dataclass(frozen=True)
class NodeEvent:
    change: NodeChange
    node: Node


@dataclass(frozen=True)
class ProcessStats:
    id: int
    pid: int
    name: str
    loaned_bytes: int
    held_bytes: int


@dataclass(frozen=True)
class SubscriberStats:
    pid: int
    patterns: list[str]
    delivery: Delivery
    lag: int
    queued_bytes: int
    missed: int
    process: int  #: The `id` of a `ProcessStats`.
    node: str


@dataclass(frozen=True)
class PublisherStats:
    process: int
    pid: int
    node: str
    key: str  #: Or its template.
    type: str  #: Empty for bytes.
    exclusive: bool
    has_template: bool


@dataclass(frozen=True)
class ServerStats:
    process: int  #: The `id` of its `ProcessStats`.
    pid: int


@dataclass(frozen=True)
class ClientStats:
    process: int
    pid: int
    waiting: int
    running: int
    max_calls: int
    payload_bytes: int


@dataclass(frozen=True)
class ServiceStats:
    name: str
    request_schema: Schema | None
    reply_schema: Schema | None
    servers: list[ServerStats]
    clients: list[ClientStats]


@dataclass(frozen=True)
class Stats:
    capacity_bytes: int
    file_bytes: int
    used_bytes: int
    key_bytes: int
    value_bytes: int
    loaned_bytes: int
    retained_bytes: int
    subscriber_bytes: int
    overhead_bytes: int
    free_bytes: int
    keys: int
    processes: list[ProcessStats]
    publishers: list[PublisherStats]
    subscribers: list[SubscriberStats]
    directory: Path
    store_dir: Path | None
    store_remembered: bool  #: Whether the bus will find its store after a reboot.
    store_failure: str  #: Empty unless a sync has failed.
    unlogged_writes: int  #: Writes from before the store was attached that a stream lacks.
    services: list[ServiceStats]


@dataclass(frozen=True)
class Residency:
    mapped_bytes: int
    locked_bytes: int
    huge_page_bytes: int
    huge_page_refusal: str  #: Empty unless the kernel refused any.


@dataclass(frozen=True)
class CheckReport:
    damage: list[str]
    unchecked: list[str]
    stats: Stats

    @property
    def ok(self) -> bool:
        return not self.damage


@dataclass(frozen=True)
class Rule:
    pattern: str
    history: int | None
    ttl: float | None


@dataclass(frozen=True)
class FilterIndexStats:
    filters: int
    bytes: int
    trees: int
    rebuilds: int
    rebuilding: bool
    simd: str


@dataclass(frozen=True)
class DurableInfo:
    name: str
    pattern: str | None
    where: str | None
    ack_wait: float
    max_deliveries: int
    dead_letter: str
    ordered_by_key: bool
    max_pending: int
    acknowledged: int
    lag: int
    pending: int
    redelivered: int
    dead_letters: int
    lost: int


@dataclass(frozen=True)
class StreamInfo:
    name: str
    pattern: str | None
    sync: Sync
    max_bytes: int
    max_age: float
    until_acknowledged: bool
    segment_bytes: int
    first: int
    last: int
    synced: int
    disk_bytes: int
    durables: list[DurableInfo]
    failure: str  #: Empty unless a sync has failed, after which it takes no more.


@dataclass(frozen=True)
class SalvageReport:
    repairs: list[str]
    kept: int
    lost: int
