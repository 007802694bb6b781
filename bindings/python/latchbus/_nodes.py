"""Who is on a bus. A node is one `Bus.open`."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from . import _native
from ._errors import InvalidArgumentError
from ._handle import deadline_after
from ._reports import NodeEvent
from ._sources import Source


class NodeWatch(Source[NodeEvent]):
    """Hears of nodes as they come and go. Get one from `Bus.watch_nodes`.

    It starts with an arrival for each node that is there, its own included.
    """


def events_of(watch: NodeWatch, name: str, timeout: float | None) -> Iterator[NodeEvent]:
    """Those of the nodes of one name, until the time is up."""
    deadline = deadline_after(timeout)
    while (event := watch.next(deadline - time.monotonic())) is not None:
        if event.node.name == name:
            yield event


def name_of_script() -> str | None:
    """The default name of a node, since the program's would be that of every script."""
    script = Path(sys.argv[0] if getattr(sys, "argv", None) else "")
    name = script.parent.name if script.name == "__main__.py" else script.stem
    try:
        _native.validate_node_name(name)
    except (InvalidArgumentError, UnicodeError):
        return None
    return None if name.startswith("-") else name
