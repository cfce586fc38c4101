"""Install a finished build, and use logitkit from outside the checkout by each route in test/consumers."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import fetch
import oldest
from build import UNOPTIMISED_KERNELS_FLAG, tools_path
from process import ROOT, DevError, find_nvcc


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to pytest.")
    parser.add_argument("build_dir", type=Path, help="where ./dev test has built everything")
    parser.add_argument(
        "--require-gpu", action="store_true", help="fail the tests that would skip for no GPU"
    )
    parser.add_argument("--unoptimised-kernels", action="store_true", help="optimise only the wrap's kernels")
    options, passed_on = parser.parse_known_args()
    if not (options.build_dir / "liblogitkit.a").is_file():
        raise DevError(f"{options.build_dir} has no library. Run: ./dev --build-dir {options.build_dir} test")
    fetch.python_packages("test")
    oldest.fetch_toolchain()
    environment = os.environ | {
        "LOGITKIT_BUILD": str(options.build_dir.resolve()),
        "PATH": tools_path(find_nvcc()),
        "PYTHONPATH": str(ROOT / ".tools"),
    }
    if options.require_gpu:
        environment["LOGITKIT_REQUIRE_GPU"] = "1"
    if options.unoptimised_kernels:
        environment["NVCC_APPEND_FLAGS"] = UNOPTIMISED_KERNELS_FLAG
    pytest = [str(fetch.BIN / "python"), "-m", "pytest", "--quiet", "-p", "no:cacheprovider"]
    command = [*pytest, str(ROOT / "test" / "consumers"), *passed_on]
    return subprocess.run(command, env=environment, check=False).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except DevError as error:
        sys.exit(f"check_package: {error}")
