"""The tokens follow the distribution that the flags ask for, by the documented streams and positions."""

import numpy as np
import pytest

from expected import assert_raw_logprobs

PROBABILITIES = np.array([0.1, 0.4, 0.05, 0.25, 0.2])
WORD = 2**32 - 1


def uniform(seed, stream, position):
    """Draw 0 of a token, from Philox4x32-10 with the counter layout of <logitkit/random.hpp>."""
    a, b, c, d = position & WORD, position >> 32, stream, 0
    low_key, high_key = seed & WORD, seed >> 32
    for _ in range(10):
        first, second = 0xD2511F53 * a, 0xCD9E8D57 * c
        a, b, c, d = (second >> 32) ^ b ^ low_key, second & WORD, (first >> 32) ^ d ^ high_key, first & WORD
        low_key, high_key = (low_key + 0x9E3779B9) & WORD, (high_key + 0xBB67AE85) & WORD
    return (b << 32 | a) / 2**64


@pytest.mark.parametrize(
    ("flags", "weights"),
    [
        ([], PROBABILITIES),
        (["--temperature=0.5"], PROBABILITIES**2),
        (["--temperature=0"], [0, 1, 0, 0, 0]),
        (["--top-k=2"], [0, 0.4, 0, 0.25, 0]),
        (["--top-p=0.8"], [0, 0.4, 0, 0.25, 0.2]),
        (["--min-p=0.2"], [0.1, 0.4, 0, 0.25, 0.2]),
        (["--top-k=3", "--top-p=0.7"], [0, 0.4, 0, 0.25, 0]),
    ],
    ids=str,
)
def test_frequencies(sample, flags, weights):
    draws = 100_000
    (tokens,) = sample.tokens(np.log(PROBABILITIES), f"--draws={draws}", *flags)
    share = np.divide(weights, np.sum(weights))
    five_sigma = 5 * np.sqrt(draws * share * (1 - share))
    assert np.all(np.abs(np.bincount(tokens, minlength=len(share)) - draws * share) <= five_sigma)


@pytest.mark.parametrize("seed", [0, 7, 2**64 - 1])
def test_rows_are_streams_and_draws_are_positions(sample, seed):
    expected = [[int(64 * uniform(seed, row, draw)) for draw in range(20)] for row in range(3)]
    assert sample.tokens(np.zeros((3, 64)), "--draws=20", f"--seed={seed}") == expected


def test_a_file_larger_than_one_batch_keeps_its_rows_and_streams(each_sample):
    rows, vocab = 18, 2**22
    logits = np.full((rows, vocab), -np.inf, np.float16)
    for row in range(rows):
        logits[row, 100 * row : 100 * row + 64] = 0
    expected = [[100 * row + int(64 * uniform(0, row, draw)) for draw in range(4)] for row in range(rows)]
    assert each_sample.tokens(logits, "--draws=4") == expected


@pytest.mark.parametrize(
    ("dtype", "flag"),
    [
        (np.float16, "--temperature=0.7"),
        (np.float32, "--top-k=20"),
        (np.float16, "--top-p=0.9"),
        (np.float32, "--min-p=0.05"),
    ],
)
def test_the_gpu_draws_what_the_cpu_does_with_raw_logprobs(sample, gpu_sample, rng, dtype, flag):
    logits = rng.normal(scale=4, size=(5, 1000)).astype(dtype)
    flags = [flag, "--draws=20", f"--seed={2**64 - 1}"]
    rows = gpu_sample.rows(logits, *flags)
    assert [row["tokens"] for row in rows] == sample.tokens(logits, *flags)
    assert_raw_logprobs(rows, logits, draws=20)
