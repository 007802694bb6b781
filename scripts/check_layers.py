"""Fails if the library's layers do not fit together.

An include must name its folder and not run up the layers, and no two types may have one name.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

TOPS = ["store", "bus"]


def layers_of(top: Path) -> list[str]:
    """In the build's order, in which each folder may include those before it."""
    [names] = re.findall(r"latchbus_add_layers\((.*)\)", (top / "CMakeLists.txt").read_text())
    return str(names).split()


def include_faults(root: Path) -> Iterator[str]:
    order = [layer for top in TOPS for layer in layers_of(root / top)]
    for top in TOPS:
        for path in sorted((root / top / "src").rglob("*.[ch]pp")):
            layer = str(path.parent.relative_to(root / top / "src"))
            if layer not in order:
                yield f"{path}: it is in no layer's folder"
                continue
            for header in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
                used = str(Path(header).parent)
                if used not in order:
                    yield f"{path}: {header} does not name its folder"
                elif order.index(used) > order.index(layer):
                    yield f"{path}: {header} is of a later layer"


def name_faults(root: Path) -> Iterator[str]:
    """The layers share a namespace, and a linker mixes up the code of namesakes in silence."""
    definition = r"^(?:struct|class|union|enum(?: class)?) (?:alignas\(\w+\) )?(\w+)(?: [^;\n]*)?\{"
    homes: dict[str, Path] = {}
    for top in TOPS:
        for path in sorted((root / top / "src").rglob("*.[ch]pp")):
            shared = re.sub(r"(?ms)^namespace \{.*?^\}  // namespace$", "", path.read_text())
            for name in re.findall(definition, shared, re.MULTILINE):
                if homes.setdefault(name, path) != path:
                    yield f"{path}: {homes[name]} defines {name} too"


if __name__ == "__main__":
    checkout = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    found = [*include_faults(checkout), *name_faults(checkout)]
    sys.exit("\n".join(found) or None)
