"""What each call returns, against plain PyTorch."""

import logitkit_torch as lk
import pytest
import torch
from expect import assert_logprobs, assert_same_bits, unpacked

DTYPES = [torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2]
VOCAB = 77
STATS = ["raw_logprob", "tempered_logprob", "final_logprob", "rank", "entropy", "log_sum_exp"]
KEPT = ["kept_mask", "kept_size", "kept_cutoff"]

LAYOUTS = {
    "contiguous": lambda block: block[0],
    "padded and misaligned": lambda block: block[0, :, 1:-3],
    "last position": lambda block: block[:, -1],
    "one row": lambda block: block[1, 2:3],
    "one column": lambda block: block[0].T[:, :1],
    "expanded": lambda block: block[0, 0].expand(3, -1),
    "requests of rows": lambda block: block,
    "all but the last position": lambda block: block[:, :-1],
    "one position": lambda block: block[:, 2:3],
    "transposed": lambda block: block.transpose(0, 1),
    "no rows": lambda block: block[0, :0],
    "no positions": lambda block: block[:, :0],
}


@pytest.fixture
def logits(device):
    return 2 * torch.randn(5, VOCAB, device=device)


def at(rows, tokens):
    return rows.gather(-1, tokens.long()[..., None])[..., 0]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_dtype_and_layout(device, dtype, layout):
    logits = LAYOUTS[layout]((2 * torch.randn(3, 4, VOCAB, device=device)).to(dtype))
    expected = logits.double().log_softmax(-1)
    greedy = lk.sample(logits, temperature=0)
    assert torch.equal(greedy.tokens.long(), expected.argmax(-1))
    assert not greedy.status.any()
    assert_logprobs(lk.score(logits, greedy.tokens).raw_logprob, expected.amax(-1))
    assert_logprobs(lk.log_softmax(logits, dtype=torch.float32).values, expected)
    assert_same_bits(lk.top_k(logits, 1).values, logits.float().amax(-1, keepdim=True))
    probabilities = lk.softmax(logits).values
    wanted = dtype if dtype.itemsize > 1 else torch.float32
    torch.testing.assert_close(probabilities, expected.exp().to(wanted))


def test_every_stat(logits, device):
    drawn = lk.sample(
        logits,
        lk.random_states(5, device=device),
        temperature=0.5,
        top_k=9,
        stats=STATS + KEPT,
        top_n=3,
        of="final",
    )
    tempered = logits.double() / 0.5
    ninth = logits.topk(9)
    kept = logits >= ninth.values[:, -1:]
    final = tempered.masked_fill(~kept, -torch.inf).log_softmax(-1)
    assert_logprobs(drawn.raw_logprob, at(logits.double().log_softmax(-1), drawn.tokens))
    assert_logprobs(drawn.tempered_logprob, at(tempered.log_softmax(-1), drawn.tokens))
    assert_logprobs(drawn.final_logprob, at(final, drawn.tokens))
    assert torch.equal(drawn.rank.long(), 1 + (logits > at(logits, drawn.tokens)[:, None]).sum(-1))
    assert_logprobs(drawn.entropy, torch.special.entr(final.exp()).sum(-1))
    assert_logprobs(drawn.log_sum_exp, (ninth.values.double() / 0.5).logsumexp(-1))
    assert torch.equal(drawn.top_ids.long(), ninth.indices[:, :3])
    assert_logprobs(drawn.top_logprobs, final.topk(3).values)
    assert torch.equal(unpacked(drawn.kept_mask, VOCAB), kept)
    assert drawn.kept_size.tolist() == [9] * 5
    assert torch.equal(drawn.kept_cutoff[:, 0].view(torch.float32), ninth.values[:, -1])
    assert torch.equal(drawn.kept_cutoff[:, 1].long(), ninth.indices[:, -1])


@pytest.mark.parametrize("form", ["kept_mask", "kept_cutoff"])
def test_score_replays_a_kept_set(logits, device, form):
    drawn = lk.sample(logits, lk.random_states(5, device=device), top_p=0.7, stats=["final_logprob", form])
    scored = lk.score(logits, drawn.tokens, stats=["final_logprob"], **{form: getattr(drawn, form)})
    assert_same_bits(scored.final_logprob, drawn.final_logprob)


def test_draws_follow_the_distribution(device, floats):
    draws = 4000
    probabilities = floats([0.5, 0.3, 0.15, 0.05]).repeat(draws, 1)
    tokens = lk.sample(
        probabilities, lk.random_states(draws, device=device), are_probabilities=True, top_k=3
    ).tokens
    expected = floats([0.5, 0.3, 0.15, 0]) / 0.95
    deviation = (expected * (1 - expected) / draws).sqrt()
    assert ((tokens.bincount(minlength=4) / draws - expected).abs() <= 5 * deviation).all()


def test_filters_for_each_slot(device, floats, ints):
    logits = floats([0.4, 0.2, 0.2, 0.15, 0.05]).log().repeat(6, 1)

    def only(row):
        return torch.arange(6, device=device) == row

    kept = lk.softmax(
        logits,
        top_k=ints([3, 3, 0, 0, 2, 2]),
        top_p=floats([0.7, 0.7, 0.7, 0.7, 1, 1]),
        min_p=floats([0, 0, 0.45, 0.45, 0, 0]),
        top_p_unfiltered=only(1),
        min_p_last=only(3),
        keep_ties=only(5),
    ).values
    assert (kept > 0).sum(-1).tolist() == [2, 3, 2, 3, 2, 3]


