"""Formatting, lint and type checks."""

import subprocess
import sysconfig
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fetch
from process import ROOT, Command, DevError, find_nvcc

SOURCE_FOLDERS = [".tools", "detail", "examples", "include", "test"]
TRANSLATION_UNITS = {".c", ".cpp", ".cu"}
CXX_SUFFIXES = TRANSLATION_UNITS | {".h", ".hpp", ".cuh"}

UNTYPED_TESTS = {ROOT / "test" / name for name in ("c", "cli", "pytorch")}
# pip leaves a copy of the module here.
PIP_BUILD_FOLDER = ROOT / "examples" / "pytorch" / "build"


def resolved_or_all(files: list[Path]) -> list[Path]:
    for file in files:
        if not file.is_file():
            raise DevError(f"{file} is not a file")
    everything = [ROOT / "dev", *(path for name in SOURCE_FOLDERS for path in (ROOT / name).rglob("*"))]
    everything = [path for path in everything if not path.is_relative_to(PIP_BUILD_FOLDER)]
    return sorted(file.resolve() for file in files or everything)


def cxx_files(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if file.suffix in CXX_SUFFIXES]


def python_files(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if file.suffix in {".py", ".pyi"} or file == ROOT / "dev"]


def is_typed(file: Path) -> bool:
    return file.parent not in UNTYPED_TESTS or file.name == "real_logits.py"


def over(files: list[Path], tool: str, *arguments: str) -> list[Command]:
    """The command for these files, if there are any: given none, a tool would choose its own."""
    return [[fetch.BIN / tool, *arguments, *files]] if files else []


def tidy_command(file: Path) -> Command:
    # Meson's compile database holds nvcc's flags, which clang does not take.
    toolkit = find_nvcc().parent.parent
    flags = ["-std=c99" if file.suffix in {".c", ".h"} else "-std=c++20", "-Wno-pragma-once-outside-header"]
    flags += [f"-I{ROOT / folder}" for folder in ("include", "detail", "examples", "test")]
    system_folders = [toolkit / "include", toolkit / "include" / "cccl", fetch.PREFIX / "include"]
    system_folders.append(Path(sysconfig.get_path("include")))
    flags += [f"-isystem{folder}" for folder in system_folders]
    if file.suffix in {".cu", ".cuh"}:
        flags += ["-xcuda", "--cuda-host-only", f"--cuda-path={toolkit}", "--cuda-gpu-arch=sm_90"]
        flags += ["-Wno-unknown-cuda-version"]
    if file.is_relative_to(ROOT / "test"):
        # Every assertion multiplies the paths, so most test cases use up whatever budget the analyser has.
        flags += ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=25000"]
    return [fetch.BIN / "clang-tidy", "--quiet", file, "--", *flags]


def passes(command: Command) -> bool:
    """Run a tool, and show its output only if it fails."""
    outcome = subprocess.run(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if outcome.returncode != 0:
        print(outcome.stdout, end="", flush=True)
    return outcome.returncode == 0


def format_in_place(named: list[Path]) -> bool:
    files = resolved_or_all(named)
    fetch.python_packages("lint")
    commands = [
        *over(cxx_files(files), "clang-format", "-i"),
        *over(python_files(files), "ruff", "check", "--select=I", "--fix"),
        *over(python_files(files), "ruff", "format"),
    ]
    failures = sum(not passes(command) for command in commands)
    return failures == 0


def check(named: list[Path], jobs: int) -> bool:
    files = resolved_or_all(named)
    fetch.build_tools()
    fetch.python_packages("test")
    fetch.python_packages("lint")
    cxx, python = cxx_files(files), python_files(files)
    typed = [file for file in python if is_typed(file)]
    if any(file.is_relative_to(ROOT / folder) for file in typed for folder in ("examples", "test")):
        fetch.python_packages("pytorch")
    # A full run reaches the headers through the files that include them and instantiate their templates.
    tidied = [file for file in cxx if named or file.suffix in TRANSLATION_UNITS]
    commands = [
        *over(cxx, "clang-format", "--dry-run", "--Werror"),
        *over(python, "ruff", "format", "--check"),
        *over(python, "ruff", "check"),
        *over(typed, "mypy"),
        *map(tidy_command, tidied),
    ]
    with ThreadPoolExecutor(jobs) as pool:
        failures = list(pool.map(passes, commands)).count(False)
    print(f"{len(cxx) + len(python)} files, {len(commands)} checks, {failures} failed")
    return failures == 0
