"""Loads the C library, and connects the extension to it and to PyTorch."""

import ctypes
import os
from ctypes import c_int32, c_int64
from pathlib import Path

from torch import _C, Tensor, cuda
from torch._C._dynamo.guards import _empty_strided_cuda  # type: ignore[attr-defined]

from . import _native


def load(path: str | Path) -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(path))
    except OSError as error:
        raise ImportError(
            f"{error}. Install logitkit_torch with pip, or set LOGITKIT_C_LIBRARY to a built liblogitkit-c.so"
        ) from None
    loaded.logitkit_count_words.argtypes = [c_int64, c_int32]
    loaded.logitkit_count_words.restype = c_int64
    return loaded


def connect(loaded: ctypes.CDLL) -> None:
    # The public forms cost more than the rest of a call. A PyTorch without CUDA has only those.
    device = getattr(_C, "_cuda_getDevice", cuda.current_device)
    stream = getattr(_C, "_cuda_getCurrentRawStream", lambda index: cuda.current_stream(index).cuda_stream)
    _native.connect(loaded._handle, Tensor, _empty_strided_cuda, device, stream)


library = load(os.environ.get("LOGITKIT_C_LIBRARY") or Path(__file__).with_name("liblogitkit-c.so"))
connect(library)
