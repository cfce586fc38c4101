"""Bitmasks that xgrammar fills for real vocabularies work as they are."""

import json

import logitkit_torch as lk
import pytest
import torch
import xgrammar
from expect import assert_same_bits
from real_logits import MODELS, PROMPTS, STEPS, recording

SCHEMA = {
    "type": "object",
    "properties": {"animal": {"enum": ["cat", "dog", "owl"]}, "tame": {"type": "boolean"}},
    "required": ["animal", "tame"],
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    model = recording(request.param)
    tokenizer = xgrammar.TokenizerInfo(
        model.vocabulary, xgrammar.VocabType.BYTE_LEVEL, stop_token_ids=[model.end_id]
    )
    return model, tokenizer, xgrammar.GrammarCompiler(tokenizer)


def test_masked_rows_are_xgrammars_own(model, device):
    recorded, tokenizer, compiler = model
    grammar = compiler.compile_builtin_json_grammar()
    prefixes = ["", "{", '{"na', '{"a": ', '{"a": 1', '{"a": [tr', '{"a": "x\\', "{}"]
    bitmask = xgrammar.allocate_token_bitmask(len(prefixes), tokenizer.vocab_size)
    for row, prefix in enumerate(prefixes):
        matcher = xgrammar.GrammarMatcher(grammar)
        assert matcher.accept_string(prefix)
        matcher.fill_next_token_bitmask(bitmask, row)
    logits = recorded.logits[:, 0].float().contiguous()
    expected = logits.clone()
    xgrammar.apply_token_bitmask_inplace(expected, bitmask)
    assert expected.isinf().any(-1).all()
    assert_same_bits(
        lk.processed_logits(logits.to(device), grammar=bitmask.to(device)).values.cpu(), expected
    )

    rows = torch.tensor([2, -1], dtype=torch.int32, device=device)
    by_index = lk.processed_logits(
        logits[2:4].to(device), grammar=bitmask.to(device), grammar_row=rows
    ).values
    assert_same_bits(by_index.cpu(), torch.stack([expected[2], logits[3]]))


def test_constrained_draws_spell_the_schema(model, device):
    recorded, tokenizer, compiler = model
    grammar = compiler.compile_json_schema(json.dumps(SCHEMA), any_whitespace=False)
    matchers = [xgrammar.GrammarMatcher(grammar) for _ in PROMPTS]
    bitmask = xgrammar.allocate_token_bitmask(len(matchers), tokenizer.vocab_size)
    random = lk.random_states(len(matchers), device=device)
    pieces, texts = tokenizer.decoded_vocab, [b""] * len(matchers)
    for step in range(2 * STEPS):
        running = [row for row, matcher in enumerate(matchers) if not matcher.is_terminated()]
        for row in running:
            matchers[row].fill_next_token_bitmask(bitmask, row)
        logits = recorded.logits[:, step % STEPS].to(device)
        tokens = lk.sample(logits, random, grammar=bitmask.to(device), top_p=0.9).tokens.tolist()
        for row in running:
            assert matchers[row].accept_token(tokens[row])
            texts[row] += pieces[tokens[row]] if tokens[row] != recorded.end_id else b""
    assert all(matcher.is_terminated() for matcher in matchers)
    assert all(json.loads(text)["animal"] in ("cat", "dog", "owl") for text in texts)
