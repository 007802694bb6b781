"""The package as users get it: from `cmake --install`, and from pip."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import latchbus

ROOT = Path(__file__).parents[2]
VERSIONED = "lib/python{}.{}".format(*sys.version_info)
PROBE = """
import latchbus
bus = latchbus.Bus.open("installed")
bus.put("k", "works")
print(bus["k"].text(), latchbus.__version__, latchbus.__path__[0])
"""


def run(*command, cwd=None, **environment):
    environment = {**os.environ, "PYTHONPATH": "", **environment}
    done = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True)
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


@pytest.mark.skipif(not os.environ.get("LATCHBUS_TORTURE"), reason="it builds the library again")
def test_pip_builds_a_wheel_from_a_source_distribution(directory, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns("build", "build-*", ".git"))
    run(sys.executable, "-c", "import setuptools.build_meta as m; m.build_sdist('..')", cwd=source)
    pip = sys.executable, "-m", "pip", "--no-cache-dir", "--disable-pip-version-check"
    run(*pip, "wheel", "--no-build-isolation", "-w", tmp_path, *tmp_path.glob("*.tar.gz"))
    run(*pip, "install", "--no-index", "--target", tmp_path / "site", *tmp_path.glob("*.whl"))
    check_installed(tmp_path / "site")
