"""What the programs should report, by numpy in fp64."""

import numpy as np


def log_softmax(logits):
    shifted = np.asarray(logits, np.float64) - np.max(logits, axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def entropy(row):
    logprobs = log_softmax(row[np.isfinite(row)])
    return -np.exp(logprobs) @ logprobs


def assert_accurate(reported, expected, decimals=None):
    """Within the library's bound, and the rounding of text with so many decimals."""
    rounding = 0 if decimals is None else 0.5 * 10**-decimals
    np.testing.assert_allclose(np.array(reported, float), expected, rtol=1e-6, atol=1e-5 + rounding)


def assert_raw_logprobs(rows, logits, draws):
    for row, its_logits in zip(rows, logits, strict=True):
        assert len(row["logprobs"]) == len(row["tokens"]) == draws
        assert_accurate(row["logprobs"], log_softmax(its_logits)[row["tokens"]])
