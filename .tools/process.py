"""Running the tools that ./dev drives."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

Command = Sequence[str | Path]


class DevError(Exception):
    """A failure whose message is all that the user needs."""


def run(command: Command, failure: str, environment: dict[str, str] | None = None) -> None:
    """Run a preparatory step. Its output goes to stderr, since stdout belongs to the user's program."""
    step = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, env=environment, check=False)
    if step.returncode != 0:
        raise DevError(failure)


def output_of(command: Command) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@contextmanager
def exclusive(lock: Path) -> Iterator[None]:
    """Wait for any other ./dev that holds this lock."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def holds(stamp: Path, text: str) -> bool:
    return stamp.is_file() and stamp.read_text() == text


def find_nvcc() -> Path:
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    nvcc = shutil.which("nvcc") or shutil.which("nvcc", path=f"{toolkit}/bin")
    if nvcc is None:
        raise DevError(
            f"nvcc is neither on PATH nor in {toolkit}/bin. Install the CUDA toolkit (12.9 or later), "
            "or set CUDA_HOME to where it is. No GPU is needed."
        )
    return Path(nvcc).resolve()
