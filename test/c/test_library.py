"""The built library as a C programmer meets it. Meson sets the variables that name the files."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HEADER = ROOT / "include" / "logitkit" / "logitkit.h"
C99 = ["cc", "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT / 'include'}"]


def output_of(*command):
    outcome = subprocess.run(command, capture_output=True, text=True, check=False)
    assert outcome.returncode == 0, outcome.stderr
    return outcome.stdout


def test_exports_the_functions_of_the_header_and_nothing_else():
    symbols = output_of(
        "nm", "--dynamic", "--defined-only", "--just-symbols", os.environ["LOGITKIT_C_LIBRARY"]
    )
    declared = set(re.findall(r"^\w+ (logitkit_\w+)\(", HEADER.read_text(), re.MULTILINE))
    assert "logitkit_sample" in declared
    assert set(symbols.split()) - {"LOGITKIT_0"} == {f"{name}@@LOGITKIT_0" for name in declared}


def test_has_a_versioned_soname_and_needs_no_cuda_library():
    dynamic = output_of("readelf", "--dynamic", os.environ["LOGITKIT_C_LIBRARY"])
    assert "[liblogitkit-c.so.0]" in dynamic
    assert "libcuda" not in dynamic


def test_the_manuals_snippets_run_as_c99_without_cuda_headers(tmp_path):
    snippets = re.findall(r"```c\n(.*?)```", (ROOT / "docs" / "c.md").read_text(), re.DOTALL)
    source = Path(__file__).with_name("snippets.c.in").read_text().replace("@SNIPPETS@", "\n".join(snippets))
    (tmp_path / "snippets.c").write_text(source)
    library = Path(os.environ["LOGITKIT_C_ON_REFERENCE"]).resolve()
    output_of(
        *C99, tmp_path / "snippets.c", library, f"-Wl,-rpath,{library.parent}", "-o", tmp_path / "snippets"
    )
    assert output_of(tmp_path / "snippets") == "position 2, length 4, greedy token 2\n"


def test_the_example_draws_from_each_rows_top_two():
    outcome = subprocess.run([os.environ["LOGITKIT_C_EXAMPLE"]], capture_output=True, text=True, check=False)
    if re.search("CUDA driver|no CUDA-capable device", outcome.stderr):
        stop = pytest.fail if os.environ.get("LOGITKIT_REQUIRE_GPU") == "1" else pytest.skip
        stop(f"needs a GPU: {outcome.stderr}")
    assert outcome.returncode == 0, outcome.stderr
    assert re.fullmatch(r"[12]\n[03]\n", outcome.stdout)
