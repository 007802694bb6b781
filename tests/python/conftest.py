import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

import latchbus


@pytest.fixture
def directory(monkeypatch):
    """Where this test's buses live, for its child processes too."""
    path = Path(tempfile.mkdtemp(prefix="latchbus_test.", dir="/dev/shm"))
    monkeypatch.setenv("LATCHBUS_DIR", str(path))
    monkeypatch.setenv("XDG_STATE_HOME", str(path))
    yield path
    shutil.rmtree(path)


@pytest.fixture
def bus_options():
    """A module overrides this to add to the options of `bus`."""
    return {}


@pytest.fixture
def bus(directory, bus_options):
    """The bus "test", with a store. It must be sound when the test ends."""
    options = dict(capacity_bytes=64 << 20, store_dir=directory / "store", **bus_options)
    with latchbus.Bus.open("test", **options) as opened:
        yield opened
    with latchbus.Bus.open("test") as again:
        assert again.check().damage == []


@pytest.fixture
def start(directory):
    """Starts a program whose output is piped. None outlives the test."""
    started = []

    def start(*command):
        pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        started.append(subprocess.Popen(command, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def start_python(start, bus):
    """Starts a script, in which `bus` is open and Ctrl-C has its usual handler."""
    preamble = (
        "import latchbus, signal\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "bus = latchbus.Bus.open('test')\n"
    )
    return lambda script: start(sys.executable, "-u", "-c", preamble + textwrap.dedent(script))


@pytest.fixture
def program():
    """Finds a program of the build, which ctest names in the environment."""

    def program(variable):
        if not os.environ.get(variable):
            pytest.skip(f"${variable} is not set")
        return os.environ[variable]

    return program
