"""The calls on logits. They allocate outputs, which torch.compile traces, and leave the rest to a launch.

Logits are [requests, vocab], or [requests, rows, vocab] where a request has several rows.
"""

from collections.abc import Callable, Mapping, Sequence
from operator import index
from typing import Any

import torch
from torch import Tensor, float32, int32, uint8
from torch.compiler import is_compiling
from typing_extensions import Unpack

from . import _launch
from ._cuda import empty_on_current_device, is_current
from ._operator import run
from ._state import Sequences
from ._tensors import DENSE_DTYPES, mask_words, require_tensor
from ._types import (
    PURPOSES,
    STAGES,
    Filters,
    Params,
    Purpose,
    Rows,
    Stage,
    Stat,
    Tokens,
    TopK,
    Verified,
    code_of,
)

MAX_TOP_N = 2048
STAT_DTYPES = {
    "raw_logprob": float32,
    "tempered_logprob": float32,
    "final_logprob": float32,
    "rank": int32,
    "entropy": float32,
    "log_sum_exp": float32,
    "kept_mask": int32,
    "kept_size": int32,
    "kept_cutoff": int32,
}

Allocator = Callable[[tuple[int, ...], torch.dtype], Tensor]


def prepare(logits: Tensor, params: Mapping[str, Any]) -> tuple[Allocator, tuple[int, ...]]:
    """How to allocate outputs, and the shape of one that has an element for each row."""
    require_tensor("logits", logits)
    shape = logits.shape
    if len(shape) == 2:
        rows: tuple[int, ...] = (shape[0],)
    elif len(shape) == 3:
        rows = (shape[0], shape[1])
    else:
        raise ValueError(
            f"logits must be [requests, vocab] or [requests, rows, vocab], not {list(logits.shape)}"
        )
    # The library writes nothing for a row that is left out.
    if params.get("skip") is not None or params.get("row_count") is not None:
        return lambda shape, dtype: logits.new_zeros(shape, dtype=dtype), rows
    if not is_compiling() and is_current(logits.get_device()):
        return empty_on_current_device, rows
    return lambda shape, dtype: logits.new_empty(shape, dtype=dtype), rows


def refuse_gradients(logits: Tensor) -> None:
    if logits.requires_grad and torch.is_grad_enabled():
        raise ValueError("logitkit has no backward pass: detach the logits, or call it under torch.no_grad()")


def parts_of(sequences: Sequences | None) -> dict[str, Any] | None:
    if sequences is None:
        return None
    if not isinstance(sequences, Sequences):
        raise TypeError(f"sequences must be a Sequences, not {type(sequences).__name__}")
    return sequences._parts


def new_stats(
    new: Allocator, rows: tuple[int, ...], vocab: int, stats: Sequence[Stat], top_n: int
) -> dict[str, Tensor]:
    outputs: dict[str, Tensor] = {}
    for name in stats:
        if name not in STAT_DTYPES:
            raise ValueError(f"stats must be a list of some of {list(STAT_DTYPES)}, not {stats!r}")
        shape = (
            (*rows, mask_words(vocab))
            if name == "kept_mask"
            else (*rows, 2)
            if name == "kept_cutoff"
            else rows
        )
        outputs[name] = new(shape, STAT_DTYPES[name])
    if top_n:
        if not 0 < top_n <= MAX_TOP_N:
            raise ValueError(f"top_n must be from 0 to {MAX_TOP_N}, not {top_n}")
        outputs["top_ids"] = new((*rows, index(top_n)), int32)
        outputs["top_logprobs"] = new((*rows, index(top_n)), float32)
    return outputs


def sample(
    logits: Tensor,
    random: Tensor | None = None,
    *,
    sequences: Sequences | None = None,
    stats: Sequence[Stat] = (),
    top_n: int = 0,
    of: Stage = "raw",
    advance: bool = True,
    purpose: Purpose = "sample",
    **params: Unpack[Params],
) -> Tokens:
    """Draw a token for each row, advance the `random` states, and append the tokens to `sequences`.

    `random` comes from `random_states`, and may be left out only at `temperature=0`. `of` is the stage that
    the rank, entropy, log-sum-exp and top n describe.
    """
    new, rows = prepare(logits, params)
    outputs = new_stats(new, rows, logits.shape[-1], stats, top_n) if stats or top_n else {}
    outputs["tokens"] = new(rows, int32)
    outputs["status"] = new(rows, uint8)
    read = (logits, params, code_of("of", of, STAGES), advance, code_of("purpose", purpose, PURPOSES))
    run(_launch.sample, read, (random, parts_of(sequences), outputs))
    return Tokens(**outputs)


