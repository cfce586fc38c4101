"""What is printed, and on which stream."""

import re
from pathlib import Path

import numpy as np

from expected import assert_accurate, entropy, log_softmax

DATA = Path(__file__).resolve().parent.parent / "data"
GPT2 = DATA / "gpt2_logits.npy"
PROMPTS = DATA / "gpt2_prompts.txt"
VOCABULARY = DATA / "gpt2_vocabulary.txt"
FLAGGED = np.array([[0, np.nan], [-np.inf, 1], [np.inf, 0], [-np.inf, -np.inf]], np.float32)


def test_flagged_rows_have_a_status_and_no_draws(each_sample):
    assert each_sample.rows(FLAGGED, "--draws=2") == [
        {"row": 0, "status": "bad_logit", "tokens": [], "logprobs": []},
        {"row": 1, "status": "ok", "tokens": [1, 1], "logprobs": [0, 0]},
        {"row": 2, "status": "bad_logit", "tokens": [], "logprobs": []},
        {"row": 3, "status": "nothing_to_draw", "tokens": [], "logprobs": []},
    ]


def test_text_has_a_line_for_each_row(sample):
    assert sample.text(FLAGGED, "--draws=2").splitlines()[2:] == [
        "row 0: flagged as bad_logit",
        "row 1 (entropy 0.000): 1 (0.000) 1 (0.000)",
        "row 2: flagged as bad_logit",
        "row 3: flagged as nothing_to_draw",
    ]


def test_without_a_gpu_it_says_so(sample):
    assert "CPU reference" in sample.text(FLAGGED)


def test_notes_leave_standard_output_to_the_json(sample):
    outcome = sample.run(sample.file_of(np.zeros(1)), "--json", "--time")
    assert outcome.stdout == '{"row":0,"status":"ok","tokens":[0],"logprobs":[0.0]}\n'
    assert "CPU reference" in outcome.stderr
    assert "One call" in outcome.stderr


def test_the_demo_shows_prompts_text_logprobs_entropy_and_time(each_sample):
    flags = ["--prompts", PROMPTS, "--vocabulary", VOCABULARY, "--top-k=1", "--draws=6", "--time"]
    _, *paragraphs, timing = each_sample.text(GPT2, *flags).split("\n\n")
    prompts = PROMPTS.read_text(encoding="utf-8").splitlines()
    words = VOCABULARY.read_text(encoding="utf-8").splitlines()
    logits = np.load(GPT2)
    assert [words[row.argmax()] for row in logits[:2]] == [" States", " Thursday"]
    for paragraph, prompt, row in zip(paragraphs, prompts, logits, strict=True):
        heading, draws = paragraph.split("\n", 1)
        shown_entropy = re.fullmatch(rf"{re.escape(prompt)} \.\.\. \(entropy (\S+)\):", heading)[1]
        shown_words, logprobs = zip(*re.findall(r'"(.*?)" \((\S+)\)', draws), strict=True)
        assert shown_words == (words[row.argmax()],) * 6
        assert_accurate(logprobs, log_softmax(row).max(), decimals=3)
        assert_accurate(shown_entropy, entropy(row), decimals=3)

    times = [float(time) for time in re.findall(r"([\d.]+) us", timing)]
    assert len(times) == (2 if each_sample.on_gpu else 1)
    assert min(times) > 0
    assert ("CUDA graph" if each_sample.on_gpu else "wall time") in timing


def test_text_files_must_match_the_logits(sample):
    assert "have 4 rows" in sample.refusal(FLAGGED, "--prompts", PROMPTS)
    assert "have 2 tokens" in sample.refusal(FLAGGED, "--vocabulary", VOCABULARY)


def test_a_failed_write_is_an_error(sample):
    with Path("/dev/full").open("w") as full:
        outcome = sample.run(GPT2, "--json", stdout=full)
    assert outcome.returncode == 1
    assert "could not write" in outcome.stderr
