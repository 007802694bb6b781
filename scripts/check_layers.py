"""Fails if one of the library's includes does not name its folder, or runs up the layers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

TOPS = ["store", "bus"]


def layers_of(top: Path) -> list[str]:
    """In the build's order, in which each folder may include those before it."""
    [names] = re.findall(r"latchbus_add_layers\((.*)\)", (top / "CMakeLists.txt").read_text())
    return str(names).split()


def faults(root: Path) -> Iterator[str]:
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


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1] if len(sys.argv) > 1 else ".")))
    sys.exit("\n".join(found) or None)
