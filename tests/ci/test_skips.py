"""CI's check finds each way of leaving a test out, in a small project that real tools run."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / ".ci/check_skips.py"
FILES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.22)
        project(small CXX)
        set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
        enable_testing()
        add_subdirectory(tests/built)
        """,
    "tests/built/CMakeLists.txt": f"""
        find_package(GTest REQUIRED)
        include(GoogleTest)
        add_executable(cases cases_test.cpp)
        target_link_libraries(cases GTest::gtest_main)
        gtest_discover_tests(cases)
        set(pytest {sys.executable} -m pytest -q ${{CMAKE_CURRENT_SOURCE_DIR}}/test_cases.py)
        add_test(NAME Python.Skips COMMAND ${{pytest}} -rs)
        add_test(NAME Python.Silent COMMAND ${{pytest}})
        add_test(NAME Shell.Skips COMMAND sh -c "echo Skipped: no spin && exit 77")
        add_test(NAME Shell.Silent COMMAND sh -c "exit 77")
        set_tests_properties(Shell.Skips Shell.Silent PROPERTIES SKIP_RETURN_CODE 77)
        """,
    "tests/built/cases_test.cpp": """
        #include <gtest/gtest.h>
        TEST(Fine, Passes) {}
        TEST(Fine, LacksInstructions) { GTEST_SKIP() << "this processor lacks neon"; }
        TEST(Cpp, Skips) { GTEST_SKIP() << "ptrace is refused here"; }
        TEST(Cpp, SkipsInTheWrongBuild) { GTEST_SKIP() << "sanitizers are slow"; }
        TEST(Cpp, DISABLED_Off) {}
        """,
    "tests/built/test_cases.py": "import pytest\n"
    "def test_passes(): pass\n"
    "def test_skips(): pytest.skip('no NumPy')\n",
    "tests/built/test_forgotten.py": "",
    "tests/unbuilt/CMakeLists.txt": "",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project").resolve()
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    subprocess.run(["cmake", "-B", "release"], cwd=root, check=True)
    subprocess.run(["cmake", "--build", "release"], cwd=root, check=True)
    return root


def faults(project, selected, *tests):
    """Runs the selected tests, which ctest finds no fault with, and then the check."""
    ctest = ["ctest", "--output-junit", "junit.xml", "-R", selected]
    subprocess.run(ctest, cwd=project / "release", check=True)
    check = [sys.executable, CHECK, "release", *tests]
    result = subprocess.run(check, cwd=project, stdout=subprocess.PIPE, text=True)
    assert result.returncode == (1 if result.stdout else 0)
    return [line.removeprefix("release: ") for line in result.stdout.splitlines()[:-1]]


def test_a_listed_skip_passes(project):
    assert faults(project, "Fine") == []


def test_every_other_skip_fails(project):
    assert sorted(faults(project, ".")) == [
        "Cpp.Off was skipped: no reason given",
        "Cpp.Skips was skipped: ptrace is refused here",
        "Cpp.SkipsInTheWrongBuild was skipped: sanitizers are slow",
        "Python.Silent was skipped: no reason given",
        "Python.Skips was skipped: no NumPy",
        "Shell.Silent was skipped: no reason given",
        "Shell.Skips was skipped: no spin",
    ]


def test_a_folder_or_file_that_cmake_leaves_out_fails(project):
    assert faults(project, "Fine", "tests") == [
        f"{project}/tests/built/test_forgotten.py is not part of the build",
        f"{project}/tests/unbuilt is not part of the build",
    ]
