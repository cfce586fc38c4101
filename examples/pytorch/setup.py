"""Builds the extension, and packages the C library: the one that LOGITKIT_C_LIBRARY names, or a new build."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup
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


NATIVE = Extension(
    "logitkit_torch._native",
    sources=["native/module.cpp"],
    depends=[*map(str, Path("native").glob("*.hpp")), str(ROOT / "include" / "logitkit" / "logitkit.h")],
    include_dirs=[str(ROOT / "include")],
    libraries=["dl"],
    extra_compile_args=["-std=c++20", "-O3", "-g0", "-fno-plt", "-fvisibility=hidden", "-Wall", "-Wextra"],
    py_limited_api=True,
)

setup(
    cmdclass={"build_py": BuildWithLibrary},
    ext_modules=[NATIVE],
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
