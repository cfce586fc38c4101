"""Most tests run twice: on the GPU, and on host tensors with the CPU reference behind the C library.

Meson sets LOGITKIT_C_LIBRARY and LOGITKIT_C_ON_REFERENCE to those two libraries.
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
def reference(monkeypatch):
    from logitkit_torch import _abi, _cuda

    monkeypatch.setattr(_abi, "library", _abi.load(os.environ["LOGITKIT_C_ON_REFERENCE"]))
    monkeypatch.setattr(_cuda, "on_current_stream", lambda function, _, arguments: function(*arguments, None))
    return torch.device("cpu")


@pytest.fixture(params=["reference", "gpu"])
def device(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def ints(device):
    return lambda values: torch.tensor(values, dtype=torch.int32, device=device)


@pytest.fixture
def floats(device):
    return lambda values: torch.tensor(values, dtype=torch.float32, device=device)
