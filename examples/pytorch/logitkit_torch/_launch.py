"""A function for each C call, on real tensors. Each takes what it reads, and then what it writes."""

from ctypes import pointer, sizeof
from typing import Any

from torch import Tensor, float32, int32, int64

from . import _abi
from ._abi import Struct
from ._binding import (
    Arguments,
    bind_bias,
    bind_lists,
    bind_only_per_slot,
    bind_others,
    bind_per_slot,
    bind_workspace,
    count_slots,
    describe_sequences,
)
from ._cuda import enqueue
from ._tensors import DENSE_DTYPES, DTYPE_CODES, address, describe_logits, mask_words, strided_rows

STATE_WORDS = 3
# Past this, a device without clusters has no room in shared memory for the masks of token lists.
LARGEST_VOCAB_WITHOUT_WORKSPACE = 2**18
PARAMS_SIZE = sizeof(_abi.Params)
RANDOM_SIZE = sizeof(_abi.Random)
OUTPUTS_SIZE = sizeof(_abi.Outputs)


def sized(struct: Struct, *members: Any) -> Struct:
    return struct(sizeof(struct), *members)


def pointing_to(struct: Struct, tensors: Arguments) -> Struct:
    """For outputs that this package allocated, and that therefore need no checks."""
    for name, tensor in tensors.items():
        setattr(struct, name, tensor.data_ptr())
    return struct


def describe_call(
    logits: Tensor, arguments: Arguments, sequences: Arguments | None, states: Tensor | None = None
) -> tuple[Struct, Struct, int, int]:
    """The logits and the parameters, the number of slots, and the device."""
    device = logits.get_device()
    described, requests, rows_per_request = describe_logits(logits)
    slots = requests if arguments.get("slots") is None else count_slots(arguments, sequences, states)
    params = _abi.Params(PARAMS_SIZE)
    params.rows_per_request = rows_per_request or 1
    if others := bind_per_slot(params, arguments, slots, device):
        bind_others(params, others, arguments, described, slots, device)
    if sequences is not None:
        params.sequences = pointer(describe_sequences(sequences, device))
    if (others or sequences is not None) and described.vocab > LARGEST_VOCAB_WITHOUT_WORKSPACE:
        bind_workspace(params, described, logits.device)
    return described, params, slots, device


def states_address(states: Any, at_least: int, device: int) -> int | None:
    if states is None:
        return None
    count = states.numel() // STATE_WORDS if isinstance(states, Tensor) else 0
    return address("random", states, int64, (count if count > at_least else at_least, STATE_WORDS), device)


def describe_outputs(outputs: Arguments, of: int) -> Struct:
    described = pointing_to(_abi.Outputs(OUTPUTS_SIZE), outputs)
    described.of = of
    if "top_ids" in outputs:
        described.top_n = outputs["top_ids"].shape[-1]
    return described


def sample(
    logits: Tensor,
    arguments: Arguments,
    of: int,
    advance: bool,
    purpose: int,
    states: Tensor | None,
    sequences: Arguments | None,
    outputs: Arguments,
) -> None:
    described, params, slots, device = describe_call(logits, arguments, sequences, states)
    random = _abi.Random(RANDOM_SIZE, states_address(states, slots, device), not advance, purpose)
    enqueue(_abi.library.logitkit_sample, device, described, params, random, describe_outputs(outputs, of))


def score(
    logits: Tensor,
    arguments: Arguments,
    of: int,
    targets: Arguments,
    sequences: Arguments | None,
    outputs: Arguments,
) -> None:
    described, params, _, device = describe_call(logits, arguments, sequences)
    rows = tuple(logits.shape)[:-1]
    given = sized(_abi.Targets, address("tokens", targets.get("tokens"), int32, rows, device))
    if (mask := targets["kept_mask"]) is not None:
        given.kept_mask = address("kept_mask", mask, int32, (*rows, mask_words(described.vocab)), device)
    if (cutoff := targets["kept_cutoff"]) is not None:
        given.kept_cutoff = address("kept_cutoff", cutoff, int32, (*rows, 2), device)
    enqueue(_abi.library.logitkit_score, device, described, params, given, describe_outputs(outputs, of))


