"""Compiles and runs the code in the manual, against an installed copy. manual.py says how."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest
from manual import BLOCKS, HERE, MARKER, ROOT, Context

CONTEXTS = [Context(f"{kind}.in") for kind in ("cpp", "c", "python", "sh", "tutorial")]
CPP, C, PYTHON, SHELL, TUTORIAL = CONTEXTS


def run(command, directory, environment):
    """Whatever it leaves running is ended too."""
    log = directory / "log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            cwd=directory,
            env=environment | dict.fromkeys(["LATCHBUS_DIR", "XDG_STATE_HOME"], str(directory)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(120)
        if process.returncode != 0:
            pytest.fail(f"status {process.returncode}:\n{log.read_text()}", pytrace=False)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    build = os.environ["LATCHBUS_BUILD"]
    run([os.environ["CMAKE"], "--install", build, "--prefix", prefix], prefix, os.environ)
    [pkg_config_file] = prefix.rglob("latchbus.pc")
    return {
        **os.environ,
        "CHECKOUT": str(ROOT),
        "CMAKE_PREFIX_PATH": str(prefix),
        "LATCHBUS_BUS": "default",
        "LD_LIBRARY_PATH": str(pkg_config_file.parents[1]),
        "PATH": f"{prefix}/bin:{os.environ['PATH']}:/usr/sbin",
        "PKG_CONFIG_PATH": str(pkg_config_file.parent),
        "PYTHON": sys.executable,
        "PYTHONPATH": f"{build}/python",
    }


def compile_cases(context, compiler, source, environment):
    """One program, which runs the case whose number it is given."""
    lines = [context.preamble()]
    for number, name in enumerate(context.names):
        lines += [f"static void case_{number}(void) {{", context.case(name), "}"]
    table = ", ".join(f"case_{number}" for number in range(len(context.names)))
    lines.append(f"static void (*const cases[])(void) = {{{table}}};")
    lines.append("int main(int argc, char** argv) { cases[atoi(argv[argc - 1])](); }\n")
    source.write_text("\n".join(lines))
    warnings = "-Wall -Wextra -Wpedantic -Werror -Wno-unused-variable -Wno-unused-but-set-variable"
    command = f"{compiler} {warnings} {source} $(pkg-config --cflags --libs latchbus)"
    run(["sh", "-c", command], source.parent, environment)
    return source.parent / "a.out"


@pytest.fixture(scope="module")
def cpp_program(tmp_path_factory, environment):
    source = tmp_path_factory.mktemp("cpp") / "cases.cpp"
    return compile_cases(CPP, "$CXX -std=c++20", source, environment)


@pytest.fixture(scope="module")
def c_program(tmp_path_factory, environment):
    return compile_cases(C, "$CC -std=c11", tmp_path_factory.mktemp("c") / "cases.c", environment)


def test_each_block_is_run_or_has_a_reason_not_to_be():
    lines = (HERE / "not_run.txt").read_text().splitlines()
    reasons = dict(line.split(": ", 1) for line in lines if line and not line.startswith("#"))
    used = {each for context in CONTEXTS for each in MARKER.findall(context.text)}
    whole = {name for name, part in used if not part or {(name, "head"), (name, "tail")} <= used}
    faults = {
        "needs a case in contexts/, or a line in not_run.txt": BLOCKS.keys() - whole - set(reasons),
        "is no longer in the manual": (whole | set(reasons)) - BLOCKS.keys(),
        "is run, so it needs no reason": whole & set(reasons),
    }
    if lines := [f"'{name}' {fault}" for fault, names in faults.items() for name in sorted(names)]:
        pytest.fail("\n".join(lines), pytrace=False)


@pytest.mark.parametrize("name", CPP.names)
def test_cpp(name, cpp_program, tmp_path, environment):
    run([cpp_program, str(CPP.names.index(name))], tmp_path, environment)


@pytest.mark.parametrize("name", C.names)
def test_c(name, c_program, tmp_path, environment):
    run([c_program, str(C.names.index(name))], tmp_path, environment)


@pytest.mark.parametrize("name", PYTHON.names)
def test_python(name, tmp_path, environment):
    (tmp_path / "case.py").write_text(PYTHON.preamble() + PYTHON.case(name))
    run([sys.executable, "-W", "error", "case.py"], tmp_path, environment)


@pytest.mark.parametrize("name", SHELL.names)
def test_shell(name, tmp_path, environment):
    (tmp_path / "case.sh").write_text(SHELL.preamble() + SHELL.case(name))
    run(["bash", "-euxo", "pipefail", "case.sh"], tmp_path, environment)


def test_tutorial(tmp_path, environment):
    (tmp_path / "case.sh").write_text(TUTORIAL.preamble() + TUTORIAL.case("robot"))
    run(["bash", "-euxo", "pipefail", "case.sh"], tmp_path, environment)
