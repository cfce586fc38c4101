"""Fixtures that run the example programs.

`./dev test` names them in LOGITKIT_SAMPLE and LOGITKIT_QUICKSTART. To test another build:

    LOGITKIT_SAMPLE=path/to/sample python -m pytest test/cli
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest


class Program:
    def __init__(self, path, folder):
        self.path = path
        self.file = folder / "logits.npy"

    def run(self, *arguments, cpu=False, stdout=subprocess.PIPE):
        hidden = {"CUDA_VISIBLE_DEVICES": ""} if cpu else {}
        return subprocess.run(
            [self.path, *map(str, arguments)],
            env=os.environ | hidden,
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            timeout=120,
            check=False,
        )

    def file_of(self, logits):
        """Arrays are saved by numpy and bytes are written as they are."""
        if isinstance(logits, Path):
            return logits
        if isinstance(logits, bytes):
            self.file.write_bytes(logits)
        else:
            np.save(self.file, logits)
        return self.file

    def text(self, logits, *flags, cpu=False):
        outcome = self.run(self.file_of(logits), *flags, cpu=cpu)
        assert outcome.returncode == 0, outcome.stderr
        return outcome.stdout

    def rows(self, logits, *flags, cpu=False):
        return [json.loads(line) for line in self.text(logits, "--json", *flags, cpu=cpu).splitlines()]

    def tokens(self, logits, *flags, cpu=False):
        rows = self.rows(logits, *flags, cpu=cpu)
        assert [(row["row"], row["status"]) for row in rows] == [(i, "ok") for i in range(len(rows))]
        return [row["tokens"] for row in rows]

    def greedy(self, logits):
        return [token for (token,) in self.tokens(logits, "--temperature=0")]

    def refusal(self, logits, *flags):
        outcome = self.run(self.file_of(logits), "--json", *flags)
        assert outcome.returncode in (1, 2)
        assert outcome.stdout == ""
        return outcome.stderr


@pytest.fixture(scope="session")
def sample_path():
    if "LOGITKIT_SAMPLE" not in os.environ:
        pytest.exit("Set LOGITKIT_SAMPLE to the sample executable, or use ./dev test")
    return Path(os.environ["LOGITKIT_SAMPLE"]).resolve()


@pytest.fixture
def sample(sample_path, tmp_path):
    return Program(sample_path, tmp_path)


@pytest.fixture
def quickstart(sample_path, tmp_path):
    return Program(os.environ.get("LOGITKIT_QUICKSTART", sample_path.with_name("quickstart")), tmp_path)


@pytest.fixture
def gpu(sample):
    report = sample.text(np.zeros(1))
    if "on the GPU" not in report:
        stop = pytest.fail if os.environ.get("LOGITKIT_REQUIRE_GPU") == "1" else pytest.skip
        stop(f"needs a GPU: {report.splitlines()[0]}")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
