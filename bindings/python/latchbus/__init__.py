"""A brokerless shared-memory bus for processes on one Linux machine. Start at `Bus.open`.

Names are those of the C++ library. Times are in seconds, and "nothing there" is `None`.
"""

from . import _buffers, _native
from ._arrays import ArrayParts, array_schema, tensor_schema
from ._bus import Bus
from ._enums import Compare, Delivery, Errc, FieldKind, Kind, NodeChange, Start, Sync, VersionState
from ._errors import (
    BusyError,
    CallCancelledError,
    CallTimeoutError,
    ConflictError,
    CopyWarning,
    Error,
    ExclusiveError,
    ForkedError,
    FullError,
    InvalidArgumentError,
    LaggedError,
    LimitError,
    NotFoundError,
    RejectedError,
    RemovedError,
    ServerLostError,
    TypeMismatchError,
)
from ._evolution import evolves
from ._filters import Filter, FilterIndex
from ._native import (
    Loan,
    Message,
    Update,
    Value,
    hash_of,
    matches,
    scan_instructions,
    validate_key,
    validate_pattern,
)
from ._nodes import NodeWatch
from ._publishing import Publisher, Reader, Sample
from ._reports import (
    CheckReport,
    ClientStats,
    DurableInfo,
    FilterIndexStats,
    Node,
    NodeEvent,
    ProcessStats,
    PublisherStats,
    Residency,
    Rule,
    SalvageReport,
    ServerStats,
    ServiceStats,
    Stats,
    StreamInfo,
    SubscriberStats,
)
from ._scans import Changes, Cursor, KeyHash, WatchSet
from ._schema import Encoding, Field, Schema, describe, encoded_schema, enumeration, same_type
from ._services import Call, Client, Request, Server
from ._sources import Durable, StreamReader, Subscriber
from ._streams import From, Stream
from ._transactions import GroupPublisher, GroupReader, Transaction
from ._versions import Diff, Edit

__version__: str = _native.VERSION

__all__ = [
    "ArrayParts",
    "Bus",
    "BusyError",
    "Call",
    "CallCancelledError",
    "CallTimeoutError",
    "Changes",
    "CheckReport",
    "Client",
    "ClientStats",
    "Compare",
    "ConflictError",
    "CopyWarning",
    "Cursor",
    "Delivery",
    "Diff",
    "Durable",
    "DurableInfo",
    "Edit",
    "Encoding",
    "Errc",
    "Error",
    "ExclusiveError",
    "Field",
    "FieldKind",
    "Filter",
    "FilterIndex",
    "FilterIndexStats",
    "ForkedError",
    "From",
    "FullError",
    "GroupPublisher",
    "GroupReader",
    "InvalidArgumentError",
    "KeyHash",
    "Kind",
    "LaggedError",
    "LimitError",
    "Loan",
    "Message",
    "Node",
    "NodeChange",
    "NodeEvent",
    "NodeWatch",
    "NotFoundError",
    "ProcessStats",
    "Publisher",
    "PublisherStats",
    "Reader",
    "RejectedError",
    "RemovedError",
    "Request",
    "Residency",
    "Rule",
    "SalvageReport",
    "Sample",
    "Schema",
    "Server",
    "ServerLostError",
    "ServerStats",
    "ServiceStats",
    "Start",
    "Stats",
    "Stream",
    "StreamInfo",
    "StreamReader",
    "Subscriber",
    "SubscriberStats",
    "Sync",
    "Transaction",
    "TypeMismatchError",
    "Update",
    "Value",
    "VersionState",
    "WatchSet",
    "array_schema",
    "describe",
    "encoded_schema",
    "enumeration",
    "evolves",
    "hash_of",
    "matches",
    "same_type",
    "scan_instructions",
    "tensor_schema",
    "validate_key",
    "validate_pattern",
]

_buffers.complete_native_classes()

# Tracebacks should show the names that `except` takes.
for _shown in (Error, *Error.__subclasses__(), CopyWarning):
    _shown.__module__ = __name__
