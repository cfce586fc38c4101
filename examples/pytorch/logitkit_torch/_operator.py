"""The operator that stands for a launch in a compiled graph.

Eager calls go round it, since the dispatcher alone takes longer than they do. Outputs are allocated in the
graph and passed in as written, like the random states and the sequences. So the operator returns nothing, and
the compiler can neither merge, reorder nor drop launches that change state.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from . import _native
from ._outputs import Plan, Result, cached, new_outputs
from ._slow_paths import require_tensor

Number = int | float | bool


@torch.library.custom_op(
    "logitkit::launch",
    mutates_args=["written"],
    schema="(str call, str layout, Tensor[] read, Tensor(a!)[] written, Scalar[] numbers) -> ()",
    tags=[torch.Tag.needs_exact_strides],
)
def launch(call: str, layout: str, read: list[Tensor], written: list[Tensor], numbers: list[Number]) -> None:
    sources = {"read": iter(read), "written": iter(written), "number": iter(numbers)}

    def decode(word: str) -> Any:
        if word.startswith("{"):
            pairs = (item.split("=") for item in word[1:].split(",") if item)
            return {name: decode(source) for name, source in pairs}
        if word.startswith("("):
            return tuple(map(decode, word[1:].split(",")))
        return None if word == "none" else next(sources[word])

    getattr(_native, call)(*map(decode, layout.split()))


def record(call: str, read: tuple[Any, ...], written: tuple[Any, ...]) -> None:
    """An argument is a tensor, a number, None, or a dict or tuple of them. The layout says where it went."""
    tensors: dict[str, list[Tensor]] = {"read": [], "written": []}
    numbers: list[Number] = []

    def encode(value: Any, use: str) -> str:
        if value is None:
            return "none"
        if isinstance(value, dict):
            return "{" + ",".join([name + "=" + encode(item, use) for name, item in value.items()])
        if isinstance(value, tuple):
            return "(" + ",".join([encode(item, use) for item in value])
        if isinstance(value, Tensor):
            tensors[use].append(value.detach() if value.requires_grad else value)
            return use
        numbers.append(value)
        return "number"

    words = [encode(value, "read") for value in read] + [encode(value, "written") for value in written]
    launch(call, " ".join(words), tensors["read"], tensors["written"], numbers)


def run(call: str, read: tuple[Any, ...], written: tuple[Any, ...]) -> None:
    if is_compiling():
        record(call, read, written)
    else:
        getattr(_native, call)(*read, *written)


def run_planned(
    call: str,
    plan: Callable[..., Plan[Result]],
    options: tuple[Any, ...],
    logits: Tensor,
    params: Mapping[str, Any],
    read: tuple[Any, ...],
    written: tuple[Any, ...],
) -> Result:
    """Allocates the outputs that `plan` gives for the logits and the options, and runs the call on them."""
    require_tensor("logits", logits)
    # The library writes nothing for a row that is left out.
    zeroed = params.get("skip") is not None or params.get("row_count") is not None
    if is_compiling():
        planned = plan(logits.shape, *options)
    else:
        planned = cached(plan, logits.shape, options)
        outputs: Result | None = None if zeroed else _native.allocate(logits, planned)
        if outputs is not None:
            getattr(_native, call)(logits, params, *read, *written, outputs)
            return outputs
    outputs = new_outputs(logits.new_zeros if zeroed else logits.new_empty, planned)
    run(call, (logits, params, *read), (*written, outputs))
    return outputs
