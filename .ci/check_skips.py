"""Fails if a build left out a test that CI should run: check_skips.py BUILD_DIR [TESTS_DIR].

It reads BUILD_DIR/junit.xml, which ctest wrote, and allows only what expected_skips.txt lists.
Given TESTS_DIR, it also requires each folder and test file there to be part of the build.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

EXPECTED = Path(__file__).with_name("expected_skips.txt")
# The output is searched even if the test passed. ctest hears nothing of a case that pytest skips,
# or of a skip in a child process.
MESSAGES = [
    r": Skipped\n(.*)",  # GoogleTest.
    r"^SKIPPED \[\d+\] .*?:(?:\d+:)? (.*)",  # pytest, with -rs.
    r"^Skipped: (.*)",  # The shell scripts.
]
PYTEST_SUMMARY = r"\b\d+ (skipped|xfailed)\b.* in [\d.]+s"


def skips_in(report: Path) -> Iterator[tuple[str, str]]:
    """Each is the test's name, and its message."""
    for case in ElementTree.parse(report).iter("testcase"):
        output = case.findtext("system-out", "")
        messages = [each for form in MESSAGES for each in re.findall(form, output, re.M)]
        was_skipped = case.get("status") in ("notrun", "disabled")
        if not messages and (was_skipped or re.search(PYTEST_SUMMARY, output)):
            messages = ["no reason given"]
        for message in messages:
            yield case.attrib["name"], message


def is_expected(*fields: str) -> bool:
    lines = [line for line in EXPECTED.read_text().splitlines() if line and line[0] != "#"]
    return any(all(map(fnmatchcase, fields, map(str.strip, line.split("|")))) for line in lines)


def left_out(build: Path, tests: Path) -> Iterator[Path]:
    """CMake leaves a folder or a file out when something that it needs is missing."""
    commands = subprocess.check_output(["ctest", "--show-only=json-v1"], cwd=build, text=True)
    compiled = json.loads((build / "compile_commands.json").read_text())
    sources = [Path(each["file"]) for each in compiled]
    # A unity build's .cxx file names the real sources.
    named = commands + " ".join(
        source.read_text() if source.suffix == ".cxx" else str(source) for source in sources
    )
    for folder in sorted(path.parent for path in tests.glob("*/CMakeLists.txt")):
        files = sorted([*folder.glob("*_test.*"), *folder.glob("test_*.py")])
        if f"{folder}/" in named:
            yield from (file for file in files if str(file) not in named)
        else:
            yield folder


def main(build: Path, tests: Path | None = None) -> int:
    faults = [
        f"{name} was skipped: {message}"
        for name, message in skips_in(build / "junit.xml")
        if not is_expected(build.name, name, message)
    ]
    if tests:
        faults += [f"{path} is not part of the build" for path in left_out(build, tests)]
    for fault in faults:
        print(f"{build.name}: {fault}")
    if faults:
        print(f"Give this machine what those tests need, or else list a skip in {EXPECTED}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*(Path(argument).resolve() for argument in sys.argv[1:])))
