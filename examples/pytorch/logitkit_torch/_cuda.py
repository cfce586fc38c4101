"""PyTorch's current device, stream and allocator.

The public forms of these cost more than the rest of a call. These are the ones that its compiled code uses.
"""

from typing import Any

import torch
from torch import _C, Tensor
from torch._C._dynamo.guards import _empty_strided_cuda  # type: ignore[attr-defined]

from ._abi import INVALID_ARGUMENT


def is_current(device: int) -> bool:
    return device >= 0 and device == _C._cuda_getDevice()


def empty_on_current_device(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    rank = len(shape)
    strides = (1,) if rank == 1 else (shape[1], 1) if rank == 2 else (shape[1] * shape[2], shape[2], 1)
    tensor: Tensor = _empty_strided_cuda(shape, strides, dtype)
    return tensor


def on_current_stream(function: Any, device: int, arguments: tuple[Any, ...]) -> Any:
    if is_current(device):
        return function(*arguments, _C._cuda_getCurrentRawStream(device))
    if device < 0:
        raise ValueError("logitkit needs its tensors on a CUDA device")
    with torch.cuda.device(device):
        return on_current_stream(function, device, arguments)


def enqueue(function: Any, device: int, *arguments: Any) -> None:
    result = on_current_stream(function, device, arguments)
    if result.code:
        error = ValueError if result.code == INVALID_ARGUMENT else RuntimeError
        raise error(result.message.decode())
