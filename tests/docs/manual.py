"""Finds the manual's code blocks, and puts them into their contexts.

A block is named `PAGE#HEADING LANGUAGE`, as in `values.md#types cpp`. Later ones of that language
under that heading add 2, 3 and so on. A file in contexts/ is a preamble and then cases, each of
which starts with `=== NAME`. In either, a line `@@ BLOCK` stands for the block. With `:head` or
`:tail` after it, it stands for the part before or after the block's first blank line.
"""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
DATA_LANGUAGES = {"", "ini", "json", "text"}
MARKER = re.compile(r"^ *@@ (.+?)(?: :(head|tail))?$", re.M)
FENCE_OR_HEADING = re.compile(r"^( *)```(\S*)\n(.*?)^ *```$|^#+ ([^\n]*)", re.M | re.S)

# What would reach outside a test's own directory, and what takes its place.
STAND_INS = {
    r"/var/lib/": "stores/",
    r"mqtts?://broker\.example": "mqtt://127.0.0.1:$PORT",
    r"/usr/bin/python3": "$PYTHON",
    r"--group robots": "--group $(id -g)",
}
OUTSIDE = re.compile(r"\bsudo\b|\$HOME|[\s\"'=](~|/dev/shm|/etc|/proc|/run|/sys|/tmp|/usr|/var)\b")


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str


def anchor_of(heading):
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def blocks_of(page):
    """Those that are code, by name."""
    text, anchor, found = page.read_text(), "", {}
    matches = list(FENCE_OR_HEADING.finditer(text))
    assert text.count("```") == 2 * sum(not match[4] for match in matches), f"{page}: a stray fence"
    for match in matches:
        _, language, body, heading = match.groups()
        if heading:
            anchor = anchor_of(heading)
        elif language not in DATA_LANGUAGES:
            first = f"{page.name}#{anchor} {language}"
            count = sum(name.split()[:2] == first.split() for name in found)
            line = text.count("\n", 0, match.start(3)) + 1
            name = f"{first} {count + 1}" if count else first
            found[name] = Block(page, line, language, textwrap.dedent(body))
    return found


BLOCKS = {name: block for page in PAGES for name, block in blocks_of(page).items()}


def as_script(session):
    """A console session becomes its commands, and a check of what they print."""
    lines = session.splitlines()
    # On a terminal, each command's output ends its line.
    commands = "".join(f'out=$({line[2:]})\n[[ -z $out ]] || echo "$out"\n'
                       for line in lines if line.startswith("$ "))
    output = "".join(f"{line}\n" for line in lines if not line.startswith("$ "))
    return f"{{\n{commands}}} >printed\ndiff printed - <<'PRINTED'\n{output}PRINTED\n"


def expand(marker):
    name, part = marker.groups()
    assert name in BLOCKS, f"the manual has no block '{name}'"
    block = BLOCKS[name]
    text, line = block.text, block.line
    if part:
        head, tail = text.split("\n\n", 1)
        text, line = (head, line) if part == "head" else (tail, line + head.count("\n") + 2)
    for outside, stand_in in STAND_INS.items():
        text = re.sub(outside, stand_in, text)
    assert not OUTSIDE.search(text), f"'{name}' would reach outside the test: give it a stand-in"
    if block.language == "console":
        return as_script(text)
    if block.language in ("c", "cpp"):
        return f'#line {line} "{block.page}"\n{text}\n#line 1 "the context after {name}"'
    return text


class Context:
    def __init__(self, file):
        self.text = (HERE / "contexts" / file).read_text()
        self._preamble, *rest = re.split(r"^=== (.+)\n", self.text, flags=re.M)
        self._cases = dict(zip(rest[::2], rest[1::2]))
        self.names = rest[::2]
        assert len(self.names) == len(self._cases), f"{file} has two cases of one name"

    def preamble(self):
        return MARKER.sub(expand, self._preamble)

    def case(self, name):
        return MARKER.sub(expand, self._cases[name])
