"""Most tests run twice: on the GPU, and on host tensors with the CPU reference behind the C library.

Meson sets LOGITKIT_C_LIBRARY and LOGITKIT_C_ON_REFERENCE to those two libraries, and builds the extension.
"""

import os
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "examples" / "pytorch"))


@pytest.fixture(autouse=True)
def repeatable():
    torch.manual_seed(0)


@pytest.fixture
def gpu():
    if not torch.cuda.is_available():
        stop = pytest.fail if os.environ.get("LOGITKIT_REQUIRE_GPU") == "1" else pytest.skip
        stop("needs a GPU")
    return torch.device("cuda", 0)


@pytest.fixture
def reference():
    from logitkit_torch import _library, _native

    on_host = _library.load(os.environ["LOGITKIT_C_ON_REFERENCE"])
    _native.connect(
        on_host._handle, torch.Tensor, torch._C._dynamo.guards._empty_strided_cpu, None, lambda _: 0
    )
    yield torch.device("cpu")
    _library.connect(_library.library)


@pytest.fixture(params=["reference", "gpu"])
def device(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def ints(device):
    return lambda values: torch.tensor(values, dtype=torch.int32, device=device)


@pytest.fixture
def floats(device):
    return lambda values: torch.tensor(values, dtype=torch.float32, device=device)
