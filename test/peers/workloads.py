"""The jobs and inputs of docs/benchmarks.md."""

from typing import NamedTuple

import torch
from real_logits import recording
from timing import CALLS_PER_GRAPH
from torch import Tensor

JOBS = [
    "greedy",
    "plain",
    "top_k_top_p",
    "top_p",
    "min_p",
    "top20_logprobs",
    "softmax",
    "log_softmax",
    "top_p_probs",
    "verify",
]
TOP_K, TOP_P, MIN_P, TOP_N, DRAFTS = 50, 0.9, 0.05, 20, 4
SYNTHETIC_VOCAB = 128256
REAL_MODEL = "smollm2"
POOL_ROWS = 2048
ROWS_AT_ONCE = 256


class Inputs(NamedTuple):
    """One call's. For `verify` the logits are [batch, DRAFTS + 1, vocab]."""

    logits: Tensor
    drafts: Tensor
    draft_probabilities: Tensor


def peaked(rows: int) -> Tensor:
    log_rank = torch.arange(1, SYNTHETIC_VOCAB + 1).log()
    ids_by_rank = (log_rank + 2 * torch.randn(rows, SYNTHETIC_VOCAB)).argsort(-1)
    exponent = 1.1 + 1.4 * torch.rand(rows, 1)
    by_rank = (20 - exponent * log_rank + 0.3 * torch.randn(rows, SYNTHETIC_VOCAB)).bfloat16()
    return torch.empty_like(by_rank).scatter_(1, ids_by_rank, by_rank)


def new_pool(source: str, rows: int) -> Tensor:
    if source == "synthetic":
        return torch.cat([peaked(min(ROWS_AT_ONCE, rows - done)) for done in range(0, rows, ROWS_AT_ONCE)])
    recorded = recording(REAL_MODEL).logits.flatten(0, 1).to(torch.get_default_device(), torch.bfloat16)
    return recorded[torch.randperm(rows) % len(recorded)]


def with_drafts(rows: Tensor) -> Inputs:
    logits = rows.unflatten(0, (-1, DRAFTS + 1))
    probabilities = torch.randn(logits[:, :-1].shape).mul_(0.5).add_(logits[:, :-1]).softmax(-1)
    drafts = probabilities.flatten(0, 1).multinomial(1).view(-1, DRAFTS).int()
    return Inputs(logits, drafts, probabilities)


def inputs_of_graph(source: str, batch: int, *, verifies: bool) -> list[Inputs]:
    """Each call takes the next rows of the pool, of which only those that a graph reaches are made."""
    rows = batch * (DRAFTS + 1 if verifies else 1)
    batches = min(CALLS_PER_GRAPH, max(1, POOL_ROWS // rows))
    parts = new_pool(source, batches * rows).split(rows)
    none = torch.empty(0)
    distinct = [with_drafts(part) if verifies else Inputs(part, none, none) for part in parts]
    return [distinct[call % batches] for call in range(CALLS_PER_GRAPH)]
