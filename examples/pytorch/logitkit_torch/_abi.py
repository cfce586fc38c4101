"""The structs and functions of <logitkit/logitkit.h>, and the library that has them."""

import ctypes
import os
from ctypes import POINTER, c_bool, c_float, c_int32, c_int64, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

INVALID_ARGUMENT = 1

Struct = Any  # ctypes makes members at run time, where no type checker sees them.


def struct(name: str, /, **members: Any) -> Struct:
    # The one slot keeps alive what the members point to, and makes a misspelt member an error.
    return type(name, (ctypes.Structure,), {"__slots__": ("owner",), "_fields_": list(members.items())})


def pointers(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, c_void_p)


Result = struct("logitkit_result", code=c_int32, message=ctypes.c_char_p)
Float = struct("logitkit_float", value=c_float, has_value=c_bool, array=c_void_p)
Int = struct("logitkit_int", value=c_int32, has_value=c_bool, array=c_void_p)
Bool = struct("logitkit_bool", value=c_bool, has_value=c_bool, array=c_void_p)
Lists = struct("logitkit_lists", data=c_void_p, length=Int, stride=c_int64)
DenseRows = struct("logitkit_dense_rows", data=c_void_p, dtype=c_uint8, stride=c_int64, columns=c_int64)

FILTERS = {
    "scale": Float,
    "temperature": Float,
    "top_k": Int,
    "top_p": Float,
    "min_p": Float,
    "top_p_unfiltered": Bool,
    "min_p_last": Bool,
    "keep_ties": Bool,
}

Logits = struct(
    "logitkit_logits",
    size=c_size_t,
    data=c_void_p,
    dtype=c_uint8,
    rows=c_int64,
    vocab=c_int64,
    stride=c_int64,
    are_probabilities=c_bool,
    has_pointer_per_request=c_bool,
    pointers=c_void_p,
)
Sequences = struct(
    "logitkit_sequences",
    size=c_size_t,
    slots=c_int64,
    vocab=c_int64,
    max_length=c_int32,
    logprobs_of=c_uint8,
    omits_logprobs=c_bool,
    **pointers("states", "tokens", "logprobs", "counts", "host_finish"),
)
Params = struct(
    "logitkit_params",
    size=c_size_t,
    **FILTERS,
    bias=c_void_p,
    bias_stride=c_int64,
    sparse_bias_tokens=Lists,
    sparse_bias_values=c_void_p,
    repetition_penalty=Float,
    presence_penalty=Float,
    frequency_penalty=Float,
    grammar=c_void_p,
    grammar_rows=c_int64,
    grammar_stride=c_int64,
    grammar_row=c_void_p,
    allowed=Lists,
    banned=Lists,
    banned_sequences=Lists,
    no_repeat_ngram=Int,
    end_ids=Lists,
    stop_sequences=Lists,
    min_new_tokens=Int,
    max_new_tokens=Int,
    sequences=POINTER(Sequences),
    slots=c_void_p,
    slot_count=c_int64,
    rows_per_request=c_int32,
    logits_by_slot=c_bool,
    dense_outputs_by_slot=c_bool,
    row_count=Int,
    skip=Bool,
    workspace=c_void_p,
    workspace_bytes=c_size_t,
)
Random = struct("logitkit_random", size=c_size_t, states=c_void_p, keeps_position=c_bool, purpose=c_uint8)
Outputs = struct(
    "logitkit_outputs",
    size=c_size_t,
    **pointers("tokens", "status", "raw_logprob", "tempered_logprob", "final_logprob"),
    of=c_uint8,
    top_n=c_int32,
    **pointers("rank", "entropy", "log_sum_exp", "top_ids", "top_logprobs"),
    **pointers("kept_mask", "kept_size", "kept_cutoff"),
)
Targets = struct("logitkit_targets", size=c_size_t, **pointers("tokens", "kept_mask", "kept_cutoff"))
SoftmaxOutputs = struct(
    "logitkit_softmax_outputs",
    size=c_size_t,
    values=DenseRows,
    logits=DenseRows,
    **pointers("entropy", "status"),
)
TopKParams = struct(
    "logitkit_top_k_params", size=c_size_t, k=c_int32, scale=Float, bias=c_void_p, bias_stride=c_int64
)
TopKOutputs = struct("logitkit_top_k_outputs", size=c_size_t, **pointers("ids", "values", "status"))
Drafts = struct(
    "logitkit_drafts",
    size=c_size_t,
    **pointers("tokens", "probabilities", "logits"),
    stride=c_int64,
    **FILTERS,
)
VerifyOutputs = struct(
    "logitkit_verify_outputs",
    size=c_size_t,
    **pointers("tokens", "emitted", "accepted", "logprobs", "status"),
)
Slots = struct(
    "logitkit_slots", size=c_size_t, count=c_int64, slots=c_void_p, slot_count=c_int64, status=c_void_p
)
Seeds = struct(
    "logitkit_seeds", size=c_size_t, seed=c_uint64, first_stream=c_uint32, seeds=c_void_p, position=Int
)
Histories = struct(
    "logitkit_histories",
    size=c_size_t,
    tokens=Lists,
    prompt_length=Int,
    logprobs=c_void_p,
    repetition_start=Int,
    presence_start=Int,
    frequency_start=Int,
)

# The arguments before the stream.
CALLS: dict[str, list[Any]] = {
    "logitkit_seed": [c_void_p, *map(POINTER, [Slots, Seeds])],
    "logitkit_load": [*map(POINTER, [Sequences, Slots, Histories])],
    "logitkit_sample": [*map(POINTER, [Logits, Params, Random, Outputs])],
    "logitkit_score": [*map(POINTER, [Logits, Params, Targets, Outputs])],
    "logitkit_softmax": [*map(POINTER, [Logits, Params, SoftmaxOutputs])],
    "logitkit_log_softmax": [*map(POINTER, [Logits, Params, SoftmaxOutputs])],
    "logitkit_top_k": [*map(POINTER, [Logits, TopKParams, TopKOutputs])],
    "logitkit_verify": [*map(POINTER, [Logits, Params, Drafts, Random, VerifyOutputs])],
}


def load(path: str | Path) -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(path))
    except OSError as error:
        raise ImportError(
            f"{error}. Install logitkit_torch with pip, or set LOGITKIT_C_LIBRARY to a built liblogitkit-c.so"
        ) from None
    for name, arguments in CALLS.items():
        getattr(loaded, name).argtypes = [*arguments, c_void_p]
        getattr(loaded, name).restype = Result
    loaded.logitkit_count_words.argtypes = [c_int64, c_int32]
    loaded.logitkit_count_words.restype = c_int64
    loaded.logitkit_workspace_bytes.argtypes = [c_int64, c_int64]
    loaded.logitkit_workspace_bytes.restype = c_size_t
    return loaded


library = load(os.environ.get("LOGITKIT_C_LIBRARY") or Path(__file__).with_name("liblogitkit-c.so"))
