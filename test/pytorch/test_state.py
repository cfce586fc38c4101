"""Random states and sequences."""

import logitkit_torch as lk
import pytest
import torch
from expect import assert_logprobs


@pytest.fixture
def flat(device):
    return torch.zeros(8, 1000, device=device)


def test_draws_do_not_repeat(flat, device):
    kept = lk.random_states(8, 1, device=device)
    draws = [lk.sample(flat, kept).tokens for _ in range(3)]
    draws += [lk.sample(flat, lk.random_states(8, device=device)).tokens for _ in range(3)]
    assert len({tuple(tokens.tolist()) for tokens in draws}) == 6
    assert all(len(set(tokens.tolist())) > 4 for tokens in draws)
    with pytest.raises(ValueError, match=r"random\.states is null"):
        lk.sample(flat)


def test_draws_repeat_when_asked(flat, device):
    def draw(seed=None, **options):
        torch.manual_seed(5)
        return lk.sample(flat, lk.random_states(8, seed, device=device), **options).tokens.tolist()

    assert draw() == draw()
    assert draw(2**64 - 1) == draw(-1) != draw(1)
    assert draw(1, purpose="draft") != draw(1)
    random = lk.random_states(8, 1, device=device)
    assert lk.sample(flat, random, advance=False).tokens.tolist() == lk.sample(flat, random).tokens.tolist()


def test_a_request_draws_the_same_in_any_slot(flat, device, ints):
    seeds = torch.arange(8, device=device) + 2**40
    random = lk.random_states(8, seeds, device=device)
    second = [lk.sample(flat, random).tokens for _ in range(2)][1]
    status = lk.seed_states(random, seeds[:3], slots=ints([6, 8, 1]), position=1)
    assert status.tolist() == [lk.Status.OK, lk.Status.BAD_PARAMETER, lk.Status.OK]
    assert lk.sample(flat[:2], random, slots=ints([1, 6])).tokens.tolist() == second[[2, 0]].tolist()


def test_streams_go_on_from_first_stream(flat, device):
    later = lk.random_states(3, device=device)
    lk.seed_states(later, 9, first_stream=5)
    assert torch.equal(
        lk.sample(flat[:3], later).tokens, lk.sample(flat, lk.random_states(8, 9, device=device)).tokens[5:]
    )


def test_penalties_see_what_was_loaded(device, ints):
    sequences = lk.Sequences(3, 4, 8, device=device)
    status = sequences.load(
        ints([[0, 1, 1, 2], [3, 9, 9, 9]]), ints([4, 2]), slots=ints([2, 0]), prompt_length=1
    )
    assert status.tolist() == [lk.Status.OK, lk.Status.BAD_PARAMETER]
    processed = lk.processed_logits(
        torch.full((1, 4), 8.0, device=device),
        sequences=sequences,
        slots=ints([2]),
        repetition_penalty=2,
        presence_penalty=1,
        frequency_penalty=0.25,
    )
    assert processed.values.tolist() == [[4, 2.5, 2.75, 8]]


def test_requests_finish_for_each_reason(device, ints, floats):
    logits = floats([[0, 1, 2, 3], [0, 1, 3, 2], [0, 3, 1, 2], [0, 1, 2, torch.nan]])
    sequences = lk.Sequences(4, 4, 8, device=device)
    sequences.load(ints([[0]] * 4))
    stop = {"end_ids": ints([3]), "stop_sequences": lk.join_sequences([[0, 1], [2, 2]], device=device)}
    for _ in range(5):
        lk.sample(logits, sequences=sequences, temperature=0, max_new_tokens=3, **stop)
    reasons = [lk.Finish.END_ID, lk.Finish.STOP_SEQUENCE, lk.Finish.LENGTH, lk.Finish.ERROR]
    assert sequences.finish.tolist() == reasons
    assert (sequences.lengths.tolist(), sequences.prompt_lengths.tolist()) == ([2, 3, 4, 1], [1] * 4)
    assert sequences.tokens[2, :4].tolist() == [0, 1, 1, 1]
    each = logits[0].double().log_softmax(0)[3]
    assert_logprobs(sequences.logprobs[2, 1:4], each.expand(3))
    assert_logprobs(sequences.logprob_sums[:3], each * floats([1, 2, 3]))


def test_sequences_keep_the_logprobs_that_are_asked_for(device, ints, floats):
    final, none = (lk.Sequences(1, 2, 4, logprobs_of=stage, device=device) for stage in ("final", None))
    final.load(ints([[0, 1]]), prompt_length=1, logprobs=floats([[0, -2]]))
    for sequences in (final, none):
        lk.sample(floats([[0, 1]]), sequences=sequences, temperature=0)
    assert final.logprob_sums.tolist() == [-2]
    assert none.logprobs is None
    assert none.logprob_sums.isnan().all()


def test_verify_commits_only_what_it_emits(device, ints):
    logits = torch.eye(4, device=device)[None, 1:]
    sequences = lk.Sequences(1, 4, 8, device=device)
    lk.verify(logits, ints([[1, 0]]), sequences=sequences, temperature=0)
    assert sequences.tokens[0, : sequences.lengths[0]].tolist() == [1, 2]
