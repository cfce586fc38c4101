"""On real logits, kept sets and log-probs are those of transformers' logits processors.

Its processors run in float32, as logitkit's do, and must give the same bits. Its temperature and filters run
in float64, so that their own rounding does not count. Two things may then make a kept set differ:

- A token within the contract's 2e-6 of the top-p or min-p boundary. The set must then lie between the two
  that transformers gives with the parameters moved that far each way.
- Equal logits at the top-p cutoff, of which transformers keeps whichever its sort put last. `keep_ties` keeps
  them all.
"""

import functools

import logitkit_torch as lk
import pytest
import torch
import transformers as hf
from expect import BOUNDARY, assert_logprobs, assert_same_bits, packed, unpacked
from real_logits import MODELS, PROMPT_LENGTH, PROMPTS, STEPS, recording

SWITCHES = {"min_p_last": True, "keep_ties": True}
FILTERS = {
    "temperature": {"temperature": 0.7},
    "top_k": {"top_k": 50},
    "top_p": {"top_p": 0.9},
    "min_p": {"min_p": 0.05},
    "all": {"temperature": 1.3, "top_k": 200, "top_p": 0.8, "min_p": 0.02},
}
PROCESSORS = ["sequence_bias", "repetition_penalty", "no_repeat_ngram", "bad_words", "min_new_tokens"]
MIN_NEW_TOKENS = 10

recorded = functools.cache(recording)


@pytest.fixture(params=MODELS)
def model(request):
    return recorded(request.param)


def filtered(scores, temperature=1.0, top_k=None, top_p=None, min_p=None, slack=0.0):
    """In the order of `generate`. A positive slack keeps more."""
    warpers = [
        hf.TemperatureLogitsWarper(temperature),
        top_k and hf.TopKLogitsWarper(top_k),
        top_p and hf.TopPLogitsWarper(top_p + slack),
        min_p and hf.MinPLogitsWarper(min_p * (1 - slack)),
    ]
    return hf.LogitsProcessorList(filter(None, warpers))(None, scores.double())


def with_ties(scores, kept):
    return scores >= scores.masked_fill(~kept, torch.inf).amin(-1, keepdim=True)


def check_filters(logits, scores, filters, record_property, **processors):
    """`scores` are the logits after transformers' processors."""
    theirs = filtered(scores, **filters)
    theirs_kept = theirs.isfinite()
    params = {**filters, **processors, **SWITCHES}
    logprobs = lk.log_softmax(logits, dtype=torch.float32, **params).values
    kept = logprobs.isfinite()

    equal = (kept == theirs_kept).all(-1)
    at_boundary = (kept != (with_ties(scores, theirs_kept) if "top_p" in filters else theirs_kept)).any(-1)
    if at_boundary.any():
        rows = scores[at_boundary]
        least, most = (filtered(rows, **filters, slack=slack).isfinite() for slack in (-BOUNDARY, BOUNDARY))
        assert (least <= kept[at_boundary]).all()
        assert (kept[at_boundary] <= with_ties(rows, most)).all()
    record_property(
        "rows equal, tied, at the boundary",
        [int(n.sum()) for n in (equal, ~equal & ~at_boundary, at_boundary)],
    )
    assert equal.any()
    assert_logprobs(logprobs[equal], theirs[equal].log_softmax(-1))

    if not equal.all():
        # Given transformers' own set, the other rows must agree too.
        last_kept = scores.masked_fill(~theirs_kept, torch.inf).argmin(-1)
        scored = lk.score(
            logits, last_kept.int(), kept_mask=packed(theirs_kept), stats=["final_logprob"], **params
        )
        assert_logprobs(scored.final_logprob, theirs.log_softmax(-1).gather(1, last_kept[:, None])[:, 0])
    return logprobs


def check_sample(logits, logprobs, **params):
    """`sample` draws from the distribution that was compared."""
    random = lk.random_states(len(logits), device=logits.device)
    drawn = lk.sample(logits, random, stats=["kept_mask", "final_logprob"], **params, **SWITCHES)
    assert torch.equal(unpacked(drawn.kept_mask, logits.shape[1]), logprobs.isfinite())
    assert_same_bits(drawn.final_logprob, logprobs.gather(1, drawn.tokens.long()[:, None])[:, 0])
    assert drawn.final_logprob.isfinite().all()


@pytest.mark.parametrize("name", FILTERS)
def test_filters(model, device, name, record_property):
    logits = model.logits.flatten(0, 1).to(device, torch.float32)
    check_filters(logits, logits, FILTERS[name], record_property)


