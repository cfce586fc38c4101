"""Puts the C library in the package: the one that LOGITKIT_C_LIBRARY names, or else a new build of it."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = "liblogitkit-c.so"


def compile_library(directory: Path) -> Path:
    if not (ROOT / "meson.build").exists():
        sys.exit("Install from a checkout of logitkit, or set LOGITKIT_C_LIBRARY to a built liblogitkit-c.so")
    sys.path.insert(0, str(ROOT / ".tools"))
    from build import FALLBACK_TARGETS, local_gpu_targets
    from process import find_nvcc

    nvcc = find_nvcc()
    options = ["-Dauto_features=disabled"]
    # With no GPU in sight, as in a container build, the wheel must serve any.
    if (targets := local_gpu_targets(nvcc)) != FALLBACK_TARGETS:
        options.append(f"-Dgpu_targets={targets}")
    options += shlex.split(os.environ.get("LOGITKIT_MESON_ARGS", ""))
    environment = os.environ | {"PATH": os.environ["PATH"] + os.pathsep + str(nvcc.parent)}
    subprocess.run(["meson", "setup", *options, str(directory), str(ROOT)], env=environment, check=True)
    subprocess.run(["meson", "compile", "-C", str(directory), "logitkit-c"], env=environment, check=True)
    return directory / "detail" / "c" / LIBRARY


class BuildWithLibrary(build_py):
    def run(self) -> None:
        super().run()
        home = Path(__file__).parent if self.editable_mode else Path(self.build_lib)
        with tempfile.TemporaryDirectory() as directory:
            library = os.environ.get("LOGITKIT_C_LIBRARY") or compile_library(Path(directory))
            shutil.copy(library, home / "logitkit_torch" / LIBRARY)


class ForThisPlatform(Distribution):
    def has_ext_modules(self) -> bool:
        return True


setup(cmdclass={"build_py": BuildWithLibrary}, distclass=ForThisPlatform)
