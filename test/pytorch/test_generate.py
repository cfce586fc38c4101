"""The decoding loop of examples/pytorch, on a small model with random weights."""

import generate
import pytest
import tokenizers
import torch
import transformers as hf

WORDS = [f"w{index}" for index in range(50)]
END = 3


@pytest.fixture
def model():
    config = hf.GPT2Config(
        vocab_size=len(WORDS),
        n_embd=32,
        n_layer=2,
        n_head=2,
        initializer_range=0.3,
        bos_token_id=END,
        eos_token_id=END,
    )
    return hf.GPT2LMHeadModel(config).eval()


def by_transformers(model, prompt, **options):
    inputs = torch.tensor([prompt], device=model.device)
    return model.generate(inputs, do_sample=False, max_new_tokens=20, pad_token_id=END, **options)[0].tolist()


def test_greedy_decoding_is_that_of_transformers(model, device, ints):
    model.to(device)
    prompts = [[5, 6, 7, 8], [9], [10, 11]]
    params = {"temperature": 0, "repetition_penalty": 1.5, "no_repeat_ngram": 2, "end_ids": ints([END])}
    sequences = generate.generate(model, prompts, 20, None, **params)
    for slot, prompt in enumerate(prompts):
        expected = by_transformers(model, prompt, repetition_penalty=1.5, no_repeat_ngram_size=2)
        assert sequences.tokens[slot, : sequences.lengths[slot]].tolist() == expected


def test_the_script_prints_the_text(model, device, tmp_path, capsys):
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(WORDS)}, "w0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    hf.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(tmp_path)
    model.save_pretrained(tmp_path)
    generate.main(["w5 w6", f"--model={tmp_path}", f"--device={device}", "--new-tokens=20", "--top-k=1"])
    expected = " ".join(WORDS[token] for token in by_transformers(model.to(device), [5, 6]))
    assert capsys.readouterr().out.splitlines()[-1] == expected
