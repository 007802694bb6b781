"""The package as `cmake --install` leaves it. tests/package has the wheel."""

import os
import subprocess
import sys

import pytest

import latchbus

VERSIONED = "lib/python{}.{}".format(*sys.version_info)
PROBE = """
import latchbus
bus = latchbus.Bus.open("installed")
bus.put("k", "works")
print(bus["k"].text(), latchbus.__version__, latchbus.__path__[0])
"""


def run(*command, **environment):
    environment = {**os.environ, "PYTHONPATH": "", **environment}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_installed(site):
    """With -S, nothing but the standard library and `site` can be imported."""
    package = site / "latchbus"
    output = run(sys.executable, "-S", "-c", PROBE, PYTHONPATH=site)
    assert output == f"works {latchbus.__version__} {package}\n"
    assert (package / "py.typed").is_file() and (package / "_native.pyi").is_file()


def install(program, prefix, **environment):
    build = program("LATCHBUS_BUILD")
    run(program("CMAKE"), "--install", build, "--prefix", prefix, **environment)


def test_cmake_installs_it_under_site_packages(directory, tmp_path, program):
    install(program, tmp_path / "installed")
    (tmp_path / "installed").rename(tmp_path / "moved")
    check_installed(tmp_path / "moved" / VERSIONED / "site-packages")


def test_debians_python_finds_it_under_usr_local(directory, tmp_path, program):
    searched = f"usr/local/{VERSIONED}/dist-packages"
    if f"/{searched}" not in sys.path:
        pytest.skip("this is not Debian's Python")
    install(program, "/usr/local", DESTDIR=tmp_path)
    check_installed(tmp_path / searched)
