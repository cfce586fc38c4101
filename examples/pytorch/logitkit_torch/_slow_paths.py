"""What the extension leaves to Python: explaining a refusal, and the rare steps that need PyTorch."""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor


def require_tensor(name: str, value: Any) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")


def mismatch(name: str, tensor: Tensor, dtype: str, shape: list[int], device: int, layout: str) -> Exception:
    if tensor.dtype != getattr(torch, dtype):
        return TypeError(f"{name} must have the dtype torch.{dtype}, not {tensor.dtype}")
    if tensor.get_device() != device:
        wanted = f"cuda:{device}" if device >= 0 else "cpu"
        return ValueError(f"{name} is on {tensor.device}, but the call's first tensor is on {wanted}")
    if list(tensor.shape) != shape:
        return ValueError(f"{name} must have the shape {shape}, not {list(tensor.shape)}")
    return ValueError(f"{name} must {layout}, but has the strides {list(tensor.stride())}")


def refuse_shared_memory(out: Tensor, logits: Tensor) -> None:
    if out.untyped_storage().data_ptr() == logits.untyped_storage().data_ptr():
        raise ValueError("out may share memory with the logits only if their rows are evenly spaced")


def row_addresses(logits: Tensor) -> Tensor:
    addresses = logits.new_full((), logits.data_ptr(), dtype=torch.int64)
    for size, stride in zip(logits.shape[:-1], logits.stride(), strict=False):
        steps = torch.arange(size, device=logits.device)
        addresses = addresses.unsqueeze(-1).add(steps, alpha=stride * logits.element_size())
    return addresses


def new_bytes(beside: Tensor, count: int) -> Tensor:
    return beside.new_empty(count, dtype=torch.uint8)


def enter_device(device: int) -> ExitStack:
    """Makes the device current until the result is closed."""
    if device < 0:
        raise ValueError("logitkit needs its tensors on a CUDA device")
    entered = ExitStack()
    entered.enter_context(torch.cuda.device(device))
    return entered
