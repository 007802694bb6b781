"""exports.py LIBRARY CHECKOUT: it exports just what its headers mark, and can be loaded late."""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

library, checkout = sys.argv[1], Path(sys.argv[2])
c_header = "".join(path.read_text() for path in checkout.glob("bindings/c/include/latchbus/*.h"))
c_functions = set(re.findall(r"\b(latchbus_\w+)\(", c_header))
cpp_headers = "".join(path.read_text() for path in checkout.glob("*/include/latchbus/**/*.hpp"))
classes = set(re.findall(r"(?:class|struct) LATCHBUS_API (\w+)", cpp_headers))
functions = set(re.findall(r"(?<!class )(?<!#define )LATCHBUS_API [^;({]*?(\w+)\(", cpp_headers))

listing = subprocess.check_output(["nm", "-DC", "--defined-only", library], text=True)
found, faults = set(), []
for line in listing.splitlines():
    symbol = re.sub(r"\[abi:\w+\]", "", line.split(" ", 2)[2])
    name = re.sub(r"^(typeinfo name|typeinfo|vtable) for ", "", symbol).split("(")[0]
    # A template's name comes after its return type.
    scopes = re.sub(r"^([\w ]+ )?latchbus::(detail::)?", "", name).split("::")
    marked = set(scopes) & (c_functions | functions) or set(scopes[:1]) & classes
    # A longer name is a member of a nested class, such as a handle's private state.
    if len(scopes) <= 2 and marked:
        found |= marked
    else:
        faults.append(f"exported, but not marked in a public header: {symbol}")
faults += [f"not exported: {name}" for name in (c_functions | functions) - found]

# This fails if its thread-local variables outgrow the little room that a late library is left.
ctypes.CDLL(str(Path(library).resolve())).latchbus_version()

print(f"{library} exports {len(listing.splitlines())} symbols")
sys.exit("\n".join(faults) or 0)
