"""Log-probs and entropy agree with numpy's in fp64."""

import re

import numpy as np
import pytest

from expected import assert_accurate, assert_raw_logprobs, entropy, log_softmax


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    "flag",
    ["--temperature=1", "--temperature=0", "--temperature=3", "--top-k=5", "--top-p=0.6", "--min-p=0.1"],
)
def test_logprobs_are_raw_whatever_the_flags(sample, rng, dtype, flag):
    logits = rng.normal(scale=3, size=(4, 500)).astype(dtype)
    assert_raw_logprobs(sample.rows(logits, flag, "--draws=30"), logits, draws=30)


def test_logprobs_read_back_as_the_very_float32(sample, rng):
    # All the mass is on the first token, so each log-prob is exactly its logit.
    logits = np.append(0, -rng.uniform(1, 10, 200) * 10.0 ** rng.integers(3, 30, 200)).astype(np.float32)
    (row,) = sample.rows(logits, "--temperature=1e38", "--draws=2000")
    assert len(set(row["tokens"])) > 190
    assert row["logprobs"] == logits[row["tokens"]].tolist()


def test_a_logprob_below_float32s_range_is_null(each_sample):
    (row,) = each_sample.rows(np.array([2e38, -2e38], np.float32), "--temperature=3e38", "--draws=100")
    assert set(zip(row["tokens"], row["logprobs"], strict=True)) == {(0, 0), (1, None)}


def test_many_draws_from_a_long_row(sample, rng):
    # Work on the whole row for every draw would not finish before the timeout.
    logits = rng.normal(size=(1, 2**18)).astype(np.float32)
    assert_raw_logprobs(sample.rows(logits, "--draws=500000"), logits, draws=500_000)


def test_text_shows_raw_logprobs_and_entropy(sample, rng):
    logits = rng.normal(scale=2, size=(3, 100)).astype(np.float32)
    logits[:, ::7] = -np.inf
    text = sample.text(logits, "--temperature=2", "--top-k=9", "--draws=5")
    lines = re.findall(r"^row \d \(entropy (\S+)\):(.*)$", text, re.MULTILINE)
    for (shown_entropy, draws), row in zip(lines, logits, strict=True):
        tokens, logprobs = zip(*re.findall(r" (\d+) \((\S+)\)", draws), strict=True)
        assert len(tokens) == 5
        assert_accurate(logprobs, log_softmax(row)[list(map(int, tokens))], decimals=3)
        assert_accurate(shown_entropy, entropy(row), decimals=3)
