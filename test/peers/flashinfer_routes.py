"""Every way that FlashInfer's Python offers to do each job on sm_90, starting from bf16 logits."""

import itertools
from collections.abc import Callable
from typing import Any

import flashinfer.cake_sampling as fused
import flashinfer.sampling as fi
import torch
from flashinfer.topk import top_k
from routes import Route, compiled
from torch import Tensor
from workloads import MIN_P, TOP_K, TOP_N, TOP_P, Inputs

LIBRARY = "FlashInfer"


def flashinfer_routes() -> list[Route]:
    offsets = itertools.count(step=2**32)

    def fresh() -> dict[str, Any]:
        """Its deterministic scans are slower, and with an offset it need not ask the generator."""
        return {"deterministic": False, "seed": 1, "offset": next(offsets)}

    def by_unsorted_top_k(x: Inputs) -> Tensor:
        values, ids = top_k(x.logits, TOP_K)
        place = fi.top_p_sampling_from_probs(values.softmax(-1, dtype=torch.float32), TOP_P, **fresh())
        tokens: Tensor = ids.gather(1, place[:, None])[:, 0]
        return tokens

    def top_k_top_p(**options: Any) -> Callable[[Inputs], Any]:
        return lambda x: fi.top_k_top_p_sampling_from_logits(x.logits, TOP_K, TOP_P, **fresh() | options)

    normalise = compiled(lambda values, logits: values - logits.float().logsumexp(-1, keepdim=True))
    from_logits: list[tuple[str, str, Callable[[Inputs], Any]]] = [
        ("greedy", "top_k", lambda x: top_k(x.logits, 1)[1][:, 0]),
        ("plain", "from logits", lambda x: fi.sampling_from_logits(x.logits, **fresh())),
        ("top_k_top_p", "from logits", top_k_top_p()),
        ("top_k_top_p", "from logits, deterministic", top_k_top_p(deterministic=True)),
        ("top_k_top_p", "from logits, joint", top_k_top_p(filter_apply_order="joint")),
        ("top_k_top_p", "unsorted top_k", by_unsorted_top_k),
        ("softmax", "softmax", lambda x: fi.softmax(x.logits)),
    ]
    from_probabilities: list[tuple[str, str, Callable[[Tensor, Inputs], Any]]] = [
        ("plain", "from probs", lambda p, _: fi.sampling_from_probs(p, **fresh())),
        (
            "top_k_top_p",
            "joint",
            lambda p, _: fi.top_k_top_p_sampling_from_probs(
                p, TOP_K, TOP_P, filter_apply_order="joint", **fresh()
            ),
        ),
        (
            "top_k_top_p",
            "cake_sampling",
            lambda p, _: fused.top_k_top_p_sampling_from_probs(
                p, TOP_K, TOP_P, philox_seed=1, philox_offset=next(offsets)
            ),
        ),
        ("top_p", "from probs", lambda p, _: fi.top_p_sampling_from_probs(p, TOP_P, **fresh())),
        ("min_p", "from probs", lambda p, _: fi.min_p_sampling_from_probs(p, MIN_P, **fresh())),
        ("top_p_probs", "renorm", lambda p, _: fi.top_p_renorm_probs(p, TOP_P)),
        (
            "verify",
            "chain",
            lambda p, x: fi.chain_speculative_sampling(x.draft_probabilities, x.drafts, p, **fresh())[0],
        ),
    ]

    def by_pytorch(logits: Tensor) -> Tensor:
        return logits.softmax(-1, dtype=torch.float32)

    softmaxes = {"its own": fi.softmax, "eager": by_pytorch, "compiled": compiled(by_pytorch)}

    def after(
        softmax: Callable[[Tensor], Tensor], call: Callable[[Tensor, Inputs], Any]
    ) -> Callable[[Inputs], Any]:
        return lambda x: call(softmax(x.logits.flatten(0, -2)).view(x.logits.shape), x)

    return [
        *(Route(job, LIBRARY, name, call) for job, name, call in from_logits),
        Route(
            "top20_logprobs", LIBRARY, "top_k", lambda x: normalise(top_k(x.logits, TOP_N)[0], x.logits), True
        ),
        *(
            Route(job, LIBRARY, f"{name} after {kind} softmax", after(softmax, call), kind == "compiled")
            for job, name, call in from_probabilities
            for kind, softmax in softmaxes.items()
        ),
    ]
