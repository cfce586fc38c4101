"""The extension that ../native builds. Launches are called by name, through `_operator.run`."""

from collections.abc import Callable
from typing import Any, TypeVar

from torch import Tensor

_Result = TypeVar("_Result")

def connect(
    library_handle: int,
    tensor_type: type[Tensor],
    empty_strided: Callable[..., Tensor],
    current_device: Callable[[], int] | None,
    current_stream: Callable[[int], int],
    /,
) -> None: ...
def allocate(beside: Tensor, plan: tuple[type[_Result], tuple[Any, ...]], /) -> _Result | None: ...
