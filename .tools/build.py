"""Configuring and building with Meson."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import fetch
from process import ROOT, Command, DevError, exclusive, find_nvcc, holds, output_of, run

OLDEST_ARCHITECTURE = 80
# Used where no GPU is seen, or one that is newer than nvcc: the PTX covers every later architecture.
FALLBACK_TARGETS = "sm_90,compute_90"
UNOPTIMISED_KERNELS_FLAG = "--Ofast-compile=max"


def local_gpu_targets(nvcc: Path) -> str:
    try:
        capabilities = output_of(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"])
    except (OSError, subprocess.CalledProcessError):
        return FALLBACK_TARGETS
    numbers = {int(word) for word in capabilities.replace(".", "").split() if word.isdigit()}
    targets = [f"sm_{number}" for number in sorted(numbers) if number >= OLDEST_ARCHITECTURE]
    known = output_of([nvcc, "--list-gpu-code"]).split()
    return ",".join(target if target in known else FALLBACK_TARGETS for target in targets) or FALLBACK_TARGETS


def tools_path(nvcc: Path) -> str:
    return os.pathsep.join([str(fetch.BIN), os.environ.get("PATH", os.defpath), str(nvcc.parent)])


@dataclass(frozen=True)
class Build:
    directory: Path
    gpu_targets: str
    werror: bool
    unoptimised_kernels: bool
    jobs: int

    def executable(self, path: str) -> Path:
        """Build one executable, named by its path in the build directory."""
        self._make([path], reconfigure=False)
        return self.directory / path

    def everything(self) -> None:
        # Only configuring finds new public headers, and pytest once it is installed.
        self._make(["all", "meson-test-prereq"], reconfigure=True)

    def _make(self, targets: list[str], *, reconfigure: bool) -> None:
        nvcc = find_nvcc()
        fetch.build_tools()
        environment = os.environ | {
            "PATH": tools_path(nvcc),
            "PKG_CONFIG": str(fetch.PREFIX / "bin" / "pkgconf"),
            # This pkgconf takes its own prefix for the system's, and would drop the flags that name it.
            "PKG_CONFIG_ALLOW_SYSTEM_CFLAGS": "1",
            "PKG_CONFIG_ALLOW_SYSTEM_LIBS": "1",
        }
        with exclusive(fetch.DEPS / f"{self.directory.name}.lock"):
            self._configure(nvcc, environment, again=reconfigure)
            ninja: Command = [fetch.BIN / "ninja", "-C", self.directory, f"-j{self.jobs}", *targets]
            dry_run = subprocess.run([*ninja, "-n"], capture_output=True, env=environment, check=False)
            if b"no work to do" not in dry_run.stdout:
                run(ninja, "the build failed", environment)

    def _configure(self, nvcc: Path, environment: dict[str, str], *, again: bool) -> None:
        options = self._meson_options(nvcc)
        settings = "\n".join([str(nvcc), *options])
        stamp = self.directory / "dev.stamp"
        if holds(stamp, settings):
            if not again and (self.directory / "build.ninja").exists():
                return
        elif stamp.exists():
            # Meson remembers options that are no longer given, and any change here rebuilds everything.
            shutil.rmtree(self.directory)
        elif self.directory.exists() and any(self.directory.iterdir()):
            raise DevError(f"{self.directory} was not made by ./dev. Choose another with --build-dir.")
        self.directory.mkdir(parents=True, exist_ok=True)
        stamp.write_text(settings)
        setup: Command = [fetch.BIN / "meson", "setup", "--reconfigure", *options, self.directory, ROOT]
        run(setup, "Meson could not configure the build", environment)

    def _meson_options(self, nvcc: Path) -> list[str]:
        search_path = [str(fetch.PREFIX / folder / "pkgconfig") for folder in ("lib", "share")]
        options = [
            "-Dauto_features=enabled",
            f"-Dpkg_config_path={search_path}",
            f"-Dwerror={str(self.werror).lower()}",
        ]
        if self.unoptimised_kernels:
            options.append(f"-Dcuda_args={UNOPTIMISED_KERNELS_FLAG}")
        if self.gpu_targets == "all":
            # The tests' own kernels take as long as the library's, and only ever run here.
            return [*options, f"-Dtest_gpu_targets={local_gpu_targets(nvcc)}"]
        targets = local_gpu_targets(nvcc) if self.gpu_targets == "local" else self.gpu_targets
        return [*options, f"-Dgpu_targets={targets}"]
