"""What the calls take and return."""

from enum import IntEnum
from typing import Literal, NamedTuple, TypedDict

from torch import Tensor

Stage = Literal["raw", "tempered", "final"]
Purpose = Literal["sample", "draft"]
Stat = Literal[
    "raw_logprob",
    "tempered_logprob",
    "final_logprob",
    "rank",
    "entropy",
    "log_sum_exp",
    "kept_mask",
    "kept_size",
    "kept_cutoff",
]

STAGES = {"raw": 0, "tempered": 1, "final": 2}
PURPOSES = {"sample": 0, "draft": 1}


def code_of(name: str, value: str, codes: dict[str, int]) -> int:
    if value not in codes:
        raise ValueError(f"{name} must be one of {list(codes)}, not {value!r}")
    return codes[value]


class Status(IntEnum):
    OK = 0
    BAD_PARAMETER = 1
    BAD_LOGIT = 2
    BAD_BIAS = 3
    NOTHING_TO_DRAW = 4
    BAD_DRAFT = 5


class Finish(IntEnum):
    NONE = 0
    ERROR = 1
    END_ID = 2
    STOP_SEQUENCE = 3
    LENGTH = 4


class Filters(TypedDict, total=False):
    """Each is one value, a float32, int32 or bool tensor with one for each slot, or None for the default."""

    scale: float | Tensor | None
    temperature: float | Tensor | None
    top_k: int | Tensor | None
    top_p: float | Tensor | None
    min_p: float | Tensor | None
    top_p_unfiltered: bool | Tensor | None
    min_p_last: bool | Tensor | None
    keep_ties: bool | Tensor | None


class Params(Filters, total=False):
    """A list of tokens is int32: [n] for all slots, or [slots, n] with optional `_lengths`."""

    are_probabilities: bool | None
    bias: Tensor | None
    sparse_bias_tokens: Tensor | None
    sparse_bias_tokens_lengths: Tensor | None
    sparse_bias_values: Tensor | None
    repetition_penalty: float | Tensor | None
    presence_penalty: float | Tensor | None
    frequency_penalty: float | Tensor | None

    grammar: Tensor | None
    grammar_row: Tensor | None
    allowed: Tensor | None
    allowed_lengths: Tensor | None
    banned: Tensor | None
    banned_lengths: Tensor | None
    banned_sequences: Tensor | None
    banned_sequences_lengths: Tensor | None
    no_repeat_ngram: int | Tensor | None

    end_ids: Tensor | None
    end_ids_lengths: Tensor | None
    stop_sequences: Tensor | None
    stop_sequences_lengths: Tensor | None
    min_new_tokens: int | Tensor | None
    max_new_tokens: int | Tensor | None

    slots: Tensor | None
    slot_count: int | None
    row_count: int | Tensor | None
    skip: bool | Tensor | None


class Starts(TypedDict, total=False):
    """How much of a history is the prompt, and the first position that each penalty sees."""

    prompt_length: int | Tensor | None
    repetition_start: int | Tensor | None
    presence_start: int | Tensor | None
    frequency_start: int | Tensor | None


class Tokens(NamedTuple):
    """A token for each row, and the stats that were asked for."""

    tokens: Tensor
    status: Tensor
    raw_logprob: Tensor | None = None
    tempered_logprob: Tensor | None = None
    final_logprob: Tensor | None = None
    rank: Tensor | None = None
    entropy: Tensor | None = None
    log_sum_exp: Tensor | None = None
    top_ids: Tensor | None = None
    top_logprobs: Tensor | None = None
    kept_mask: Tensor | None = None
    kept_size: Tensor | None = None
    kept_cutoff: Tensor | None = None


class Rows(NamedTuple):
    values: Tensor
    status: Tensor
    entropy: Tensor | None = None


class TopK(NamedTuple):
    values: Tensor
    ids: Tensor
    status: Tensor


class Verified(NamedTuple):
    tokens: Tensor
    emitted: Tensor
    accepted: Tensor
    status: Tensor
    logprobs: Tensor | None = None
