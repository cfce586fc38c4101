"""From keyword arguments to the members of the C structs."""

from collections.abc import Mapping
from ctypes import sizeof
from typing import Any

import torch
from torch import Tensor, float32, int32, uint8

from . import _abi
from ._abi import Struct
from ._tensors import address, mask_words, require_tensor, strided_rows

Arguments = Mapping[str, Any]

ELEMENT_DTYPES = {_abi.Float: float32, _abi.Int: int32, _abi.Bool: torch.bool}
PER_SLOT_DTYPES = {
    struct: {name: ELEMENT_DTYPES[kind] for name, kind in struct._fields_ if kind in ELEMENT_DTYPES}
    for struct in (_abi.Params, _abi.TopKParams, _abi.Drafts, _abi.Seeds, _abi.Histories)
}
LISTS = {name for name, kind in _abi.Params._fields_ if kind is _abi.Lists}
# Each of these is read with the parameter that it belongs to.
COMPANIONS = {f"{name}_lengths": name for name in LISTS} | {
    "sparse_bias_values": "sparse_bias_tokens",
    "grammar_row": "grammar",
    "slot_count": "slots",
}
SEQUENCES_SIZE = sizeof(_abi.Sequences)


def bind_per_slot(struct: Struct, arguments: Arguments, slots: int, device: int) -> list[str]:
    """Sets the members that take a number or a tensor, and returns the names of the other arguments."""
    dtypes = PER_SLOT_DTYPES[type(struct)]
    shape = (slots,)
    others = []
    for name, value in arguments.items():
        if value is None:
            continue
        dtype = dtypes.get(name)
        if dtype is None:
            others.append(name)
        elif isinstance(value, Tensor):
            getattr(struct, name).array = address(name, value, dtype, shape, device)
        else:
            member = getattr(struct, name)
            try:
                member.value = value
            except TypeError:
                raise TypeError(f"{name} must be a number or a tensor of {dtype}, not {value!r}") from None
            # ctypes wraps an integer that does not fit, and takes anything as a bool.
            if dtype is not float32 and member.value != value:
                raise ValueError(f"{name} must fit {dtype}, but is {value!r}")
            member.has_value = True
    return others


def bind_only_per_slot(struct: Struct, arguments: Arguments, slots: int, device: int) -> None:
    for name in bind_per_slot(struct, arguments, slots, device):
        raise TypeError(f"{name} is not one of {list(PER_SLOT_DTYPES[type(struct)])}")


def bind_lists(lists: Struct, name: str, tokens: Any, lengths: Any, slots: int, device: int) -> None:
    require_tensor(name, tokens)
    is_shared = tokens.ndim == 1 and lengths is None
    width = tokens.shape[-1] if tokens.ndim else 1
    data = address(name, tokens, int32, (width,) if is_shared else (slots, width), device)
    if width == 0:
        return
    lists.data = data
    lists.stride = 0 if is_shared else width
    if lengths is None:
        lists.length = _abi.Int(width, True)
    else:
        lists.length.array = address(f"{name}_lengths", lengths, int32, (slots,), device)


def bind_bias(struct: Struct, bias: Any, slots: int, vocab: int, device: int) -> None:
    require_tensor("bias", bias)
    if bias.ndim == 1:
        struct.bias = address("bias", bias, float32, (vocab,), device)
    else:
        struct.bias, struct.bias_stride = strided_rows("bias", bias, float32, (slots, vocab), device)


def bind_grammar(params: Struct, arguments: Arguments, slots: int, vocab: int, device: int) -> None:
    grammar, row = arguments["grammar"], arguments.get("grammar_row")
    require_tensor("grammar", grammar)
    words = mask_words(vocab)
    shape = tuple(grammar.shape)
    if len(shape) != 2 or shape[1] < words:
        raise ValueError(f"grammar must have the shape [rows, at least {words}], not {list(shape)}")
    params.grammar, params.grammar_stride = strided_rows("grammar", grammar, int32, shape, device)
    if shape[0] == 0 and slots > 0:
        raise ValueError("grammar has no rows")
    params.grammar_rows = shape[0]
    if row is not None:
        params.grammar_row = address("grammar_row", row, int32, (slots,), device)


def bind_workspace(params: Struct, logits: Struct, device: torch.device) -> None:
    params.workspace_bytes = _abi.library.logitkit_workspace_bytes(logits.rows, logits.vocab)
    params.owner = torch.empty(params.workspace_bytes, dtype=uint8, device=device)
    params.workspace = params.owner.data_ptr()


def describe_sequences(sequences: Arguments, device: int) -> Struct:
    """`Sequences` allocates these together, so only their device can be wrong."""
    tokens = sequences["tokens"]
    if tokens.get_device() != device:
        raise ValueError(
            f"sequences are on {tokens.device}, and not on the device of the call's first tensor"
        )
    slots, max_length = tokens.shape
    logprobs = sequences.get("logprobs")
    return _abi.Sequences(
        SEQUENCES_SIZE,
        slots,
        sequences["vocab"],
        max_length,
        sequences["logprobs_of"],
        logprobs is None,
        sequences["states"].data_ptr(),
        tokens.data_ptr(),
        None if logprobs is None else logprobs.data_ptr(),
        sequences["counts"].data_ptr(),
    )


def count_slots(arguments: Arguments, sequences: Arguments | None, states: Tensor | None) -> int:
    if arguments.get("slot_count") is not None:
        return int(arguments["slot_count"])
    if sequences is not None:
        return int(sequences["tokens"].shape[0])
    if states is None:
        raise TypeError(
            "slots needs slot_count, sequences or random states, to tell how many slots there are"
        )
    require_tensor("random", states)
    return len(states)


def bind_others(
    params: Struct, names: list[str], arguments: Arguments, logits: Struct, slots: int, device: int
) -> None:
    for name in names:
        value = arguments[name]
        if name in LISTS:
            bind_lists(getattr(params, name), name, value, arguments.get(f"{name}_lengths"), slots, device)
            if name == "sparse_bias_tokens":
                values = arguments.get("sparse_bias_values")
                params.sparse_bias_values = address(
                    "sparse_bias_values", values, float32, value.shape, device
                )
        elif name == "grammar":
            bind_grammar(params, arguments, slots, logits.vocab, device)
        elif name == "bias":
            bind_bias(params, value, slots, logits.vocab, device)
        elif name == "slots":
            requests = logits.rows // params.rows_per_request
            params.slots = address("slots", value, int32, (requests,), device)
            params.slot_count = slots
        elif name == "are_probabilities":
            logits.are_probabilities = value
        elif name not in COMPANIONS:
            raise TypeError(f"{name} is not a parameter")
        elif arguments.get(COMPANIONS[name]) is None:
            raise TypeError(f"{name} needs {COMPANIONS[name]}")
