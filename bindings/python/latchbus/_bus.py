"""A bus: a table of keys in shared memory, each latching its last value."""

from __future__ import annotations

import builtins
import operator
import os
from collections.abc import Iterable, Iterator
from typing import Any, overload

from . import _native
from ._arrays import pack, tensor_schema, write_into
from ._enums import Compare, Delivery, Kind, NodeChange, Start, Sync, VersionState
from ._errors import choice
from ._filters import Filter, filter_text
from ._handle import SLICE, Data, Handle, PathLike
from ._native import Value
from ._nodes import NodeWatch, events_of, name_of_script
from ._publishing import Publisher, Reader, Sample
from ._reports import (
    CheckReport,
    Node,
    Residency,
    Rule,
    SalvageReport,
    ServiceStats,
    Stats,
    StreamInfo,
)
from ._scans import Changes, Cursor, Hashes, KeyHash, WatchSet, pairs_of
from ._schema import as_schema
from ._services import Client, Server
from ._sources import Subscriber
from ._streams import Stream
from ._transactions import GroupKeys, GroupPublisher, GroupReader, Transaction, members_of
from ._versions import Diff


def _one_or_many(given: str | Iterable[str]) -> Iterable[str]:
    return [given] if isinstance(given, (str, bytes)) else given


def _absolute(path: PathLike | None) -> str | None:
    """So that `reopen` finds the same place after a change of directory."""
    return os.path.join(os.getcwd(), os.fsdecode(path)) if path else None


