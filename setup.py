"""Has CMake build the native module for pip. All else is in pyproject.toml."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent


def release() -> str:
    return str(re.findall(r"^  VERSION (\S+)$", (ROOT / "CMakeLists.txt").read_text(), re.M)[0])


class BuildWithCMake(build_ext):  # type: ignore[misc]
    def build_extension(self, extension: Extension) -> None:
        if shutil.which("cmake") is None:
            sys.exit("Building latchbus needs CMake 3.22: see docs/python.md")
        build = Path(self.build_temp).resolve()
        configure = [
            f"-DPython_EXECUTABLE={sys.executable}",
            "-DLATCHBUS_BUILD_PYTHON=REQUIRED",
            "-DBUILD_TESTING=OFF",
            "-DLATCHBUS_BUILD_EXAMPLES=OFF",
            "-DLATCHBUS_BUILD_TOOLS=OFF",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
        subprocess.run(["cmake", "-S", ROOT, "-B", build, *configure], check=True)
        subprocess.run(["cmake", "--build", build, "--parallel", jobs], check=True)

        target = Path(self.get_ext_fullpath(extension.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build / "python" / "latchbus" / target.name, target)


setup(
    version=release(),
    ext_modules=[Extension("latchbus._native", sources=[])],
    cmdclass={"build_ext": BuildWithCMake},
)