def test_biases_and_lists(logits, device, floats, ints):
    bias = torch.randn(5, VOCAB + 3, device=device)[:, :VOCAB]
    banned, lengths = lk.pad_lists([[1], [], [2, 3], [], []], device=device)
    processed = lk.processed_logits(
        logits,
        scale=2,
        bias=bias,
        sparse_bias_tokens=ints([4, 5]),
        sparse_bias_values=floats([1, -2]),
        banned=banned,
        banned_lengths=lengths,
        allowed=ints([list(range(10))] * 5),
    ).values
    expected = 2 * logits + bias
    expected[:, 4:6] += floats([1, -2])
    expected[:, 10:] = expected[0, 1] = expected[2, 2:4] = -torch.inf
    assert_same_bits(processed, expected)
    assert_same_bits(lk.processed_logits(logits, bias=bias[0], banned=ints([])).values, logits + bias[0])


def test_top_k(logits, device):
    bias = torch.randn(VOCAB, device=device)
    top = lk.top_k(logits, 7, scale=0.5, bias=bias)
    expected = (0.5 * logits + bias).topk(7)
    assert_same_bits(top.values, expected.values)
    assert torch.equal(top.ids.long(), expected.indices)


def test_writing_in_place_spares_the_padding(device):
    block = torch.randn(4, VOCAB + 2, device=device)
    logits, before = block[:, 1:-1], block.clone()
    written = lk.log_softmax(logits, out=logits, entropy=True)
    expected = before[:, 1:-1].double().log_softmax(-1)
    assert written.values is logits
    assert_logprobs(logits, expected)
    assert_logprobs(written.entropy, torch.special.entr(expected.exp()).sum(-1))
    assert torch.equal(block[:, [0, -1]], before[:, [0, -1]])


def test_autograd_sees_a_write_in_place(logits):
    product = (logits * torch.ones_like(logits, requires_grad=True)).sum()
    lk.softmax(logits, out=logits)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_a_flagged_row_leaves_the_others_alone(logits):
    logits[3, 0] = torch.nan
    drawn = lk.sample(logits, temperature=0)
    assert drawn.status.tolist() == [0, 0, 0, lk.Status.BAD_LOGIT, 0]
    lk.check_status(drawn.status[:3])
    with pytest.raises(RuntimeError, match=r"row \[3\] has the status BAD_LOGIT"):
        lk.check_status(drawn.status)


def test_rows_that_are_left_out_are_zero(logits, device):
    skip = torch.arange(5, device=device) % 2 == 0
    drawn = lk.sample(logits, temperature=0, skip=skip)
    assert torch.equal(drawn.tokens.long(), logits.argmax(-1).masked_fill(skip, 0))
    assert lk.sample(logits[None], temperature=0, row_count=2).tokens[0].tolist() == [
        *logits.argmax(-1)[:2].tolist(),
        0,
        0,
        0,
    ]


def test_list_masks_over_a_large_vocabulary(device, ints):
    logits = torch.arange(2**18 + 5, device=device).float()[None]
    assert lk.sample(logits, temperature=0, banned=ints([2**18 + 4])).tokens.tolist() == [2**18 + 3]


def test_verify_with_tokens_alone_is_plain_decoding(device):
    logits = torch.randn(2, 6, VOCAB, device=device)[:, -4:]
    random = lk.random_states(2, 7, device=device)
    plain = torch.stack([lk.sample(logits[:, row], random).tokens for row in range(4)], dim=1)
    drafts = plain[:, :3].clone()
    drafts[1, 1] = (drafts[1, 1] + 1) % VOCAB
    random = lk.random_states(2, 7, device=device)
    verified = lk.verify(logits, drafts, random, logprobs=True)
    assert verified.tokens.tolist() == [plain[0].tolist(), [*plain[1, :2].tolist(), -1, -1]]
    assert (verified.emitted.tolist(), verified.accepted.tolist()) == ([4, 2], [3, 1])
    assert random[:, 1].tolist() == [4, 2]
    assert_logprobs(verified.logprobs[0], at(logits[0].double().log_softmax(-1), plain[0]))


@pytest.mark.parametrize("form", ["probabilities", "logits"])
def test_verify_accepts_the_overlap_of_target_and_drafter(device, floats, form):
    requests = 3000
    target, drafter = floats([0.6, 0.3, 0.1]), floats([0.2, 0.3, 0.5])
    rows = drafter.repeat(requests, 1, 1)
    drafts = rows[:, 0].multinomial(1).int()
    given = {"draft_probabilities": rows}
    if form == "logits":
        given = {"draft_logits": 3 * rows.log(), "drafter": {"temperature": 3}}
    verified = lk.verify(
        target.log().repeat(requests, 2, 1), drafts, lk.random_states(requests, device=device), **given
    )
    five_deviations = 5 * 0.5 / requests**0.5
    assert abs(verified.accepted.float().mean() - torch.minimum(target, drafter).sum()) < five_deviations
    assert (verified.tokens[:, 0].bincount() / requests - target).abs().max() < five_deviations
