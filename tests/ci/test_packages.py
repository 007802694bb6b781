"""./dev test leaves out what a system lacks and says so, and CI does not. apt here is a mock."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
# Functions, which take the place of the programs. A package is installed, at version 99, unless
# a file in offered/ or installed/ says otherwise. An empty file means that there is none.
MOCKS = r"""
version_in() { if [[ -e $1 ]]; then cat "$1"; else echo 99; fi; }
is_debian_family() { [[ ! -e not_debian ]]; }
is_present() { [[ -n $(version_in "installed/$1") ]]; }
need_promtool() { :; }
as_root() { if [[ $1 == env ]]; then "${@:3}"; else "$@"; fi; }
sudo() { false; }
npm() { :; }
cmake() { echo "cmake $*" >>calls; }
ctest() { echo "ctest $*" >>calls; echo "the result" >&2; [[ ! -e tests_fail ]]; }
dpkg-query() { printf '%s:amd64\t%s\n' "$2" "$(version_in "installed/$2")"; }
apt-cache() {
  local offered
  if [[ -e no_lists ]]; then return; fi
  offered=$(version_in "offered/${*: -1}")
  printf '%s:\n  Installed: (none)\n  Candidate: %s\n' "${*: -1}" "${offered:-(none)}"
}
apt-get() {
  if [[ $1 == indextargets ]]; then [[ -e no_lists ]] || echo "MetaKey: main"; return; fi
  echo "apt-get $*" >>calls
  if [[ $1 == update ]]; then rm -f no_lists; else [[ ! -e install_fails ]]; fi
}
"""


class System:
    def __init__(self, root):
        self.root = root
        for name in ["dev", ".ci/run", "scripts/packages.sh"]:
            (root / name).parent.mkdir(exist_ok=True)
            shutil.copy(CHECKOUT / name, root / name)
        foxglove = "tests/recording/foxglove"
        shutil.copytree(CHECKOUT / foxglove, root / foxglove)
        with open(root / "scripts/packages.sh", "a") as script:
            script.write(MOCKS)

    def has(self, package, installed="", offered=""):
        for folder, version in [("installed", installed), ("offered", offered)]:
            (self.root / folder).mkdir(exist_ok=True)
            (self.root / folder / package).write_text(version)

    def set(self, condition):
        (self.root / condition).touch()

    def run(self, *command):
        self.set("calls")
        # CI sets the variable for this test too.
        environment = {**os.environ, "LATCHBUS_LEAVE_NOTHING_OUT": ""}
        command = command or ("./dev", "test")
        return subprocess.run(
            command, cwd=self.root, env=environment, stderr=subprocess.PIPE, text=True
        )

    def calls(self, start):
        lines = (self.root / "calls").read_text().splitlines()
        return "\n".join(line for line in lines if line.startswith(start))


@pytest.fixture
def system(tmp_path):
    return System(tmp_path)


def test_what_apt_offers_is_installed_and_nothing_is_left_out(system):
    system.has("libprotobuf-dev", offered="3.21.12-3")
    system.has("clang-19", offered="1:19.1.7-3")
    result = system.run()
    assert result.returncode == 0 and "Left out" not in result.stderr
    assert system.calls("apt-get install").split().count("libprotobuf-dev") == 1
    assert "clang-19" in system.calls("apt-get install")
    assert system.calls("apt-get update") == "apt-get update -qq"
    assert "-DCMAKE_DISABLE" not in system.calls("cmake")


@pytest.mark.parametrize(
    "package, versions, switch",
    [
        ("clang-19", {}, "-DCMAKE_DISABLE_FIND_PACKAGE_Eigen3=ON"),
        ("iceoryx", {}, "-DCMAKE_DISABLE_FIND_PACKAGE_iceoryx_posh=ON"),
        ("pybind11-dev", {"offered": "2.4.3-2"}, "-DLATCHBUS_BUILD_PYTHON=OFF"),
        ("libprotobuf-dev", {"offered": "3.6.1.3-2"}, "-DLATCHBUS_BUILD_TOOLS=OFF"),
        ("libprotobuf-dev", {"installed": "3.12.4-1ubuntu7"}, "-DLATCHBUS_BUILD_TOOLS=OFF"),
        ("libflatbuffers-dev", {"offered": "9:1.12.1"}, "-DLATCHBUS_BUILD_TOOLS=OFF"),
    ],
)
def test_a_part_with_an_absent_or_old_package_is_left_out_and_named_last(
    system, package, versions, switch
):
    system.has(package, **versions)
    result = system.run()
    assert result.returncode == 0
    assert switch in system.calls("cmake --preset").split()
    assert system.calls("apt-get") == ""
    *_, verdict, last = result.stderr.splitlines()
    assert verdict == "the result"
    assert last.startswith("==> Left out: ") and f"This system lacks: {package}" in last


def test_the_other_packages_of_a_part_that_is_left_out_are_not_installed(system):
    system.has("libiceoryx-posh-dev")
    system.has("iceoryx", offered="2.0.2")
    assert system.run().returncode == 0
    assert system.calls("apt-get") == ""


def test_a_system_with_no_lists_is_updated_before_it_is_judged(system):
    system.set("no_lists")
    system.has("spin", offered="6.5.2")
    assert "Left out" not in system.run().stderr
    assert "spin" in system.calls("apt-get install")


def test_a_system_without_apt_leaves_out_what_is_not_there(system):
    system.set("not_debian")
    system.has("spin", offered="6.5.2")
    result = system.run()
    assert result.returncode == 0 and result.stderr.endswith("This system lacks: spin\n")


@pytest.mark.parametrize("condition", ["tests_fail", "install_fails"])
def test_a_failure_is_not_taken_for_an_omission(system, condition):
    system.set(condition)
    system.has("clang-19")
    system.has("spin", offered="6.5.2")
    assert system.run().returncode != 0


def test_ci_fails_before_it_builds_if_anything_would_be_left_out(system):
    system.has("clang-19")
    result = system.run(".ci/run")
    assert result.returncode != 0 and "this system lacks: clang-19" in result.stderr
    assert system.calls("cmake") == ""
