"""c_header_test.py COMPILER OLD_INCLUDES NEW_INCLUDES: what the old headers declare, the new keep.

That is every function's type, every constant's value, and every field's place and type.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

# These are laid end to end in arrays, are members of others, or are made by callers with no size.
FIXED = {
    f"latchbus_{name}" for name in "array bytes edit field from key_hash strings tensor".split()
}


def code_in(includes):
    headers = sorted(Path(includes, "latchbus").glob("*.h"))
    return re.sub(r"//.*", "", "".join(header.read_text() for header in headers))


def structs_in(code):
    return dict(re.findall(r"typedef struct (\w+) \{(.*?)\}", code, re.S))


compiler, old_includes, new_includes = sys.argv[1:]
old = code_in(old_includes)
structs = structs_in(old)
prototypes = re.findall(r"^\w[\w *]* latchbus_\w+\([^;]*\);", old, re.M)
callbacks = re.findall(r"^typedef [\w *]+\(\*latchbus_\w+\)\([^;]*\);", old, re.M)
constants = re.findall(r"\b(LATCHBUS_\w+) = ", old) + re.findall(r"#define (\w+) [^\s{]", old)
assert FIXED <= structs_in(code_in(new_includes)).keys() and structs and prototypes and constants

facts = constants + [f"sizeof({name})" for name in sorted(FIXED & structs.keys())]
for name, body in structs.items():
    fields = re.findall(r"\s*([^;]+?)\s(\w+)(\[\w+\])?;", body)
    assert len(fields) == body.count(";"), f"{name} has a field that this test cannot read"
    for kind, field, extent in fields:
        facts.append(f"offsetof({name}, {field})")
        facts.append(f"_Generic(&(({name}*)0)->{field}, {kind}(*){extent}: 1, default: 0)")
        plain = kind.replace("const ", "").replace("struct ", "").removesuffix("*")
        assert plain not in structs.keys() - FIXED or kind.endswith("*"), f"{name} embeds {plain}"

# A function or a callback that is declared again with another type does not compile.
program = "\n".join([
    "#include <latchbus/latchbus.h>",
    "#include <stdio.h>",
    *(f"_Static_assert(sizeof(&{name}), \"\");" for name in re.findall(r"(latchbus_\w+)\(", old)),
    *prototypes,
    *callbacks,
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
