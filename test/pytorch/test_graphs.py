"""Streams, CUDA graphs and torch.compile."""

import logitkit_torch as lk
import pytest
import torch
from expect import assert_same_bits
from logitkit_torch import _operator

ROWS, VOCAB = 4, 300


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def new_state(device):
    sequences = lk.Sequences(ROWS, VOCAB, 64, device=device)
    return lk.random_states(ROWS, 3, device=device), sequences


def step(logits, top_p, random, sequences):
    """The first draw's outputs are unused, and the second depends on it through both kinds of state."""
    lk.sample(logits, random, sequences=sequences, top_p=top_p)
    drawn = lk.sample(
        logits,
        random,
        sequences=sequences,
        top_p=top_p,
        top_k=20,
        presence_penalty=2.0,
        stats=["rank"],
        top_n=2,
    )
    return drawn.tokens, drawn.rank, drawn.top_logprobs


def assert_same_state(actual, expected):
    assert_same_bits(actual[0][:, :2], expected[0][:, :2])
    for name in ("tokens", "lengths", "logprob_sums"):
        assert_same_bits(getattr(actual[1], name), getattr(expected[1], name))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled_steps_equal_eager_ones(device, backend):
    logits = torch.randn(ROWS, 3, VOCAB + 1, device=device)[:, -1, 1:]
    top_p = torch.linspace(0.5, 1, ROWS, device=device)
    compiled = torch.compile(step, backend=backend, fullgraph=True)
    ours, eager = new_state(device), new_state(device)
    for _ in range(3):
        assert_same_bits(compiled(logits, top_p, *ours), step(logits, top_p, *eager))
    assert_same_state(ours, eager)
    assert ours[0][:, 1].tolist() == [6] * ROWS


def test_every_other_call_compiles(device):
    def calls(logits, drafts, scratch, random, sequences):
        lk.seed_states(random, 2**63 + 1)
        sequences.load(drafts, presence_start=0)
        lk.log_softmax(scratch, out=scratch)
        verified = lk.verify(
            logits,
            drafts,
            random,
            draft_logits=logits[:, 1:],
            drafter={"temperature": 2.0},
            sequences=sequences,
        )
        scored = lk.score(logits[:, :-1], drafts, temperature=0.5, stats=["tempered_logprob"])
        probabilities = lk.softmax(
            logits[:, 0], sequences=sequences, presence_penalty=1, keep_ties=True, top_k=9
        )
        return tuple(verified), scored.tempered_logprob, probabilities.values, tuple(lk.top_k(logits, 3))

    logits = torch.randn(ROWS, 2, VOCAB, device=device)
    drafts = torch.randint(VOCAB, (ROWS, 1), dtype=torch.int32, device=device)
    ours, eager = ((logits[:, 0].clone(), *new_state(device)) for _ in range(2))
    assert_same_bits(
        torch.compile(calls, fullgraph=True)(logits, drafts, *ours), calls(logits, drafts, *eager)
    )
    assert_same_bits(ours[0], eager[0])
    assert_same_state(ours[1:], eager[1:])


def test_compiled_code_follows_sizes_and_numbers_that_change(device):
    def draw(logits, random, temperature, top_k):
        return lk.sample(logits, random[: len(logits)], temperature=temperature, top_k=top_k).tokens

    compiled = torch.compile(draw, fullgraph=True, dynamic=True)
    ours, eager = (lk.random_states(9, 1, device=device) for _ in range(2))
    for rows, temperature, top_k in [(4, 0.5, 5), (7, 0.5, 50), (8, 2.0, 200)]:
        logits = torch.randn(rows, VOCAB, device=device)
        assert_same_bits(compiled(logits, ours, temperature, top_k), draw(logits, eager, temperature, top_k))
    assert_same_bits(ours, eager)


def test_compiled_code_makes_fresh_states_each_time(gpu):
    compiled = torch.compile(
        lambda logits: lk.sample(logits * 2, lk.random_states(ROWS)).tokens, fullgraph=True
    )
    flat = torch.zeros(ROWS, VOCAB, device=gpu)
    assert len({tuple(compiled(flat).tolist()) for _ in range(3)}) == 3


def test_the_operator_writes_only_what_it_declares(device, monkeypatch):
    operator, launches = _operator.launch, []
    monkeypatch.setattr(_operator, "is_compiling", lambda: True)
    state = new_state(device)
    monkeypatch.setattr(_operator, "launch", lambda *arguments: launches.append(arguments))
    step(torch.randn(ROWS, VOCAB, device=device), 0.9, *state)
    monkeypatch.setattr(_operator, "is_compiling", lambda: False)
    assert len(launches) == 2
    for arguments in launches:
        torch.library.opcheck(operator, arguments, test_utils=["test_schema", "test_faketensor"])


def test_replays_equal_eager_steps_and_see_new_parameters(gpu):
    logits, top_p = torch.randn(ROWS, VOCAB, device=gpu), torch.ones(ROWS, device=gpu)
    ours, eager = new_state(gpu), new_state(gpu)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step(logits, top_p, *ours)
    for share in (1, 0.6, 0.1):
        top_p.fill_(share)
        logits.normal_()
        graph.replay()
        assert_same_bits(captured, step(logits, top_p, *eager))
    assert_same_state(ours, eager)


def test_a_graph_holds_calls_that_allocate_scratch_or_make_states(gpu):
    logits = torch.zeros(ROWS, 3, VOCAB, device=gpu)[:, 1:]
    drafts = torch.ones(ROWS, 1, dtype=torch.int32, device=gpu)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        verified = lk.verify(logits, drafts, lk.random_states(ROWS), draft_logits=logits[:, :1])
    seen = set()
    for _ in range(3):
        graph.replay()
        assert verified.accepted.tolist() == [1] * ROWS
        seen.add(tuple(verified.tokens[:, 1].tolist()))
    assert len(seen) == 3


def test_work_goes_on_the_current_stream(gpu):
    logits = torch.zeros(ROWS, VOCAB, device=gpu)
    lk.sample(logits, temperature=0)
    logits[:, 6].fill_(1)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        logits[:, 7].fill_(2)
        assert lk.sample(logits, temperature=0).tokens.tolist() == [7] * ROWS


def test_work_goes_on_the_tensors_device(gpu):
    last = torch.cuda.device_count() - 1
    logits = torch.eye(ROWS, device=torch.device("cuda", last))
    with torch.cuda.device(gpu):
        tokens = lk.sample(logits, temperature=0).tokens
        assert torch.cuda.current_device() == gpu.index
    assert (tokens.device.index, tokens.tolist()) == (last, list(range(ROWS)))


@pytest.mark.parametrize("compiles", [False, True])
def test_logits_are_not_copied(gpu, compiles):
    def draw(logits):
        return lk.sample(logits[:, :-1, 1:], temperature=0).tokens

    logits = torch.randn(8, 9, 50000, device=gpu)
    draw = torch.compile(draw, fullgraph=True) if compiles else draw
    draw(logits)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    assert torch.equal(draw(logits).cpu().long(), logits.cpu()[:, :-1, 1:].argmax(-1))
    assert torch.cuda.max_memory_allocated() - before < logits[0, 0].nbytes