def score(
    logits: Tensor,
    tokens: Tensor,
    *,
    kept_mask: Tensor | None = None,
    kept_cutoff: Tensor | None = None,
    sequences: Sequences | None = None,
    stats: Sequence[Stat] = ("raw_logprob",),
    top_n: int = 0,
    of: Stage = "raw",
    **params: Unpack[Params],
) -> Tokens:
    """What `sample` would report for these int32 tokens. A kept set stands in for the filters."""
    new, rows = prepare(logits, params)
    refuse_gradients(logits)
    outputs = new_stats(new, rows, logits.shape[-1], stats, top_n)
    outputs["status"] = new(rows, uint8)
    targets = {"tokens": tokens, "kept_mask": kept_mask, "kept_cutoff": kept_cutoff}
    run(_launch.score, (logits, params, code_of("of", of, STAGES), targets, parts_of(sequences)), (outputs,))
    return Tokens(tokens, **outputs)


def whole_rows(
    logits: Tensor,
    params: Mapping[str, Any],
    sequences: Sequences | None,
    out: Tensor | None,
    dtype: torch.dtype | None,
    entropy: bool,
    *,
    logarithms: bool = False,
    processed: bool = False,
) -> Rows:
    new, rows = prepare(logits, params)
    refuse_gradients(logits)
    if out is None:
        out = new(tuple(logits.shape), dtype or (logits.dtype if logits.dtype in DENSE_DTYPES else float32))
    else:
        require_tensor("out", out)
        if dtype not in (None, out.dtype):
            raise TypeError(f"dtype is {dtype}, but out has {out.dtype}")
        if not is_compiling():
            torch.autograd.graph.increment_version(out)
    outputs = {"status": new(rows, uint8)}
    if entropy:
        outputs["entropy"] = new(rows, float32)
    run(_launch.dense, (logits, params, logarithms, processed, parts_of(sequences)), (out, outputs))
    return Rows(out, **outputs)


def softmax(
    logits: Tensor,
    *,
    sequences: Sequences | None = None,
    out: Tensor | None = None,
    dtype: torch.dtype | None = None,
    entropy: bool = False,
    **params: Unpack[Params],
) -> Rows:
    """What `sample` draws from, in the logits' dtype, or float32 for fp8. `out` may be `logits`."""
    return whole_rows(logits, params, sequences, out, dtype, entropy)


def log_softmax(
    logits: Tensor,
    *,
    sequences: Sequences | None = None,
    out: Tensor | None = None,
    dtype: torch.dtype | None = None,
    entropy: bool = False,
    **params: Unpack[Params],
) -> Rows:
    """The logarithm of `softmax`."""
    return whole_rows(logits, params, sequences, out, dtype, entropy, logarithms=True)


def processed_logits(
    logits: Tensor,
    *,
    sequences: Sequences | None = None,
    out: Tensor | None = None,
    dtype: torch.dtype | None = None,
    entropy: bool = False,
    **params: Unpack[Params],
) -> Rows:
    """The logits after the processors and the temperature, with -inf for the tokens that are not kept."""
    return whole_rows(logits, params, sequences, out, dtype, entropy, processed=True)


def top_k(logits: Tensor, k: int, *, scale: float | Tensor | None = None, bias: Tensor | None = None) -> TopK:
    """The k largest logits of each row as float32, sorted, with equal ones by id. Here each row is a slot."""
    new, rows = prepare(logits, {})
    refuse_gradients(logits)
    if not 1 <= k <= MAX_TOP_N:
        raise ValueError(f"k must be from 1 to {MAX_TOP_N}, not {k}")
    outputs = {
        "values": new((*rows, index(k)), float32),
        "ids": new((*rows, index(k)), int32),
        "status": new(rows, uint8),
    }
    run(_launch.top_k, (logits, scale, bias), (outputs,))
    return TopK(**outputs)


def verify(
    logits: Tensor,
    drafts: Tensor,
    random: Tensor | None = None,
    *,
    draft_probabilities: Tensor | None = None,
    draft_logits: Tensor | None = None,
    drafter: Filters | None = None,
    sequences: Sequences | None = None,
    logprobs: bool = False,
    **params: Unpack[Params],
) -> Verified:
    """Accept drafts [requests, k] in turn against logits [requests, k + 1, vocab], and draw one more token.

    Give what the drafts were drawn from, [requests, k, vocab]: float32 probabilities, or logits with the
    `drafter`'s filters. With neither, the tokens are those of plain decoding. -1 pads drafts and tokens.
    """
    new, rows = prepare(logits, params)
    if len(rows) != 2 or rows[1] < 1:
        raise ValueError(f"logits must be [requests, drafts + 1, vocab], not {list(logits.shape)}")
    if drafter and draft_logits is None:
        raise TypeError("drafter needs draft_logits")
    parts = parts_of(sequences)
    outputs = {
        "tokens": new(rows, int32),
        "emitted": new(rows[:1], int32),
        "accepted": new(rows[:1], int32),
        "status": new(rows[:1], uint8),
    }
    if logprobs or (parts is not None and parts["logprobs"] is not None):
        outputs["logprobs"] = new(rows, float32)
    chains = {"tokens": drafts, "probabilities": draft_probabilities, "logits": draft_logits}
    run(_launch.verify, (logits, params, chains, drafter), (random, parts, outputs))
    return Verified(**outputs)
