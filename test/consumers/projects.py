"""Building and running the projects in this folder, in copies outside the checkout."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from build import local_gpu_targets
from process import ROOT, Command, find_nvcc
from suite import SKIP_EXIT_CODE

# The projects are written for sm_90, and have to run on this machine's GPU.
GPU_TARGET = local_gpu_targets(find_nvcc()).split(",")[0]

Variables = dict[str, str]


def attempt(command: Command, folder: Path, variables: Variables) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=folder,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


def succeed(command: Command, folder: Path, variables: Variables | None = None) -> str:
    outcome = attempt(command, folder, variables or {})
    assert outcome.returncode == 0, outcome.stdout
    return outcome.stdout


def files_in(folder: Path) -> set[Path]:
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def commit_working_tree(repository: Path) -> None:
    """Wraps and archives take what is committed, so this lets them see changes that are not yet."""
    listing = succeed(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name, follow_symlinks=False)
    git = ["git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgSign=false"]
    for step in (["init"], ["add", "--all"], ["commit", "--message=The working tree"]):
        succeed([*git, *step], repository)


@dataclass(frozen=True)
class Package:
    """An installation that has been moved from the prefix that it was configured for."""

    prefix: Path

    @classmethod
    def install(cls, meson: str | Path, build: Path, folder: Path) -> "Package":
        staging = folder / "staging"
        succeed([meson, "install", "--no-rebuild", "--skip-subprojects", "--destdir", staging], build)
        return cls((staging / "usr" / "local").rename(folder / "prefix"))

    @property
    def variables(self) -> Variables:
        (pc_file,) = self.prefix.rglob("logitkit.pc")
        return {"PREFIX": str(self.prefix), "PKG_CONFIG_PATH": str(pc_file.parent)}


@dataclass(frozen=True)
class Project:
    folder: Path

    @classmethod
    def copy(cls, name: str, parent: Path) -> "Project":
        project = cls(shutil.copytree(Path(__file__).with_name(name), parent / name))
        project.replace("sm_90", GPU_TARGET)
        return project

    def replace(self, old: str, new: str) -> None:
        for file in (self.folder / name for name in files_in(self.folder)):
            file.write_text(file.read_text().replace(old, new))

    def build(self, variables: Variables | None = None) -> "Project":
        succeed(["sh", "-e", "build.sh"], self.folder, variables)
        return self

    def program(self, name: str) -> Path:
        (path,) = [*self.folder.glob(name), *self.folder.glob(f"build/{name}")]
        return path

    def output_of(self, name: str) -> str:
        return succeed([self.program(name)], self.folder).strip()

    def check_the_tokens(self) -> None:
        outcome = attempt([self.program("app")], self.folder, {})
        if outcome.returncode == SKIP_EXIT_CODE:
            pytest.skip("needs a GPU")
        assert (outcome.returncode, outcome.stdout) == (0, "the tokens are right\n")
