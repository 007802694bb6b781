"""c_header_test.py COMPILER OLD_INCLUDES NEW_INCLUDES: what the old header declares, the new keeps.

That is every function's type, every constant's value, and every field's place and type.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

# These are laid end to end in arrays, are members of others, or are made by callers with no size.
FIXED = {f"latchbus_{name}" for name in "bytes edit field from key_hash strings".split()}

compiler, old_includes, new_includes = sys.argv[1:]
old = re.sub(r"//.*", "", Path(old_includes, "latchbus/latchbus.h").read_text())
structs = dict(re.findall(r"typedef struct (\w+) \{(.*?)\}", old, re.S))
prototypes = re.findall(r"^\w[\w *]* latchbus_\w+\([^;]*\);", old, re.M)
constants = re.findall(r"\b(LATCHBUS_\w+) = ", old) + re.findall(r"#define (\w+) \S", old)
assert FIXED <= structs.keys() and prototypes and constants

facts = constants + [f"sizeof({name})" for name in sorted(FIXED)]
for name, body in structs.items():
    for kind, field in re.findall(r"\s*([^;]+?)\s(\w+);", body):
        facts.append(f"offsetof({name}, {field})")
        facts.append(f"_Generic((({name}*)0)->{field}, {kind}: 1, default: 0)")
        plain = kind.replace("const ", "").replace("struct ", "").removesuffix("*")
        assert plain not in structs.keys() - FIXED or kind.endswith("*"), f"{name} embeds {plain}"

# A function that is declared again with another type does not compile.
program = "\n".join([
    "#include <latchbus/latchbus.h>",
    "#include <stdio.h>",
    *(f"_Static_assert(sizeof(&{name}), \"\");" for name in re.findall(r"(latchbus_\w+)\(", old)),
    *prototypes,
    "int main(void) {",
    *(f'  printf("%s is %lld\\n", "{fact}", (long long)({fact}));' for fact in facts),
    "}",
])


def facts_by(includes):
    with tempfile.TemporaryDirectory() as directory:
        command = [compiler, "-std=c11", "-I", includes, "-xc", "-", "-o", f"{directory}/facts"]
        subprocess.run(command, input=program, text=True, check=True)
        return subprocess.check_output(f"{directory}/facts", text=True).splitlines()


pairs = zip(facts_by(old_includes), facts_by(new_includes), strict=True)
faults = [f"{then}, but now {now}" for then, now in pairs if then != now]
print(f"Compared {len(prototypes)} functions and {len(facts)} facts")
sys.exit("\n".join(faults) or 0)
