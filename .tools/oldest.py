"""Fetching the oldest CUDA toolkit and Meson that logitkit supports into .deps/, once."""

import shutil
import sys
from pathlib import Path

import fetch
from process import exclusive, holds, run

PREFIX = fetch.DEPS / "oldest"
TOOLKIT = PREFIX / "cuda"
MESON = PREFIX / "venv" / "bin" / "meson"

MESON_PACKAGE = "meson==1.7.0"
CUDA_PACKAGES = [
    "cuda-cccl_linux-64==12.9.27",
    "cuda-crt-dev_linux-64==12.9.86",
    "cuda-crt-tools==12.9.86",
    "cuda-cudart-dev_linux-64==12.9.79",
    "cuda-cudart-static_linux-64==12.9.79",
    "cuda-nvcc-dev_linux-64==12.9.86",
    "cuda-nvcc-tools==12.9.86",
    "cuda-nvtx-dev==12.9.79",
    "cuda-nvvm-dev_linux-64==12.9.86",
    "cuda-nvvm-impl==12.9.86",
    "cuda-nvvm-tools==12.9.86",
    "libcurand-dev==10.3.10.19",
]


def link_as_nvidia_does() -> None:
    """Meson 1.7 looks for include and lib64 at the top of a toolkit, where conda-forge has neither."""
    target = Path("targets", "x86_64-linux")
    (TOOLKIT / "include").symlink_to(target / "include")
    (TOOLKIT / "lib64").symlink_to(target / "lib")


def fetch_toolchain() -> None:
    fetch.python_packages("build")
    wanted = " ".join([str(PREFIX), MESON_PACKAGE, *CUDA_PACKAGES])
    stamp = PREFIX / "packages.stamp"
    with exclusive(fetch.DEPS / "oldest.lock"):
        if holds(stamp, wanted):
            return
        print("Fetching the oldest supported CUDA toolkit and Meson", file=sys.stderr)
        shutil.rmtree(PREFIX, ignore_errors=True)
        run([sys.executable, "-m", "venv", PREFIX / "venv"], f"could not create {PREFIX / 'venv'}")
        pip = MESON.with_name("pip")
        run([pip, "install", "--quiet", MESON_PACKAGE], f"pip could not install {MESON_PACKAGE}")
        installer = Path(__file__).with_name("conda_install.py")
        run(
            [fetch.BIN / "python", installer, TOOLKIT, fetch.DEPS / "cache", *CUDA_PACKAGES],
            "could not install the oldest CUDA toolkit from conda-forge",
        )
        link_as_nvidia_does()
        stamp.write_text(wanted)
