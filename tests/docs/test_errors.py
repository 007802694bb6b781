"""docs/errors.md has every code, and quotes only words that the library has."""

import re

from manual import ROOT

PAGE = (ROOT / "docs/errors.md").read_text()


def test_each_code_has_a_section_with_its_number():
    header = (ROOT / "store/include/latchbus/error.hpp").read_text()
    codes = re.findall(r"^  (\w+) = (\d+),", header, re.M)
    assert codes and re.findall(r"^## `(\w+)`, (\d+)$", PAGE, re.M) == codes


def test_quoted_words_are_in_the_messages():
    folders = ["store/src", "bus/src", "bindings/c/src"]
    sources = "".join(path.read_text() for each in folders for path in (ROOT / each).rglob("*.?pp"))
    # A long message is written as several literals.
    literals = "\n".join(re.findall(r'".*"', re.sub(r'",?\s+"', "", sources)))
    first_cells = re.findall(r"^\| (`.*?`) \|", PAGE, re.M)
    quoted = [words for cell in first_cells for words in re.findall(r"`(.*?)`", cell)]
    assert quoted and [words for words in quoted if words not in literals] == []