class Bus(Handle[_native.Bus]):
    """Get one from `Bus.open`. Pickled, as by `multiprocessing`, it opens again where it lands."""

    def __init__(self, name: str, options: dict[str, Any] | None = None) -> None:
        if options is None:
            raise TypeError(f"a bus is opened by latchbus.Bus.open({name!r})")
        node = options.get("node") or name_of_script()
        super().__init__(_native.open_bus(name, {**options, "node": node}))
        self.name = name
        self._options = options

    @staticmethod
    def open(
        name: str,
        *,
        capacity_bytes: int = 0,
        preallocate_bytes: int = 0,
        store_dir: PathLike | None = None,
        sync_interval: float | None = None,
        lock_timeout: float = 5.0,
        group: str | None = None,
        housekeeping_thread: bool = True,
        create: bool = True,
        directory: PathLike | None = None,
        lock_memory: bool = False,
        wake_interval: float = 250e-6,
        node: str | None = None,
    ) -> Bus:
        """Joins the bus, creating it if need be. The node's name is by default the script's."""
        options = dict(
            capacity_bytes=capacity_bytes,
            preallocate_bytes=preallocate_bytes,
            store_dir=_absolute(store_dir),
            sync_interval=sync_interval,
            lock_timeout=lock_timeout,
            group=group,
            housekeeping_thread=housekeeping_thread,
            create=create,
            directory=_absolute(directory),
            lock_memory=lock_memory,
            wake_interval=wake_interval,
            node=node,
        )
        return Bus(name, options)

    def reopen(self) -> Bus:
        """Another handle, with the same name and options. A forked child needs its own."""
        return Bus(self.name, self._options)

    @property
    def identity(self) -> int:
        """A random number that tells this bus from any other, and from one that had its name."""
        return self._inner.identity()

    def __reduce__(self) -> tuple[type[Bus], tuple[str, dict[str, Any]]]:
        return Bus, (self.name, self._options)

    @staticmethod
    def remove(
        name: str,
        *,
        directory: PathLike | None = None,
        lock_timeout: float = 5.0,
        store_dir: PathLike | None = None,
        remove_store: bool = False,
    ) -> bool:
        """Deletes the bus, and returns whether it was there."""
        options = dict(
            directory=directory,
            lock_timeout=lock_timeout,
            store_dir=store_dir,
            remove_store=remove_store,
        )
        return _native.remove_bus(name, options)

    @staticmethod
    def names(directory: PathLike | None = None) -> builtins.list[str]:
        return _native.bus_names(dict(directory=directory))

    # The bus as a map

    def put(self, key: str, value: Data) -> int:
        """Writes bytes, and returns the version's number."""
        return self._inner.put(key, value, None)

    def put_as(self, key: str, schema: Any, value: Any) -> int:
        """Writes a value of a type that `describe` gave, or a number of a NumPy type."""
        schema = as_schema(schema)
        return self._inner.put(key, pack(schema, value), schema)

    def put_array(self, key: str, array: Any) -> int:
        """Writes a tensor: anything that NumPy or DLPack takes, with its element type and shape."""
        schema = tensor_schema()
        return self._inner.put(key, write_into(bytearray, schema, array), schema)

    def put_if(self, key: str, value: Data, expected: int) -> int | None:
        """Writes only if the key's value has the number `expected`; 0 means "only if absent"."""
        return self._inner.put_if(key, value, None, expected)

    def put_as_if(self, key: str, schema: Any, value: Any, expected: int) -> int | None:
        schema = as_schema(schema)
        return self._inner.put_if(key, pack(schema, value), schema, expected)

    def erase(self, key: str) -> bool:
        return self._inner.erase(key)

    def erase_if(self, key: str, expected: int) -> bool:
        return self._inner.erase_if(key, expected)

    def get(self, key: str, seq: int | None = None) -> Value | None:
        """The last value, or else that exact version."""
        return self._inner.get(key, seq)

    def list(self, pattern: str = "#") -> Iterator[Value]:
        """The values under a pattern, in the order of their keys, read one at a time."""
        return iter(self._inner.list(pattern).next, None)

    def __getitem__(self, key: str) -> Value:
        value = self.get(key)
        if value is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: str, value: Data) -> None:
        self.put(key, value)

    def __delitem__(self, key: str) -> None:
        if not self.erase(key):
            raise KeyError(key)

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def __iter__(self) -> Iterator[str]:
        return (value.key for value in self.list())

    # One key

    def publisher(
        self,
        key: str,
        schema: Any = None,
        *,
        exclusive: bool = False,
        backpressure: bool = False,
        backpressure_timeout: float | None = None,
        eager_hash: bool = False,
        skip_unchanged: bool = False,
        defer_wakes: bool = False,
    ) -> Publisher:
        """Of bytes, or of a type as for `put_as`. A struct's key may be like "ticks/{symbol}"."""
        schema = None if schema is None else as_schema(schema)
        options = dict(
            exclusive=exclusive,
            backpressure=backpressure,
            backpressure_timeout=(
                SLICE if backpressure_timeout is None else min(backpressure_timeout, SLICE)
            ),
            eager_hash=eager_hash,
            skip_unchanged=skip_unchanged,
            defer_wakes=defer_wakes,
        )
        timeout = backpressure_timeout if backpressure else 0
        return Publisher(self._inner.publisher(key, schema, options), schema, timeout)

    @overload
    def reader(self, key: str) -> Reader[Value]:
        ...

    @overload
    def reader(self, key: str, schema: object) -> Reader[Sample]:
        ...

    def reader(self, key: str, schema: object = None) -> Any:
        """The key need not exist yet."""
        return Reader(self._inner.reader(key), key, None if schema is None else as_schema(schema))

    def alive(self, writer: int) -> bool:
        """Whether a value's writer is still attached."""
        return self._inner.alive(writer)

    # Several keys at once

    def transaction(self) -> Transaction:
        return Transaction(self._inner.transaction())

    def get_many(self, keys: Iterable[str]) -> builtins.list[Value | None]:
        """The keys' values at one instant, so with all of a transaction or none of it."""
        return self._inner.get_many(members_of(keys)[0])

    def add(self, key: str, amount: int = 1) -> int:
        """Adds to an `int64`, which is 0 if the key has no value, and returns the sum."""
        return self._inner.add(key, operator.index(amount))

    def group_publisher(
        self,
        keys: GroupKeys,
        *,
        exclusive: bool = False,
        eager_hash: bool = False,
        defer_wakes: bool = False,
    ) -> GroupPublisher:
        """Takes keys of bytes, or a dict from each key to its type."""
        names, schemas = members_of(keys)
        options = dict(exclusive=exclusive, eager_hash=eager_hash, defer_wakes=defer_wakes)
        return GroupPublisher(self._inner.group_publisher(names, schemas, options), names, schemas)

    def group_reader(self, keys: GroupKeys) -> GroupReader:
        """The keys need not exist yet."""
        names, schemas = members_of(keys)
        return GroupReader(self._inner.group_reader(names), names, schemas)

    # Push and scans

    def subscribe(
        self,
        patterns: str | Iterable[str],
        *,
        delivery: Delivery | str = Delivery.every,
        start: Start | str = Start.current,
        queue_depth: int = 4096,
        queue_bytes: int = 0,
        spin: float = 20e-6,
        kinds: Kind | str | None = None,
        keys_only: bool = False,
        known: Hashes = (),
        where: str | Filter | None = None,
        report_unmatched: bool = False,
        deadline: float | None = None,
        report_writer_lost: bool = False,
    ) -> Subscriber:
        """Current values come first, unless `start` is "now"."""
        options = dict(
            delivery=choice(Delivery, delivery, "delivery"),
            start=choice(Start, start, "start"),
            queue_depth=queue_depth,
            queue_bytes=queue_bytes,
            spin=spin,
            kinds=None if kinds is None else choice(Kind, kinds, "kinds"),
            keys_only=keys_only,
            known=pairs_of(known),
            where=filter_text(where),
            report_unmatched=report_unmatched,
            deadline=deadline,
            report_writer_lost=report_writer_lost,
        )
        return Subscriber(self._inner.subscribe(_one_or_many(patterns), options))

    def changed(self, seen: Hashes) -> builtins.list[KeyHash]:
        """Those of `seen` whose hash is now another, with the present hash."""
        return self._inner.changed(pairs_of(seen))

    def watch(self, keys: Iterable[str], *, compare: Compare | str = Compare.hashes) -> WatchSet:
        options = dict(compare=choice(Compare, compare, "compare"))
        return WatchSet(self._inner.watch(_one_or_many(keys), options))

    def changes_since(self, cursor: Cursor | str | None = None, pattern: str = "#") -> Changes:
        """With no cursor, or one that is too old or another bus's, it gives every key."""
        cursor = cursor if isinstance(cursor, Cursor) else Cursor(cursor)
        return self._inner.changes_since(cursor.text(), pattern)

    # Nodes

    @property
    def node(self) -> str:
        """The name of this attachment."""
        return self._inner.node()

    def nodes(self) -> builtins.list[Node]:
        """Those that are attached now."""
        return self._inner.nodes()

    def watch_nodes(self) -> NodeWatch:
        return NodeWatch(self._inner.watch_nodes())

    def wait_for_node(self, name: str, timeout: float | None = None) -> Node | None:
        """A node of that name, as soon as there is one. `None` after `timeout`."""
        _native.validate_node_name(name)
        with self.watch_nodes() as watch:
            return next((event.node for event in events_of(watch, name, timeout)), None)

    def wait_for_node_exit(self, name: str, timeout: float | None = None) -> bool:
        """Waits until no node has that name, which may be at once. False after `timeout`."""
        _native.validate_node_name(name)
        with self.watch_nodes() as watch:
            if all(node.name != name for node in self.nodes()):
                return True
            present = 0
            for event in events_of(watch, name, timeout):
                present += 1 if event.change == NodeChange.arrived else -1
                if present == 0:
                    return True
        return False

    # Versions

    def configure(
        self, pattern: str, *, history: int | None = None, ttl: float | None = None
    ) -> None:
        """Sets how the keys under `pattern` are kept, now and in future, for every process."""
        self._inner.configure(pattern, dict(history=history, ttl=ttl))

    def rules(self) -> builtins.list[Rule]:
        return self._inner.rules()

    def version_state(self, key: str, seq: int) -> VersionState:
        """Why `get` does or does not give that version."""
        return self._inner.version_state(key, seq)

    def history(self, key: str) -> builtins.list[int]:
        """The numbers of the versions that are kept, erases included, oldest first."""
        return self._inner.history(key)

    def diff(self, key: str, from_seq: int, to_seq: int) -> Diff | None:
        """`None` unless both versions are kept."""
        encoded = self._inner.diff(key, from_seq, to_seq)
        return None if encoded is None else Diff(encoded)

    # The store, on a bus that has a `store_dir`

    def persist(self, pattern: str, sync: Sync | str = Sync.interval) -> None:
        """The keys under `pattern` are back after a reboot."""
        self._inner.persist(pattern, choice(Sync, sync, "sync"))

    def unpersist(self, pattern: str) -> bool:
        return self._inner.unpersist(pattern)

    def persisted(self) -> builtins.list[str]:
        return self._inner.persisted()

    def sync(self) -> None:
        """Flushes every stream and stored key."""
        self._inner.sync()

    def sync_own_writes(self) -> None:
        """Flushes the streams and stored keys that this `Bus.open` has written or consumed."""
        self._inner.sync_own_writes()

    def stream(
        self,
        name: str,
        *,
        pattern: str | None = None,
        sync: Sync | str | None = None,
        max_bytes: int | None = None,
        max_age: float | None = None,
        until_acknowledged: bool | None = None,
        segment_bytes: int | None = None,
        create: bool = True,
    ) -> Stream:
        """Opens a stream, creating it if need be. An option that is `None` keeps what it has."""
        options = dict(
            pattern=pattern,
            sync=None if sync is None else choice(Sync, sync, "sync"),
            max_bytes=max_bytes,
            max_age=max_age,
            until_acknowledged=until_acknowledged,
            segment_bytes=segment_bytes,
            create=create,
        )
        return Stream(self._inner.stream(name, options), name)

    def remove_stream(self, name: str) -> bool:
        return self._inner.remove_stream(name)

    def streams(self) -> builtins.list[StreamInfo]:
        return self._inner.streams()

    def backup(self, directory: PathLike) -> None:
        """Copies the store as it is at one instant, to a directory that is new or empty."""
        self._inner.backup(directory)

    @staticmethod
    def salvage(store_dir: PathLike) -> SalvageReport:
        """Repairs a damaged store that no bus is using."""
        return _native.salvage(store_dir)

    # Upkeep

    def server(
        self, name: str, request: Any = None, reply: Any = None, *, spin: float = 20e-6
    ) -> Server:
        """Its requests and its replies are each bytes, or of a type as for `put_as`."""
        asked, answered = (None if each is None else as_schema(each) for each in (request, reply))
        native = self._inner.server(name, asked, answered, dict(spin=spin))
        return Server(native, name, asked, answered)

    def client(
        self,
        name: str,
        request: Any = None,
        reply: Any = None,
        *,
        max_calls: int = 256,
        spin: float = 20e-6,
    ) -> Client:
        """The types must be those of the service's servers, which may start later."""
        asked, answered = (None if each is None else as_schema(each) for each in (request, reply))
        native = self._inner.client(name, asked, answered, dict(max_calls=max_calls, spin=spin))
        return Client(native, name, asked, answered)

    def services(self) -> builtins.list[ServiceStats]:
        """Those that have a server or a client, sorted by name."""
        return self._inner.services()

    def stats(self) -> Stats:
        return self._inner.stats()

    def residency(self) -> Residency:
        """What `preallocate_bytes` and `lock_memory` have achieved in this process."""
        return self._inner.residency()

    def wake_sleepers(self) -> None:
        """Makes the wake-ups that publishers deferred, in place of the housekeeping thread."""
        self._inner.wake_sleepers()

    def maintain(self) -> None:
        """Call it every 40 ms or so if no process on the bus has a housekeeping thread."""
        self._inner.maintain()

    def trim(self) -> int:
        """Gives free memory back to the system, and returns how many bytes. See docs/room.md."""
        return self._inner.trim()

    def check(self) -> CheckReport:
        """Verifies the bus's invariants. It is safe beside running processes."""
        return self._inner.check()
