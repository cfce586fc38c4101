"""Conveniences for the edges of a loop. These copy from the host, or wait for the device."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ._state import Device
from ._types import Status

SEPARATOR = -1


def pad_lists(lists: Sequence[Sequence[int]], *, device: Device = "cuda") -> tuple[Tensor, Tensor]:
    """A list of tokens for each slot, as a tensor [slots, longest] and the lengths."""
    lengths = [len(tokens) for tokens in lists]
    width = max(lengths, default=0)
    rows = [[*tokens, *[SEPARATOR] * (width - len(tokens))] for tokens in lists]
    padded = torch.tensor(rows, dtype=torch.int32, device=device).view(len(rows), width)
    return padded, torch.tensor(lengths, dtype=torch.int32, device=device)


def join_sequences(sequences: Sequence[Sequence[int]], *, device: Device = "cuda") -> Tensor:
    """Sequences of tokens as one list, for `banned_sequences` and `stop_sequences`."""
    joined = [token for sequence in sequences for token in (*sequence, SEPARATOR)]
    return torch.tensor(joined, dtype=torch.int32, device=device)


def check_status(status: Tensor) -> None:
    """Raise a RuntimeError if any row is flagged. It waits for the device."""
    flagged = status.nonzero().tolist()
    if flagged:
        reason = Status(int(status[tuple(flagged[0])])).name
        raise RuntimeError(f"row {flagged[0]} has the status {reason} ({len(flagged)} flagged in all)")
