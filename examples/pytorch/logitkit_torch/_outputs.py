"""The outputs of each call. A plan gives their layouts: torch.compile traces it, and eager calls cache it."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import torch
from torch import Size, Tensor, float32, int32, uint8

from ._types import Rows, Tokens, TopK, Verified

MAX_TOP_N = 2048
DENSE_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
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

Result = TypeVar("Result", Tokens, Rows, TopK, Verified)
Shape = tuple[int, ...]
# A shape, its strides and a dtype.
Layout = tuple[Shape, Shape, torch.dtype]
# The type of a result, and a layout for each field that is allocated.
Plan = tuple[type[Result], tuple[Layout | None, ...]]


def packed(shape: Shape, dtype: torch.dtype) -> Layout:
    rank = len(shape)
    strides = (1,) if rank == 1 else (shape[1], 1) if rank == 2 else (shape[1] * shape[2], shape[2], 1)
    return shape, strides, dtype


def plan_of(result: type[Result], layouts: Mapping[str, Layout]) -> Plan[Result]:
    return result, tuple([layouts.get(name) for name in result._fields])


def rows_of(shape: Size) -> Shape:
    if len(shape) not in (2, 3):
        raise ValueError(f"logits must be [requests, vocab] or [requests, rows, vocab], not {list(shape)}")
    return tuple(shape)[:-1]


def plan_tokens(shape: Size, draws: bool, stats: Sequence[str], top_n: int) -> Plan[Tokens]:
    rows = rows_of(shape)
    layouts = {"status": packed(rows, uint8)}
    if draws:
        layouts["tokens"] = packed(rows, int32)
    widths = {"kept_mask": ((shape[-1] + 31) // 32,), "kept_cutoff": (2,)}
    for name in stats:
        if name not in STAT_DTYPES:
            raise ValueError(f"stats must be a list of some of {list(STAT_DTYPES)}, not {stats!r}")
        layouts[name] = packed(rows + widths.get(name, ()), STAT_DTYPES[name])
    if top_n:
        if not 0 < top_n <= MAX_TOP_N:
            raise ValueError(f"top_n must be from 0 to {MAX_TOP_N}, not {top_n}")
        layouts["top_ids"] = packed((*rows, top_n), int32)
        layouts["top_logprobs"] = packed((*rows, top_n), float32)
    return plan_of(Tokens, layouts)


def plan_rows(shape: Size, dtype: torch.dtype, has_out: bool, entropy: bool) -> Plan[Rows]:
    rows = rows_of(shape)
    if dtype not in DENSE_DTYPES:
        raise TypeError(f"the output must have one of the dtypes {list(DENSE_DTYPES)}, not {dtype}")
    layouts = {"status": packed(rows, uint8)}
    if not has_out:
        layouts["values"] = packed(tuple(shape), dtype)
    if entropy:
        layouts["entropy"] = packed(rows, float32)
    return plan_of(Rows, layouts)


def plan_top_k(shape: Size, k: int) -> Plan[TopK]:
    rows = rows_of(shape)
    if not 1 <= k <= MAX_TOP_N:
        raise ValueError(f"k must be from 1 to {MAX_TOP_N}, not {k}")
    top = (*rows, k)
    return plan_of(
        TopK, {"values": packed(top, float32), "ids": packed(top, int32), "status": packed(rows, uint8)}
    )


def plan_verified(shape: Size, logprobs: bool) -> Plan[Verified]:
    rows = rows_of(shape)
    if len(rows) != 2 or rows[1] < 1:
        raise ValueError(f"logits must be [requests, drafts + 1, vocab], not {list(shape)}")
    layouts = {
        "tokens": packed(rows, int32),
        "emitted": packed(rows[:1], int32),
        "accepted": packed(rows[:1], int32),
        "status": packed(rows[:1], uint8),
    }
    if logprobs:
        layouts["logprobs"] = packed(rows, float32)
    return plan_of(Verified, layouts)


@lru_cache(maxsize=4096)
def cached(plan: Callable[..., Any], shape: Size, options: tuple[Any, ...]) -> Any:
    return plan(shape, *options)


def new_outputs(new: Callable[..., Tensor], planned: Plan[Result]) -> Result:
    result, layouts = planned
    fields: list[Any] = [None if layout is None else new(layout[0], dtype=layout[2]) for layout in layouts]
    return result(*fields)
