"""From tensors to addresses. The C library cannot see dtypes, devices or sizes, so they are checked here.

A device is its index, as `Tensor.get_device` gives it.
"""

from collections.abc import Sequence
from ctypes import sizeof
from typing import Any, NoReturn

import torch
from torch import Tensor

from . import _abi
from ._abi import Struct

DTYPE_CODES = {
    torch.float32: 1,
    torch.float16: 2,
    torch.bfloat16: 3,
    torch.float8_e4m3fn: 4,
    torch.float8_e5m2: 5,
}
DENSE_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
LOGITS_SIZE = sizeof(_abi.Logits)


def mask_words(vocab: int) -> int:
    return (vocab + 31) // 32


def require_tensor(name: str, value: Any) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")


def refuse(
    name: str, tensor: Any, dtype: torch.dtype, shape: Sequence[int], device: int, layout: str
) -> NoReturn:
    require_tensor(name, tensor)
    if tensor.dtype != dtype:
        raise TypeError(f"{name} must have the dtype {dtype}, not {tensor.dtype}")
    if tensor.get_device() != device:
        wanted = f"cuda:{device}" if device >= 0 else "cpu"
        raise ValueError(f"{name} is on {tensor.device}, but the call's first tensor is on {wanted}")
    if tensor.shape != shape:
        raise ValueError(f"{name} must have the shape {list(shape)}, not {list(tensor.shape)}")
    raise ValueError(f"{name} must {layout}, but has the strides {list(tensor.stride())}")


def address(name: str, tensor: Any, dtype: torch.dtype, shape: tuple[int, ...], device: int) -> int:
    if (
        isinstance(tensor, Tensor)
        and tensor.dtype is dtype
        and tensor.get_device() == device
        and tensor.shape == shape
        and tensor.is_contiguous()
    ):
        return tensor.data_ptr()
    refuse(name, tensor, dtype, shape, device, "be contiguous")


def row_stride(shape: Sequence[int], strides: Sequence[int]) -> int | None:
    """The distance between rows, in up to three dimensions, if they are evenly spaced and do not overlap."""
    if len(shape) == 3 and shape[1] > 1:
        stride = strides[1] if shape[0] <= 1 or strides[0] == shape[1] * strides[1] else 0
    elif len(shape) > 1 and shape[0] > 1:
        stride = strides[0]
    else:
        return shape[-1]
    return stride if stride >= shape[-1] else None


def strided_rows(
    name: str, tensor: Any, dtype: torch.dtype, shape: tuple[int, ...], device: int
) -> tuple[int, int]:
    """The address of the first row, and the stride."""
    if (
        isinstance(tensor, Tensor)
        and tensor.dtype is dtype
        and tensor.get_device() == device
        and tensor.shape == shape
    ):
        if tensor.is_contiguous():
            return tensor.data_ptr(), shape[-1]
        strides = tensor.stride()
        stride = row_stride(shape, strides)
        if stride is not None and (strides[-1] == 1 or shape[-1] == 1):
            return tensor.data_ptr(), stride
    refuse(
        name, tensor, dtype, shape, device, "have contiguous rows that are evenly spaced and do not overlap"
    )


def row_addresses(logits: Tensor) -> Tensor:
    addresses = logits.new_full((), logits.data_ptr(), dtype=torch.int64)
    for size, stride in zip(logits.shape[:-1], logits.stride(), strict=False):
        steps = torch.arange(size, device=logits.device)
        addresses = addresses.unsqueeze(-1).add(steps, alpha=stride * logits.element_size())
    return addresses


def describe_logits(logits: Tensor) -> tuple[Struct, int, int]:
    """The struct, the number of requests, and the rows that each has."""
    code = DTYPE_CODES.get(logits.dtype)
    if code is None:
        raise TypeError(f"logits must have one of the dtypes {list(DTYPE_CODES)}, not {logits.dtype}")
    shape = logits.shape
    requests, each, vocab = shape if len(shape) == 3 else (shape[0], 1, shape[1])
    stride: int | None = vocab
    if not logits.is_contiguous():
        strides = logits.stride()
        if strides[-1] != 1 and vocab > 1:
            raise ValueError(f"logits must have contiguous rows, but have the strides {list(strides)}")
        stride = row_stride(shape, strides)
    if stride is not None:
        return (
            _abi.Logits(LOGITS_SIZE, logits.data_ptr(), code, requests * each, vocab, stride),
            requests,
            each,
        )
    described = _abi.Logits(LOGITS_SIZE, None, code, requests * each, vocab)
    described.owner = row_addresses(logits)
    described.pointers = described.owner.data_ptr()
    return described, requests, each
