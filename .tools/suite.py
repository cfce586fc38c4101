"""Running the tests that Meson lists, and counting test cases where Meson would count programs."""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO, TypedDict
from xml.etree import ElementTree

import fetch
from build import Build
from process import Command, output_of

SKIP_EXIT_CODE = 77


class MesonTest(TypedDict):
    name: str
    cmd: list[str]
    env: dict[str, str]
    workdir: str | None
    suite: list[str]
    protocol: str


def start(
    test: MesonTest, arguments: Command, *, stdout: int | None = None, stderr: int | TextIO = sys.stdout
) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [*test["cmd"], *arguments],
        env=os.environ | test["env"],
        cwd=test["workdir"],
        stdout=stdout,
        stderr=stderr,
        errors="replace",
    )


def print_each_skip_once(lines: Iterable[str]) -> None:
    """Without a GPU, hundreds of cases skip for one reason, which would bury a failure."""
    printed: set[str] = set()
    for line in lines:
        if line not in printed:
            print(line, end="", flush=True)
        if ": skipped: " in line:
            printed.add(line)


def attributes(report: Path, tag: str) -> dict[str, str]:
    """The attributes of a report's summary element; none if the program died before writing it."""
    try:
        element = ElementTree.parse(report).find(tag)
    except (OSError, ElementTree.ParseError):
        return {}
    return {} if element is None else element.attrib


def run_catch2(test: MesonTest, report: Path) -> tuple[int, Counter[str]]:
    # Standard output carries TAP for Meson, a line for every assertion.
    reporters = [f"--reporter=xml::out={report}", "--reporter=compact::out=%stderr"]
    with start(test, reporters, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as program:
        print_each_skip_once(program.stderr or [])
        code = program.wait()
    cases = attributes(report, "OverallResultsCases")
    names = {"passed": "successes", "failed": "failures", "skipped": "skips"}
    return code, Counter({outcome: int(cases.get(name, 0)) for outcome, name in names.items()})


def run_pytest(test: MesonTest, report: Path) -> tuple[int, Counter[str]]:
    # The default family has no place for what tests pass to record_property, and warns of it.
    code = start(test, [f"--junit-xml={report}", "--override-ini=junit_family=xunit1"]).wait()
    cases = attributes(report, "testsuite")
    total, failures, errors, skipped = (
        int(cases.get(n, 0)) for n in ("tests", "failures", "errors", "skipped")
    )
    return code, Counter(
        passed=total - failures - errors - skipped, failed=failures + errors, skipped=skipped
    )


def run_one(test: MesonTest, report: Path) -> Counter[str]:
    print(f"== {test['name']}", flush=True)
    if test["protocol"] == "tap":
        code, outcomes = run_catch2(test, report)
    elif "logitkit:pytest" in test["suite"]:
        code, outcomes = run_pytest(test, report)
    else:
        code = start(test, []).wait()
        if code == SKIP_EXIT_CODE:
            return Counter(skipped=1)
        outcomes = Counter(passed=int(code == 0))
    if not outcomes["failed"] and (code != 0 or outcomes.total() == 0):
        print(f"{test['name']} crashed or ran nothing (exit code {code})", flush=True)
        outcomes["failed"] = 1
    return outcomes


def run_all(build: Build, *, require_gpu: bool, with_pytorch: bool) -> bool:
    fetch.python_packages("test")
    if with_pytorch:
        fetch.python_packages("pytorch")
    build.everything()
    if require_gpu:
        os.environ["LOGITKIT_REQUIRE_GPU"] = "1"
    tests: list[MesonTest] = json.loads(
        output_of([fetch.BIN / "meson", "introspect", "--tests", build.directory])
    )
    outcomes: Counter[str] = Counter()
    failed_programs = []
    with tempfile.TemporaryDirectory() as reports:
        for index, test in enumerate(tests):
            if not with_pytorch and "logitkit:pytorch" in test["suite"]:
                continue
            # As under `meson test`: arguments that name build targets are relative to this folder.
            test["workdir"] = test["workdir"] or str(build.directory)
            cases = run_one(test, Path(reports) / f"{index}.xml")
            outcomes.update(cases)
            if cases["failed"]:
                failed_programs.append(test["name"])
    if failed_programs:
        print(f"Failures in: {', '.join(failed_programs)}")
    print(f"{outcomes['passed']} passed, {outcomes['failed']} failed, {outcomes['skipped']} skipped")
    return not failed_programs
