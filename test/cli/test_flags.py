"""Flags out of range are refused by name, or have their one sensible meaning."""

import numpy as np
import pytest

LOGITS = np.array([0.0, 0.5, 0.25, 0.75], np.float32)
BAD_VALUES = {
    "--temperature": ["-1", "nan", "inf", "1e39", "0,7", "warm", ""],
    "--top-p": ["-0.1", "nan"],
    "--min-p": ["-0.1", "1.5", "nan"],
    "--top-k": ["2.5", "1e3", str(2**63)],
    "--seed": ["-1", str(2**64), "1.5"],
    "--draws": ["0", "-3", "10000001", str(2**64 + 1)],
}


@pytest.mark.parametrize(("flag", "value"), [(f, v) for f, values in BAD_VALUES.items() for v in values])
def test_bad_values_are_refused(sample, flag, value):
    assert flag in sample.refusal(LOGITS, flag, value)


@pytest.mark.parametrize("extra", ["--top-q", "second.npy"])
def test_unknown_arguments_are_refused(sample, extra):
    assert extra in sample.refusal(LOGITS, extra)


@pytest.mark.parametrize(
    ("flag", "value"),
    [("--top-k", 0), ("--top-k", -1), ("--top-k", 2**32 + 1), ("--top-k", 1 - 2**32), ("--top-p", 1.5)],
)
def test_values_that_turn_a_filter_off(sample, flag, value):
    assert sample.tokens(LOGITS, flag, value, "--draws=50") == sample.tokens(LOGITS, "--draws=50")


def test_numbers_are_decimal(sample):
    (tokens,) = sample.tokens(LOGITS, "--draws=010")
    assert len(tokens) == 10


def test_the_last_of_a_repeated_flag_wins(sample):
    assert sample.tokens(LOGITS, "--top-k=3", "--top-k=1", "--draws=20") == [[3] * 20]


def test_help_needs_no_file(sample):
    outcome = sample.run("--help")
    assert outcome.returncode == 0
    assert all(flag in outcome.stdout for flag in BAD_VALUES)
