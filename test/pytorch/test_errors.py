"""Bad arguments raise an error that names them."""

import logitkit_torch as lk
import pytest
import torch

LOGITS = torch.zeros(3, 40)
CHAINS = torch.zeros(3, 2, 40)
INTS = torch.zeros(3, dtype=torch.int32)


def greedy(logits=LOGITS, **params):
    return lk.sample(logits, **{"temperature": 0, **params})


def sequences(slots=3, vocab=40):
    return lk.Sequences(slots, vocab, 4, device="cpu")


def states(count=3):
    return lk.random_states(count, device="cpu")


REFUSALS = {
    "logits must be a tensor": lambda: greedy([[0.0]]),
    "logits must have one of the dtypes": lambda: greedy(LOGITS.double()),
    "logits must be [requests, vocab]": lambda: greedy(LOGITS[0]),
    "logits must have contiguous rows": lambda: greedy(LOGITS[:, ::2]),
    "top_p has no strided memory": lambda: greedy(top_p=torch.ones(3, device="meta")),
    "logits has no strided memory": lambda: greedy(LOGITS.to_sparse()),
    "top_p must be a number or a tensor of torch.float32, not 'high'": lambda: greedy(top_p="high"),
    "max_new_tokens must fit torch.int32": lambda: greedy(max_new_tokens=2**70),
    "logits.vocab must be from 1": lambda: greedy(LOGITS[:, :0]),
    "top_p must have the dtype torch.float32": lambda: greedy(top_p=INTS),
    "top_k must have the dtype torch.int32": lambda: greedy(top_k=INTS.long()),
    "top_k must have the shape [3], not [2]": lambda: greedy(top_k=INTS[:2]),
    "top_p must be contiguous": lambda: greedy(top_p=LOGITS[:, 0]),
    "top_k must be a number or a tensor": lambda: greedy(top_k=2.5),
    "top_k must fit torch.int32": lambda: greedy(top_k=2**32 + 1),
    "keep_ties must fit torch.bool": lambda: greedy(keep_ties="no"),
    "params.min_p must be from 0 to 1": lambda: greedy(min_p=2),
    "topk is not a parameter": lambda: greedy(topk=2),
    "workspace is not a parameter": lambda: greedy(workspace=1),
    "banned must be a tensor": lambda: greedy(banned=[1]),
    "banned must have the shape [3, 2]": lambda: greedy(banned=INTS[:2][None]),
    "banned_lengths needs banned": lambda: greedy(banned_lengths=INTS),
    "sparse_bias_values must be a tensor": lambda: greedy(sparse_bias_tokens=INTS),
    "bias must have the shape [40]": lambda: greedy(bias=LOGITS[0, :39]),
    "bias must have contiguous rows": lambda: greedy(bias=LOGITS[0].expand(3, -1)),
    "grammar must have the shape [rows, at least 2]": lambda: greedy(grammar=INTS[:, None]),
    "grammar.rows must be at least": lambda: greedy(grammar=INTS[None]),
    "grammar has no rows": lambda: greedy(grammar=INTS.new_zeros(0, 2)),
    "slots needs slot_count": lambda: greedy(slots=INTS),
    "random must have the shape [3, 3], not [2, 3]": lambda: lk.sample(LOGITS, states(2)),
    "random must be a tensor": lambda: lk.sample(LOGITS, torch.Generator()),
    "random.advance must be false": lambda: lk.sample(CHAINS, states()),
    "stats must be a list of some of": lambda: greedy(stats="rank"),
    "of must be one of": lambda: greedy(of="last"),
    "top_n must be from 0 to 2048": lambda: greedy(top_n=-1),
    "need params.sequences": lambda: greedy(repetition_penalty=1.1),
    "sequences must be a Sequences": lambda: greedy(sequences=INTS),
    "sequences.vocab must equal": lambda: greedy(sequences=sequences(vocab=41)),
    "sequences.slots is less than": lambda: greedy(sequences=sequences(slots=2)),
    "Sequences needs slots >= 1": lambda: sequences(vocab=0),
    "tokens must have the shape [count, width]": lambda: sequences().load(INTS),
    "exceeds sequences.max_length": lambda: sequences().load(INTS.new_zeros(1, 5)),
    "prompt is not one of": lambda: sequences().load(INTS[None], prompt=1),
    "a seed must be an integer of 64 bits": lambda: lk.seed_states(states(), 2**64),
    "first_stream must be from 0": lambda: lk.seed_states(states(), 1, first_stream=-1),
    "tokens must have the dtype torch.int32": lambda: lk.score(LOGITS, INTS.long()),
    "kept_mask must have the shape [3, 2]": lambda: lk.score(LOGITS, INTS, kept_mask=INTS[:, None]),
    "no backward pass": lambda: lk.score(LOGITS.clone().requires_grad_(), INTS),
    "out must have the shape [3, 40]": lambda: lk.softmax(LOGITS, out=torch.zeros(3, 39)),
    "the output must have one of the dtypes": lambda: lk.softmax(LOGITS, dtype=torch.float64),
    "but out has torch.float32": lambda: lk.softmax(LOGITS, out=LOGITS, dtype=torch.float16),
    "overlaps an input": lambda: lk.softmax(LOGITS[:2], out=LOGITS[1:]),
    "out may share memory": lambda: lk.softmax(LOGITS[0].expand(3, -1), out=LOGITS),
    "k must be from 1 to 2048": lambda: lk.top_k(LOGITS, 0),
    "logits must be [requests, drafts + 1, vocab]": lambda: lk.verify(LOGITS, INTS),
    "drafts must have the shape [3, 1]": lambda: lk.verify(CHAINS, INTS),
    "draft_logits must have the dtype": lambda: lk.verify(
        CHAINS, INTS[:, None], draft_logits=CHAINS[:, 1:].half()
    ),
    "drafter needs draft_logits": lambda: lk.verify(CHAINS, INTS[:, None], drafter={"top_k": 1}),
}


@pytest.mark.parametrize("words", REFUSALS)
@pytest.mark.usefixtures("reference")
def test_refusal(words):
    with pytest.raises((TypeError, ValueError)) as raised:
        REFUSALS[words]()
    assert words in str(raised.value)


def test_host_tensors_are_refused():
    with pytest.raises(ValueError, match="needs its tensors on a CUDA device"):
        greedy()


def test_tensors_on_another_device_are_refused(gpu):
    with pytest.raises(ValueError, match="top_k is on cpu, but the call's first tensor is on cuda:0"):
        greedy(LOGITS.to(gpu), top_k=INTS)
    with pytest.raises(ValueError, match="sequences are on cuda:0"):
        greedy(sequences=lk.Sequences(3, 40, 4, device=gpu))
