"""How logitkit and PyTorch do each job. A route takes one call's inputs."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import logitkit_torch as lk
import torch
from torch import Tensor
from workloads import DRAFTS, MIN_P, TOP_K, TOP_N, TOP_P, Inputs


class Route(NamedTuple):
    job: str
    library: str
    name: str
    call: Callable[[Inputs], Any]
    compiles: bool = False


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(function, fullgraph=True, dynamic=False)


def logitkit_routes(batch: int) -> list[Route]:
    random = lk.random_states(batch, 1, device=torch.get_default_device())
    zero, one, top_p, min_p = (torch.full((batch,), float(value)) for value in (0, 1, TOP_P, MIN_P))
    no_top_k, top_k = (torch.full((batch,), value, dtype=torch.int32) for value in (0, TOP_K))
    plain: lk.Params = {"temperature": one, "top_k": no_top_k, "top_p": one, "min_p": zero}
    nucleus: lk.Params = {**plain, "top_p": top_p}
    both: lk.Params = {**nucleus, "top_k": top_k}

    def sampling(params: lk.Params) -> Callable[[Inputs], Tensor]:
        return lambda x: lk.sample(x.logits, random, **params).tokens

    calls: dict[str, Callable[[Inputs], Any]] = {
        "greedy": sampling({**plain, "temperature": zero}),
        "plain": sampling(plain),
        "top_k_top_p": sampling(both),
        "top_p": sampling(nucleus),
        "min_p": sampling({**plain, "min_p": min_p}),
        "top20_logprobs": lambda x: (
            lk.sample(x.logits, random, stats=["raw_logprob"], top_n=TOP_N, **both).top_logprobs
        ),
        "softmax": lambda x: lk.softmax(x.logits, temperature=one).values,
        "log_softmax": lambda x: lk.log_softmax(x.logits, temperature=one).values,
        "top_p_probs": lambda x: lk.softmax(x.logits, dtype=torch.float32, **nucleus).values,
        "verify": lambda x: (
            lk.verify(x.logits, x.drafts, random, draft_probabilities=x.draft_probabilities, **plain).tokens
        ),
    }
    return [Route(job, "logitkit", "module", call) for job, call in calls.items()]


def draw(logits: Tensor) -> Tensor:
    """By the Gumbel trick, which needs no softmax. `rand` fuses when compiled, but is slower eagerly."""
    if torch.compiler.is_compiling():
        exponential = -torch.rand_like(logits, dtype=torch.float32).log()
    else:
        exponential = torch.empty_like(logits, dtype=torch.float32).exponential_()
    return (logits - exponential.log()).argmax(-1)


def nucleus_of_sorted(values: Tensor) -> Tensor:
    probabilities = values.softmax(-1, dtype=torch.float32)
    return values.masked_fill(probabilities.cumsum(-1) - probabilities >= TOP_P, -math.inf)


def draw_from_nucleus(values: Tensor, ids: Tensor) -> Tensor:
    return ids.gather(1, draw(nucleus_of_sorted(values))[:, None])[:, 0]


def top_p_probs(x: Inputs) -> Tensor:
    values, ids = x.logits.sort(descending=True)
    probabilities = nucleus_of_sorted(values).softmax(-1, dtype=torch.float32)
    return torch.empty_like(probabilities).scatter_(1, ids, probabilities)


def min_p(x: Inputs) -> Tensor:
    threshold = x.logits.amax(-1, keepdim=True).float() + math.log(MIN_P)
    return draw(x.logits.masked_fill(x.logits < threshold, -math.inf))


def verify(x: Inputs) -> Tensor:
    normalisers = x.logits.float().logsumexp(-1, keepdim=True)
    drafts = x.drafts.long()[..., None]
    p = (x.logits[:, :-1].gather(2, drafts) - normalisers[:, :-1]).exp()
    q = x.draft_probabilities.gather(2, drafts)
    accepted = (torch.rand_like(q) * q < p).cumprod(1).sum(1)
    request, row = torch.arange(len(drafts), device=q.device), accepted[:, 0]
    target = (x.logits[request, row] - normalisers[request, row]).exp()
    drafter = x.draft_probabilities[request, row.clamp(max=DRAFTS - 1)] * (accepted < DRAFTS)
    last = draw((target - drafter).clamp(min=0).log())[:, None]
    place = torch.arange(DRAFTS + 1, device=q.device)
    padded = torch.nn.functional.pad(x.drafts, (0, 1))
    return torch.where(place < accepted, padded, torch.where(place == accepted, last, -1))


def top_n_by_normaliser(x: Inputs) -> Tensor:
    return x.logits.topk(TOP_N).values - x.logits.float().logsumexp(-1, keepdim=True)


def pytorch_routes() -> list[Route]:
    either: dict[str, Callable[[Inputs], Tensor]] = {
        "greedy": lambda x: x.logits.argmax(-1),
        "plain": lambda x: draw(x.logits),
        "top_k_top_p": lambda x: draw_from_nucleus(*x.logits.topk(TOP_K)),
        "min_p": min_p,
        "top20_logprobs": top_n_by_normaliser,
        "softmax": lambda x: x.logits.softmax(-1),
        "log_softmax": lambda x: x.logits.log_softmax(-1),
        "verify": verify,
    }
    return [
        *(Route(job, "PyTorch", "eager", call) for job, call in either.items()),
        *(Route(job, "PyTorch", "compiled", compiled(call), compiles=True) for job, call in either.items()),
        Route("greedy", "PyTorch", "eager max", lambda x: x.logits.max(-1).indices),
        Route(
            "top20_logprobs",
            "PyTorch",
            "eager log_softmax",
            lambda x: x.logits.log_softmax(-1).topk(TOP_N).values,
        ),
        # These two are mostly a sort, which the compiler leaves to the eager kernel.
        Route("top_p", "PyTorch", "eager", lambda x: draw_from_nucleus(*x.logits.sort(descending=True))),
        Route("top_p_probs", "PyTorch", "eager", top_p_probs),
    ]
