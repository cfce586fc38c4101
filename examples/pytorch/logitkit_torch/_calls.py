"""The calls on logits. They allocate outputs, which torch.compile traces, and leave the rest to a launch.

Logits are [requests, vocab], or [requests, rows, vocab] where a request has several rows.
"""

from collections.abc import Mapping, Sequence
from operator import index
from typing import Any

import torch
from torch import Tensor, float32
from torch.compiler import is_compiling
from typing_extensions import Unpack

from ._operator import run_planned
from ._outputs import DENSE_DTYPES, plan_rows, plan_tokens, plan_top_k, plan_verified
from ._slow_paths import require_tensor
from ._state import Sequences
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


def refuse_gradients(logits: Tensor) -> None:
    require_tensor("logits", logits)
    if logits.requires_grad and torch.is_grad_enabled():
        raise ValueError("logitkit has no backward pass: detach the logits, or call it under torch.no_grad()")


def parts_of(sequences: Sequences | None) -> dict[str, Any] | None:
    if sequences is None:
        return None
    if not isinstance(sequences, Sequences):
        raise TypeError(f"sequences must be a Sequences, not {type(sequences).__name__}")
    return sequences._parts


def hashable(stats: Sequence[Stat]) -> Sequence[str]:
    return stats if isinstance(stats, str) else tuple(stats)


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
    options = (True, hashable(stats) if stats else (), top_n and index(top_n))
    read = (code_of("of", of, STAGES), advance, code_of("purpose", purpose, PURPOSES))
    return run_planned("sample", plan_tokens, options, logits, params, read, (random, parts_of(sequences)))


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
    refuse_gradients(logits)
    options = (False, hashable(stats), top_n and index(top_n))
    read = (code_of("of", of, STAGES), tokens, kept_mask, kept_cutoff, parts_of(sequences))
    outputs = run_planned("score", plan_tokens, options, logits, params, read, ())
    return Tokens(tokens, *outputs[1:])


def whole_rows(
    call: str,
    logits: Tensor,
    params: Mapping[str, Any],
    sequences: Sequences | None,
    out: Tensor | None,
    dtype: torch.dtype | None,
    entropy: bool,
) -> Rows:
    refuse_gradients(logits)
    if out is None:
        dtype = dtype or (logits.dtype if logits.dtype in DENSE_DTYPES else float32)
    else:
        require_tensor("out", out)
        if dtype not in (None, out.dtype):
            raise TypeError(f"dtype is {dtype}, but out has {out.dtype}")
        dtype = out.dtype
        if not is_compiling():
            torch.autograd.graph.increment_version(out)
    options = (dtype, out is not None, bool(entropy))
    outputs = run_planned(call, plan_rows, options, logits, params, (parts_of(sequences),), (out,))
    return outputs if out is None else Rows(out, *outputs[1:])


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
    return whole_rows("softmax", logits, params, sequences, out, dtype, entropy)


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
    return whole_rows("log_softmax", logits, params, sequences, out, dtype, entropy)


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
    return whole_rows("processed_logits", logits, params, sequences, out, dtype, entropy)


def top_k(logits: Tensor, k: int, *, scale: float | Tensor | None = None, bias: Tensor | None = None) -> TopK:
    """The k largest logits of each row as float32, sorted, with equal ones by id. Here each row is a slot."""
    refuse_gradients(logits)
    return run_planned("top_k", plan_top_k, (index(k),), logits, {"scale": scale, "bias": bias}, (), ())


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
    if drafter and draft_logits is None:
        raise TypeError("drafter needs draft_logits")
    parts = parts_of(sequences)
    has_logprobs = bool(logprobs) or (parts is not None and parts["logprobs"] is not None)
    read = (drafts, draft_probabilities, draft_logits, dict(drafter) if drafter else None)
    return run_planned("verify", plan_verified, (has_logprobs,), logits, params, read, (random, parts))
