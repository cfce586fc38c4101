"""Fetching tools and libraries into .deps/, once."""

import importlib.util
import shutil
import sys
from pathlib import Path

from process import ROOT, DevError, exclusive, holds, run

# Resolved, so that worktrees which link to one folder do not each install it again.
DEPS = (ROOT / ".deps").resolve()
VENV = DEPS / "venv"
BIN = VENV / "bin"
PREFIX = DEPS / "prefix"

PYTHON_PACKAGES = {
    "build": ["meson==1.13.1", "ninja==1.13.2", "py-rattler==0.30.0"],
    "test": ["numpy>=1.26", "pytest>=8"],
    "pytorch": ["torch==2.11.0", "transformers==5.17.0", "xgrammar==0.2.9", "setuptools>=70.1"],
    "chart": ["matplotlib>=3.8"],
    "flashinfer": ["flashinfer-python==0.7.8.post1"],
    "lint": ["clang-format==22.1.8", "clang-tidy==22.1.8", "mypy==2.5.0", "ruff==0.17.8"],
}

# Later conda-forge builds of Catch2 crash at start or need conda's own libstdc++.
CONDA_PACKAGES = ["catch2==3.6.0", "cli11==2.7.2", "nlohmann_json==3.12.0", "pkgconf==2.5.1"]


def create_venv() -> None:
    # A virtual environment does not survive a move of the checkout.
    stamp = VENV / "location.stamp"
    if holds(stamp, str(VENV)) and (BIN / "python").exists():
        return
    if importlib.util.find_spec("ensurepip") is None:
        raise DevError("this Python cannot create virtual environments. Run: apt install python3-venv")
    run([sys.executable, "-m", "venv", "--clear", VENV], f"could not create {VENV}")
    stamp.write_text(str(VENV))


def python_packages(group: str) -> None:
    packages = PYTHON_PACKAGES[group]
    wanted = " ".join(packages)
    stamp = VENV / f"{group}.stamp"
    with exclusive(DEPS / "lock"):
        create_venv()
        if holds(stamp, wanted):
            return
        print(f"Fetching {wanted}", file=sys.stderr)
        run([BIN / "python", "-m", "pip", "install", "--quiet", *packages], f"pip could not install {wanted}")
        stamp.write_text(wanted)


def build_tools() -> None:
    """Meson and Ninja into BIN; pkgconf and the C++ libraries into PREFIX."""
    python_packages("build")
    wanted = " ".join(CONDA_PACKAGES)
    stamp = PREFIX / "packages.stamp"
    with exclusive(DEPS / "lock"):
        if holds(stamp, f"{PREFIX} {wanted}"):
            return
        print(f"Fetching {wanted}", file=sys.stderr)
        shutil.rmtree(PREFIX, ignore_errors=True)
        installer = Path(__file__).with_name("conda_install.py")
        run(
            [BIN / "python", installer, PREFIX, DEPS / "cache", *CONDA_PACKAGES],
            f"could not install {wanted} from conda-forge. docs/command-line.md shows how to use your own.",
        )
        stamp.write_text(f"{PREFIX} {wanted}")
