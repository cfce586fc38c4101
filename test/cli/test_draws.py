"""The tokens follow the distribution that the flags ask for, by the documented streams and positions."""

import numpy as np
import pytest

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


def test_a_file_larger_than_one_batch_keeps_its_rows_and_streams(sample):
    rows, vocab = 18, 2**22
    logits = np.full((rows, vocab), -np.inf, np.float16)
    for row in range(rows):
        logits[row, 100 * row : 100 * row + 64] = 0
    expected = [[100 * row + int(64 * uniform(0, row, draw)) for draw in range(4)] for row in range(rows)]
    assert sample.tokens(logits, "--draws=4") == expected


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("flag", ["--temperature=0.7", "--top-k=20", "--top-p=0.9", "--min-p=0.05"])
def test_the_gpu_draws_what_the_cpu_does(sample, rng, dtype, flag):
    logits = rng.normal(scale=4, size=(5, 1000)).astype(dtype)
    assert sample.tokens(logits, flag, "--draws=20") == sample.tokens(logits, flag, "--draws=20", cpu=True)


@pytest.mark.usefixtures("gpu")
def test_quickstart_draws_what_its_source_says(sample, quickstart):
    logits = np.array([[1, 4, 3, 0], [9, 2, 2, 8]], np.float32)
    expected = sample.tokens(logits, "--temperature=0.8", "--top-k=2", "--top-p=0.9", "--seed=42", cpu=True)
    assert [[int(line)] for line in quickstart.run().stdout.splitlines()] == expected
