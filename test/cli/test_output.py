"""What is printed, and on which stream."""

import re
from pathlib import Path

import numpy as np

DATA = Path(__file__).resolve().parent.parent / "data"
GPT2 = DATA / "gpt2_logits.npy"
PROMPTS = DATA / "gpt2_prompts.txt"
VOCABULARY = DATA / "gpt2_vocabulary.txt"
FLAGGED = np.array([[0, np.nan], [-np.inf, 1], [np.inf, 0], [-np.inf, -np.inf]], np.float32)


def test_flagged_rows_have_a_status_and_no_tokens(sample):
    assert sample.rows(FLAGGED, "--draws=2") == [
        {"row": 0, "status": "bad_logit", "tokens": []},
        {"row": 1, "status": "ok", "tokens": [1, 1]},
        {"row": 2, "status": "bad_logit", "tokens": []},
        {"row": 3, "status": "nothing_to_draw", "tokens": []},
    ]


def test_text_has_a_line_for_each_row(sample):
    assert sample.text(FLAGGED, "--draws=2").splitlines()[1:] == [
        "row 0: flagged as bad_logit",
        "row 1: 1 1",
        "row 2: flagged as bad_logit",
        "row 3: flagged as nothing_to_draw",
    ]


def test_without_a_gpu_it_says_so(sample):
    assert "CPU reference" in sample.text(FLAGGED, cpu=True)


def test_notes_leave_standard_output_to_the_json(sample):
    outcome = sample.run(sample.file_of(np.zeros(1)), "--json", "--time", cpu=True)
    assert outcome.stdout == '{"row":0,"status":"ok","tokens":[0]}\n'
    assert "CPU reference" in outcome.stderr
    assert "One call" in outcome.stderr


def test_the_demo_shows_prompts_text_and_time(sample):
    text = sample.text(GPT2, "--prompts", PROMPTS, "--vocabulary", VOCABULARY, "--temperature=0", "--time")
    words = VOCABULARY.read_text(encoding="utf-8").splitlines()
    best = [words[token] for token in np.load(GPT2).argmax(-1)]
    assert best[:2] == [" States", " Thursday"]
    for prompt, word in zip(PROMPTS.read_text(encoding="utf-8").splitlines(), best, strict=True):
        assert f'{prompt} ...\n  "{word}"\n' in text
    assert float(re.search(r"takes ([\d.]+) us", text)[1]) > 0


def test_text_files_must_match_the_logits(sample):
    assert "have 4 rows" in sample.refusal(FLAGGED, "--prompts", PROMPTS)
    assert "have 2 tokens" in sample.refusal(FLAGGED, "--vocabulary", VOCABULARY)


def test_a_failed_write_is_an_error(sample):
    with Path("/dev/full").open("w") as full:
        outcome = sample.run(GPT2, "--json", stdout=full)
    assert outcome.returncode == 1
    assert "could not write" in outcome.stderr
