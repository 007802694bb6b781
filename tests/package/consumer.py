"""Does what the C++ consumer does, with the package that is in $PYTHONPATH and no other."""

import os
import struct
import sys
from pathlib import Path

import latchbus

package = Path(latchbus.__path__[0])
assert package.parent == Path(os.environ["PYTHONPATH"]), package
assert (package / "py.typed").is_file()

bus = latchbus.Bus.open("consumer")
if sys.argv[1] == "publish":
    bus.put("arm/pose", struct.pack("dd", 1.5, 2))
else:
    update = bus.subscribe("arm/#").next(60)
    print(f"{update.key} #{update.seq}: x {struct.unpack('dd', update)[0]}")
