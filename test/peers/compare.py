"""Usage: compare.py FOLDER. Times each route of logitkit, PyTorch and FlashInfer, and writes peers.csv there.

Compiling takes longer than timing, so processes compile side by side and then take turns on the idle GPU.
"""

import contextlib
import importlib.metadata
import itertools
import multiprocessing
import os
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import Barrier, Lock
from typing import Any

import results
import sanity
import torch
from flashinfer_routes import flashinfer_routes
from real_logits import recording
from routes import Route, logitkit_routes, pytorch_routes
from timing import in_graph
from workloads import JOBS, REAL_MODEL, Inputs, inputs_of_graph

SOURCES = ["synthetic", "real"]
BATCHES = [1, 32, 256, 1024]
# Two shares of the jobs that take about as long to compile.
LATER_JOBS = ["greedy", "top20_logprobs", "softmax", "log_softmax", "verify"]
SHARES = [[job for job in JOBS if job not in LATER_JOBS], LATER_JOBS]
TASKS = list(itertools.product(SOURCES, BATCHES, SHARES))


def prepare(source: str, batch: int, jobs: list[str]) -> list[tuple[Route, list[Inputs]]]:
    torch.cuda.set_stream(torch.cuda.Stream())
    with torch.device("cuda"):
        routes = [*logitkit_routes(batch), *pytorch_routes(), *flashinfer_routes()]
        inputs = {}
        for verifies in {job == "verify" for job in jobs}:
            torch.manual_seed(0)
            inputs[verifies] = inputs_of_graph(source, batch, verifies=verifies)
    work = [(route, inputs[route.job == "verify"]) for route in routes if route.job in jobs]
    for route, calls in work:
        if route.compiles:
            # A failure comes again when the route is timed, and is reported then.
            with contextlib.suppress(Exception):
                route.call(calls[0])
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    return work


def timed(route: Route, calls: list[Inputs]) -> float | None:
    """None for a route that fails, so that one run shows all that do."""
    try:
        microseconds, first = in_graph(lambda number: route.call(calls[number]))
        print(*route[:3], list(calls[0].logits.shape), f"{microseconds:.2f}", sep="\t", flush=True)
        sanity.check(route.job, calls[0], first)
    except Exception:
        print(f"{route[:3]} failed on {list(calls[0].logits.shape)}", traceback.format_exc(), file=sys.stderr)
        return None
    return microseconds


def measure(
    source: str, batch: int, jobs: list[str], all_compiled: Barrier, gpu: Lock
) -> list[dict[str, Any]]:
    try:
        work = prepare(source, batch, jobs)
    finally:
        all_compiled.wait()
    with gpu:
        start = time.monotonic()
        setting = {"source": source, "vocab": work[0][1][0].logits.shape[-1], "batch": batch}
        rows = [
            {
                "job": route.job,
                **setting,
                "library": route.library,
                "route": route.name,
                "us": timed(route, calls),
            }
            for route, calls in work
        ]
        torch.cuda.empty_cache()
        print(
            f"{source}, batch {batch}: {len(rows)} routes in {time.monotonic() - start:.1f} s",
            file=sys.stderr,
        )
    return rows


def main(folder: Path) -> None:
    gpu = torch.cuda.get_device_name()
    recording(REAL_MODEL)
    # The workers already fill the cores.
    os.environ |= {"TORCHINDUCTOR_COMPILE_THREADS": "1", "OMP_NUM_THREADS": "1"}
    spawn = multiprocessing.get_context("spawn")
    with multiprocessing.Manager() as shared, ProcessPoolExecutor(len(TASKS), spawn) as pool:
        turns = shared.Barrier(len(TASKS)), shared.Lock()
        shares = [pool.submit(measure, *task, *turns) for task in TASKS]
        rows = [row for share in shares for row in share.result()]
    rows.sort(key=lambda row: (SOURCES.index(row["source"]), JOBS.index(row["job"]), row["batch"]))
    versions = f"PyTorch {torch.__version__}, FlashInfer {importlib.metadata.version('flashinfer-python')}"
    results.write(folder / results.COMPARISON, rows, f"{gpu}, {versions}")
    if any(row["us"] is None for row in rows):
        sys.exit("Some routes failed, and have no time")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
