"""Comparisons that the tests share."""

import torch

# The bounds of docs/semantics.md.
LOGPROB_BOUND = {"atol": 1e-5, "rtol": 1e-6}
BOUNDARY = 2e-6


def assert_logprobs(actual, expected):
    torch.testing.assert_close(actual.double(), expected.to(actual.device, torch.float64), **LOGPROB_BOUND)


def assert_same_bits(actual, expected):
    torch.testing.assert_close(actual, expected, atol=0, rtol=0, equal_nan=True)


def unpacked(mask, vocab):
    bits = mask[..., None] >> torch.arange(32, device=mask.device) & 1
    return bits.flatten(-2)[..., :vocab].bool()


def packed(kept):
    padded = torch.nn.functional.pad(kept.long(), (0, -kept.shape[-1] % 32))
    return (padded.unflatten(-1, (-1, 32)) << torch.arange(32, device=kept.device)).sum(-1).int()
