"""Running the scripts of test/peers, with what they need."""

import os

import fetch
from build import Build, tools_path
from process import ROOT, find_nvcc, run

SCRIPTS = ROOT / "test" / "peers"
PACKAGE = ROOT / "examples" / "pytorch"
DOCS = ROOT / "docs"


def measure(build: Build, *, sweep: bool) -> None:
    build.executable("c-library")
    fetch.python_packages("pytorch")
    extension = ["setup.py", "--quiet", "build_ext", "--inplace"]
    run(["env", "-C", PACKAGE, fetch.BIN / "python", *extension], "could not build the PyTorch extension")
    if not sweep:
        fetch.python_packages("flashinfer")
    environment = os.environ | {
        "LOGITKIT_C_LIBRARY": str(build.directory / "detail" / "c" / "liblogitkit-c.so"),
        "PYTHONPATH": os.pathsep.join([str(PACKAGE), str(ROOT / "test" / "pytorch")]),
        # FlashInfer compiles its kernels with ninja and nvcc when it first needs them.
        "PATH": tools_path(find_nvcc()),
    }
    script = SCRIPTS / ("sweep.py" if sweep else "compare.py")
    run([fetch.BIN / "python", script, DOCS], "the measurement failed", environment)


def report() -> None:
    fetch.python_packages("chart")
    run([fetch.BIN / "python", SCRIPTS / "report.py", DOCS], "the report failed")