def dense(
    logits: Tensor,
    arguments: Arguments,
    logarithms: bool,
    processed: bool,
    sequences: Arguments | None,
    out: Tensor,
    outputs: Arguments,
) -> None:
    described, params, _, device = describe_call(logits, arguments, sequences)
    if out.dtype not in DENSE_DTYPES:
        raise TypeError(f"the output must have one of the dtypes {list(DENSE_DTYPES)}, not {out.dtype}")
    # The library checks for overlap itself, except where it is given the rows' addresses.
    if described.pointers and out.untyped_storage().data_ptr() == logits.untyped_storage().data_ptr():
        raise ValueError("out may share memory with the logits only if their rows are evenly spaced")
    written = pointing_to(sized(_abi.SoftmaxOutputs), outputs)
    rows = written.logits if processed else written.values
    rows.data, rows.stride = strided_rows("out", out, out.dtype, logits.shape, device)
    rows.dtype = DTYPE_CODES[out.dtype]
    rows.columns = described.vocab
    function = _abi.library.logitkit_log_softmax if logarithms else _abi.library.logitkit_softmax
    enqueue(function, device, described, params, written)


def top_k(logits: Tensor, scale: Any, bias: Tensor | None, outputs: Arguments) -> None:
    described, device = describe_logits(logits)[0], logits.get_device()
    params = sized(_abi.TopKParams, outputs["ids"].shape[-1])
    bind_only_per_slot(params, {"scale": scale}, described.rows, device)
    if bias is not None:
        bind_bias(params, bias, described.rows, described.vocab, device)
    enqueue(
        _abi.library.logitkit_top_k, device, described, params, pointing_to(sized(_abi.TopKOutputs), outputs)
    )


def verify(
    logits: Tensor,
    arguments: Arguments,
    drafts: Arguments,
    drafter: Arguments | None,
    states: Tensor | None,
    sequences: Arguments | None,
    outputs: Arguments,
) -> None:
    described, params, slots, device = describe_call(logits, arguments, sequences, states)
    requests, rows, vocab = logits.shape
    tokens = address("drafts", drafts.get("tokens"), int32, (requests, rows - 1), device)
    chains = sized(_abi.Drafts, tokens)
    for name, dtype in (("probabilities", float32), ("logits", logits.dtype)):
        if drafts.get(name) is not None:
            data, chains.stride = strided_rows(
                f"draft_{name}", drafts[name], dtype, (requests, rows - 1, vocab), device
            )
            setattr(chains, name, data)
    if chains.logits and not params.workspace:
        bind_workspace(params, described, logits.device)
    if drafter:
        bind_only_per_slot(chains, drafter, slots, device)
    random = _abi.Random(RANDOM_SIZE, states_address(states, slots, device))
    written = pointing_to(sized(_abi.VerifyOutputs), outputs)
    enqueue(_abi.library.logitkit_verify, device, described, params, chains, random, written)


def describe_slots(slots: Tensor | None, count: int, slot_count: int, status: Tensor) -> Struct:
    listed = sized(_abi.Slots, count, None, slot_count, status.data_ptr())
    if slots is not None:
        listed.slots = address("slots", slots, int32, (count,), status.get_device())
    return listed


def seed(
    seeds: Any, first_stream: int, position: Any, slots: Tensor | None, states: Tensor, status: Tensor
) -> None:
    device, count = states.get_device(), len(status)
    data = states_address(states, 0, device)
    given = sized(_abi.Seeds, 0, first_stream)
    if given.first_stream != first_stream:
        raise ValueError(f"first_stream must be from 0 to 2^32 - 1, but is {first_stream}")
    if isinstance(seeds, Tensor):
        given.seeds = address("seeds", seeds, int64, (count,), device)
    else:
        given.seed = seeds
    bind_only_per_slot(given, {"position": position}, count, device)
    enqueue(
        _abi.library.logitkit_seed, device, data, describe_slots(slots, count, len(states), status), given
    )


def load(
    tokens: Tensor,
    lengths: Tensor | None,
    logprobs: Tensor | None,
    starts: Arguments | None,
    slots: Tensor | None,
    sequences: Arguments,
    status: Tensor,
) -> None:
    device, count = status.get_device(), len(status)
    described = describe_sequences(sequences, device)
    histories = sized(_abi.Histories)
    bind_lists(histories.tokens, "tokens", tokens, lengths, count, device)
    if logprobs is not None:
        histories.logprobs = address("logprobs", logprobs, float32, tokens.shape, device)
    bind_only_per_slot(histories, starts or {}, count, device)
    listed = describe_slots(slots, count, described.slots, status)
    enqueue(_abi.library.logitkit_load, device, described, listed, histories)
