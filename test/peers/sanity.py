"""Whether a route did its job. The bounds are loose enough for bf16 arithmetic and for any rule on ties."""

import torch
from torch import Tensor
from workloads import MIN_P, TOP_K, TOP_N, TOP_P, Inputs

CHECKED_ROWS = 256
SLACK = 0.02


class WrongResultError(Exception):
    pass


def require(holds: Tensor | bool, otherwise: str) -> None:
    if not holds:
        raise WrongResultError(otherwise)


def nucleus(probabilities: Tensor, share: float) -> Tensor:
    ranked = probabilities.sort(descending=True).values
    kept = ranked.cumsum(-1) - ranked < share * ranked.sum(-1, keepdim=True)
    return probabilities >= ranked.gather(1, kept.sum(-1, keepdim=True) - 1)


def keepable(job: str, p: Tensor) -> Tensor:
    """For `top_k_top_p` it is the set of joint filtering, which holds that of top-k first."""
    top = p.amax(-1, keepdim=True)
    if job in ("greedy", "plain", "min_p"):
        return p >= top * {"greedy": 1, "plain": 0, "min_p": MIN_P * (1 - SLACK)}[job]
    kept = nucleus(p, TOP_P + SLACK)
    return kept & (p >= p.topk(TOP_K).values[:, -1:]) if job == "top_k_top_p" else kept


def check_tokens(job: str, p: Tensor, tokens: Tensor) -> None:
    require(((tokens >= 0) & (tokens < p.shape[1])).all(), "a token is outside the vocabulary")
    final = p * keepable(job, p)
    final /= final.sum(-1, keepdim=True)
    drawn, top = final.gather(1, tokens.long()[:, None]), final.amax(-1, keepdim=True)
    require((drawn > 0).all(), "a token is not in the kept set")
    chances = (final * (final == top)).sum(-1).clamp(max=1)
    allowed = 5 * (chances * (1 - chances)).sum().sqrt() + SLACK * len(p) + 1
    require(
        ((drawn == top).sum() - chances.sum()).abs() <= allowed, "the top token is drawn too seldom or often"
    )


def check_chains(x: Inputs, p: Tensor, tokens: Tensor) -> None:
    accepted = (tokens >= 0).sum(-1) - 1
    is_draft = torch.arange(x.drafts.shape[1], device=p.device) < accepted[:, None]
    require(
        (accepted >= 0).all() and (tokens[:, :-1] == x.drafts)[is_draft].all(),
        "the tokens are not the drafts",
    )
    drafts = x.drafts.long()[..., None]
    chances = (p[:, :-1].gather(2, drafts) / x.draft_probabilities.gather(2, drafts)).clamp(max=1)
    # No count from 0 to 4 has a deviation over 2.
    require(
        (accepted.sum() - chances.cumprod(1).sum()).abs() <= 5 * 2 * len(p) ** 0.5,
        "too few or many are accepted",
    )


def check(job: str, inputs: Inputs, result: Tensor) -> None:
    x, result = Inputs(*(tensor[:CHECKED_ROWS] for tensor in inputs)), result[:CHECKED_ROWS]
    p = x.logits.float().softmax(-1)
    if job == "verify":
        check_chains(x, p, result)
    elif job == "top_p_probs":
        kept = result > 0
        require(
            (kept <= keepable(job, p)).all() and ((p * kept).sum(-1) >= TOP_P - SLACK).all(),
            "not the nucleus",
        )
        require(
            torch.allclose(result, p * kept / (p * kept).sum(-1, keepdim=True), rtol=SLACK),
            "not renormalised",
        )
    elif job == "softmax":
        require(torch.allclose(result.float(), p, rtol=SLACK), "not the softmax")
    elif job in ("log_softmax", "top20_logprobs"):
        expected = x.logits.float().log_softmax(-1)
        if job == "top20_logprobs":
            result, expected = result.sort(descending=True).values, expected.topk(TOP_N).values
        require(torch.allclose(result.float(), expected, rtol=SLACK, atol=SLACK), "not the log-probs")
    else:
        check_tokens(job, p, result)
