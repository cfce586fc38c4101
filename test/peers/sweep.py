"""Usage: sweep.py FOLDER. Times the PyTorch module's overhead, for common calls and over odd shapes."""

import ctypes
import itertools
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import logitkit_torch as lk
import results
import torch
from logitkit_torch import _library
from timing import CALLS_PER_GRAPH, in_graph, on_device, on_host
from torch import Tensor

DTYPES = [torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2]
VOCABS = [256, 32001, 50257, 151936, 201088, 2_600_000]
BATCHES = [2, 3, 17, 64, 133, 300, 4096, 20000]
MAX_BYTES = 8e9
CALLS = ["sample", "score", "softmax", "top_k", "verify", "log_softmax", "greedy"]

Call = Callable[[], Any]


def each(batch: int, value: float) -> Tensor:
    return torch.full(
        (batch,), value, dtype=torch.int32 if isinstance(value, int) else torch.float32, device="cuda"
    )


def calls_on(logits: Tensor) -> dict[str, Call]:
    batch = len(logits)
    random, tokens = lk.random_states(batch), each(batch, 1)
    temperature, top_k, top_p, min_p = (each(batch, value) for value in (0.8, 50, 0.9, 0.0))
    chains = logits[: batch // 2 * 2].unflatten(0, (-1, 2))
    drafts = tokens[: batch // 2, None]
    return {
        "greedy": lambda: lk.sample(logits, temperature=0),
        "sample, with 3 numbers": lambda: lk.sample(logits, random, temperature=0.8, top_k=50, top_p=0.9),
        "sample": lambda: lk.sample(
            logits, random, temperature=temperature, top_k=top_k, top_p=top_p, min_p=min_p
        ),
        "score": lambda: lk.score(logits, tokens),
        "softmax": lambda: lk.softmax(logits, temperature=temperature),
        "log_softmax": lambda: lk.log_softmax(logits),
        "top_k": lambda: lk.top_k(logits, 20),
        "verify": lambda: lk.verify(chains, drafts, random),
    }


def serving_step(logits: Tensor) -> Call:
    batch, vocab = logits.shape
    random, sequences = lk.random_states(batch), lk.Sequences(batch, vocab, 8192)
    params: lk.Params = {
        "temperature": each(batch, 0.8),
        "top_k": each(batch, 50),
        "top_p": each(batch, 0.9),
        "repetition_penalty": each(batch, 1.1),
        "grammar": torch.full((batch, (vocab + 31) // 32), -1, dtype=torch.int32, device="cuda"),
        "slots": torch.randperm(batch, dtype=torch.int32, device="cuda"),
    }
    return lambda: lk.sample(logits, random, sequences=sequences, stats=["raw_logprob"], **params)


def library_without_launches() -> ctypes.CDLL:
    """It links the real library, for the functions that it does not replace."""
    here = Path(__file__).resolve().parent
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "no_launch.so")
        compiler = ["c++", "-shared", "-fPIC", f"-I{here.parents[1] / 'include'}", "-Wl,--no-as-needed"]
        subprocess.run([*compiler, here / "no_launch.cpp", _library.library._name, "-o", built], check=True)
        return _library.load(built)


def common_calls() -> Iterator[dict[str, Any]]:
    logits = torch.randn(32, 128256, dtype=torch.bfloat16, device="cuda").mul_(4)
    names = {"sample": "sample, with 4 tensor parameters"}
    calls = calls_on(logits) | {
        "sample, with 6 tensor parameters, sequences and a log-prob": serving_step(logits)
    }
    stand_in = library_without_launches()
    for name, call in calls.items():
        whole = on_host(call, 100, 25)
        _library.connect(stand_in)
        without_c = on_host(call, 100, 25)
        _library.connect(_library.library)
        yield {"call": names.get(name, name), "host_us": whole, "in_c_us": whole - without_c}


def odd_shape(name: str, dtype: torch.dtype, vocab: int, batch: int, padding: int) -> dict[str, Any]:
    logits = torch.empty(batch, padding + vocab, dtype=dtype, device="cuda")[:, padding:]
    row = (4 * torch.randn(vocab, device="cuda")).to(dtype)
    logits.copy_(row)
    calls = calls_on(logits)
    if not (calls["greedy"]().tokens == row.float().argmax()).all():
        sys.exit(f"The greedy token is wrong for {dtype} {list(logits.shape)}")
    call = calls[name]
    lk.check_status(call().status)

    def eagerly() -> None:
        for _ in range(CALLS_PER_GRAPH):
            call()

    return {
        "call": name,
        "dtype": str(dtype).removeprefix("torch."),
        "vocab": vocab,
        "batch": batch,
        "misaligned": int(padding > 0),
        "host_us": on_host(call, CALLS_PER_GRAPH, 3),
        "eager_us": on_device(eagerly),
        "graph_us": in_graph(lambda _: call().status)[0],
    }


def odd_shapes() -> Iterator[dict[str, Any]]:
    """Each shape gets the next call, dtype and alignment. The three cycles are coprime, so they mix."""
    shapes = itertools.product(VOCABS, BATCHES)
    settings = zip(itertools.cycle(CALLS), itertools.cycle(DTYPES), itertools.cycle([0, 1, 3]))
    for (vocab, batch), (name, dtype, padding) in zip(shapes, settings, strict=False):
        written = (4 if dtype.itemsize == 1 else dtype.itemsize) if name.endswith("softmax") else 0
        if vocab * batch * (dtype.itemsize + written) <= MAX_BYTES:
            yield odd_shape(name, dtype, vocab, batch, padding)


def main(folder: Path) -> None:
    torch.cuda.set_stream(torch.cuda.Stream())
    conditions = (
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, Python {platform.python_version()}"
    )
    results.write(folder / results.OVERHEAD, list(common_calls()), conditions)
    results.write(folder / results.SWEEP, list(odd_shapes()), conditions)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
