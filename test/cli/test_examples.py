"""The short examples print what their sources say."""

import numpy as np

from expected import assert_accurate, log_softmax


def test_quickstart(sample, example_output):
    logits = np.array([[1, 4, 3, 0], [9, 2, 2, 8]], np.float32)
    expected = sample.tokens(logits, "--temperature=0.8", "--top-k=2", "--top-p=0.9", "--seed=42")
    assert [[int(line)] for line in example_output("quickstart")] == expected


def top_p_set(logits, top_p):
    probabilities = np.exp(log_softmax(logits))
    return np.array([[row[row > each].sum() < top_p for each in row] for row in probabilities])


def test_score(sample, example_output):
    logits = np.array([[1, 4, 3, 0], [5, 3, 2.9, 1]], np.float32)
    updated = np.array([[1, 4.1, 2.9, 0], [5, 2.9, 3.1, 1]], np.float32)
    tokens = np.ravel(sample.tokens(logits, "--temperature=0.8", "--top-p=0.9", "--seed=42"))
    kept = top_p_set(logits / 0.8, 0.9)
    # Otherwise filtering afresh would pass for using the mask.
    assert not np.array_equal(kept, top_p_set(updated / 0.8, 0.9))

    def under_the_mask(scored):
        return log_softmax(np.where(kept, scored.astype(np.float64) / 0.8, -np.inf))[[0, 1], tokens]

    lines = (line.split(":") for line in example_output("score"))
    printed = {label: [float(value) for value in values.split()] for label, values in lines}
    assert printed["tokens"] == tokens.tolist()
    assert printed["kept masks"] == (kept @ 2 ** np.arange(4)).tolist()
    assert_accurate(printed["log-probs when sampled"], under_the_mask(logits))
    assert printed["scored on the same logits"] == printed["log-probs when sampled"]
    assert_accurate(printed["scored on updated logits"], under_the_mask(updated))


def assert_draws(lines, sample, tempered, *flags):
    """The lines of draw_and_print.cuh are the CPU reference's draws from these logits."""
    expected = np.array(sample.tokens(tempered.astype(np.float32), "--draws=8", "--seed=42", *flags))
    # Otherwise the largest logit would pass for a draw.
    assert all(len(set(row)) > 1 for row in expected)
    rows, tokens, logprobs = np.array([line.split() for line in lines], float).reshape(8, 2, 3).T
    assert rows.tolist() == [[0] * 8, [1] * 8]
    assert tokens.tolist() == expected.tolist()
    assert_accurate(logprobs, np.take_along_axis(log_softmax(tempered), expected, axis=1))


def test_custom_dtype(sample, example_output):
    logits = np.array([[-128, 127, 96, 0], [10, -7, 12, 11]]) * [[0.015625], [0.5]]
    assert_draws(example_output("custom_dtype"), sample, logits)


def test_custom_functor(sample, example_output):
    capped = 30 * np.tanh(np.array([[100, 70, 60, -20], [4, 5, 3, -90]]) / 30)
    assert_draws(example_output("custom_functor"), sample, capped / 0.8)


def test_custom_policy(sample, example_output):
    logits = (np.arange(2 * 32000) * 7919 % 64007 / 64).reshape(2, 32000)
    assert_draws(example_output("custom_policy"), sample, logits, "--top-k=50")