@pytest.mark.parametrize("name", ["top_k", "all"])
def test_filters_on_bf16_with_its_many_ties(model, device, name, record_property):
    logits = model.logits.flatten(0, 1).to(device, torch.bfloat16)
    logprobs = check_filters(logits, logits.float(), FILTERS[name], record_property)
    check_sample(logits, logprobs, **FILTERS[name])


def test_top_p_without_keep_ties_keeps_as_many_as_transformers(model, device):
    logits = model.logits.flatten(0, 1).to(device, torch.bfloat16)
    sizes = lk.sample(
        logits, lk.random_states(len(logits), device=device), top_p=0.9, stats=["kept_size"]
    ).kept_size
    least, most = (
        filtered(logits, top_p=0.9, slack=slack).isfinite().sum(-1) for slack in (-BOUNDARY, BOUNDARY)
    )
    assert ((least <= sizes) & (sizes <= most)).all()


def both_forms(model, name, device):
    """A processor of transformers, and logitkit's parameters for it. Its tokens are the model's own."""
    tokens = model.tokens.tolist()
    phrases = [row[start : start + length] for row in tokens for start, length in ((9, 1), (11, 2), (15, 3))]
    if name == "repetition_penalty":
        return hf.RepetitionPenaltyLogitsProcessor(1.3), {name: 1.3}
    if name == "no_repeat_ngram":
        return hf.NoRepeatNGramLogitsProcessor(3), {name: 3}
    if name == "bad_words":
        return hf.NoBadWordsLogitsProcessor(phrases), {
            "banned_sequences": lk.join_sequences(phrases, device=device)
        }
    if name == "min_new_tokens":
        end_ids = [model.end_id, tokens[0][12]]
        ours = {name: MIN_NEW_TOKENS, "end_ids": torch.tensor(end_ids, dtype=torch.int32, device=device)}
        return hf.MinNewTokensLengthLogitsProcessor(PROMPT_LENGTH, MIN_NEW_TOKENS, end_ids), ours

    # A sparse bias is unconditional, so each row lists the phrases whose start its history ends with.
    biases = {tuple(phrase): 0.5 * index - 5.25 for index, phrase in enumerate(phrases)}
    dense = torch.zeros(len(PROMPTS), STEPS, len(model.vocabulary))
    for (*start, last), bias in biases.items():
        for prompt, row in enumerate(tokens):
            for step, end in enumerate(range(PROMPT_LENGTH, PROMPT_LENGTH + STEPS)):
                dense[prompt, step, last] += bias if row[end - len(start) : end] == start else 0
    dense = dense.flatten(0, 1).to(device)
    ids, lengths = lk.pad_lists([row.nonzero()[:, 0].tolist() for row in dense], device=device)
    values = dense.gather(1, ids.long().clamp(min=0))
    ours = {"sparse_bias_tokens": ids, "sparse_bias_tokens_lengths": lengths, "sparse_bias_values": values}
    return hf.SequenceBiasLogitsProcessor(biases), ours


def processed(model, names, device):
    """The logits, what transformers makes of them, and logitkit's parameters. Each row is a slot."""
    forms = [both_forms(model, name, device) for name in names]
    theirs = hf.LogitsProcessorList(processor for processor, _ in forms)
    logits = model.logits.float()
    scores = torch.stack(
        [theirs(model.tokens[:, : PROMPT_LENGTH + s], logits[:, s]) for s in range(STEPS)], dim=1
    )
    assert not torch.equal(scores, logits)

    histories = model.tokens.repeat_interleave(STEPS, dim=0).to(device, torch.int32)
    lengths = torch.arange(STEPS, dtype=torch.int32, device=device).repeat(len(PROMPTS)) + PROMPT_LENGTH
    sequences = lk.Sequences(len(histories), logits.shape[-1], histories.shape[1], device=device)
    lk.check_status(sequences.load(histories, lengths, prompt_length=PROMPT_LENGTH))
    params = {name: value for _, ours in forms for name, value in ours.items()} | {"sequences": sequences}
    return logits.flatten(0, 1).to(device), scores.flatten(0, 1).to(device), params


@pytest.mark.parametrize("name", PROCESSORS)
def test_processor(model, device, name):
    logits, scores, params = processed(model, [name], device)
    assert_same_bits(lk.processed_logits(logits, **params).values, scores)


def test_every_processor_and_filter_at_once(model, device, record_property):
    logits, scores, params = processed(model, PROCESSORS, device)
    logprobs = check_filters(logits, scores, FILTERS["all"], record_property, **params)
    check_sample(logits, logprobs, **FILTERS["all"], **params)
