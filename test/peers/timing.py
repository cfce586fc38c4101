"""Timing on the device, by the method of docs/benchmarks.md, and on the host. All in microseconds."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

CALLS_PER_GRAPH = 20
REPLAYS = 5


def on_device(work: Callable[[], object]) -> float:
    """The time of one of the CALLS_PER_GRAPH calls that `work` makes."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times = []
    for _ in range(1 + REPLAYS):
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return float(statistics.median(times[1:])) * 1000 / CALLS_PER_GRAPH


def in_graph(call: Callable[[int], Any]) -> tuple[float, Any]:
    """The time of a call, which is given its number, and what the first one returned.

    The current stream must not be the default one, which cannot be captured.
    """
    call(0)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        first = call(0)
        for number in range(1, CALLS_PER_GRAPH):
            call(number)
    return on_device(graph.replay), first


def on_host(call: Callable[[], object], calls: int, rounds: int) -> float:
    """How long a call takes to return. A round must fit in CUDA's queue of launches, or it would wait."""
    times = []
    for _ in range(1 + rounds):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]) * 1e6 / calls
