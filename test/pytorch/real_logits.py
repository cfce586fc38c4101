"""Record the logits of real models while they continue some prompts.

    python test/pytorch/real_logits.py

Recordings go to LOGITKIT_RECORDINGS, or else to .deps/recordings. Whatever misses one makes it.
The models are OpenAI's GPT-2 (MIT licence) and Hugging Face's SmolLM2 (Apache 2.0 licence).
"""

import os
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

MODELS = {"gpt2": "openai-community/gpt2", "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}
FOLDER = Path(
    os.environ.get("LOGITKIT_RECORDINGS", Path(__file__).resolve().parents[2] / ".deps" / "recordings")
)
PROMPT_LENGTH = 8
STEPS = 24
# Each is cut to PROMPT_LENGTH tokens. Some invite repetition, so that the penalties and bans have work to do.
PROMPTS = [
    "The capital of France is Paris, and the capital of Spain",
    "def fibonacci(n):\n    if n < 2:",
    "one, two, three, one, two, three,",
    "Once upon a time there lived a very old king who",
    "To make bread at home, you will first need some",
    '{"name": "Ada", "languages": ["',
    "She said no. He said no. They said",
    "In a surprising result, scientists have found that the",
]


class Recording(NamedTuple):
    """`logits[p, s]` follows `tokens[p, : PROMPT_LENGTH + s]`."""

    tokens: Tensor
    logits: Tensor
    vocabulary: list[str]
    end_id: int


def record(model_name: str) -> Recording:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model_name)
    model = AutoModelForCausalLM.from_pretrained(model_name, dtype=torch.float32).eval()
    prompts = torch.tensor([ids[:PROMPT_LENGTH] for ids in tokenizer(PROMPTS).input_ids])
    generated = model.generate(
        prompts,
        attention_mask=torch.ones_like(prompts),
        do_sample=False,
        min_new_tokens=STEPS,
        max_new_tokens=STEPS,
        pad_token_id=tokenizer.eos_token_id,
        output_logits=True,
        return_dict_in_generate=True,
    )
    vocabulary = tokenizer.convert_ids_to_tokens(list(range(model.config.vocab_size)))
    return Recording(
        generated.sequences, torch.stack(generated.logits, dim=1), vocabulary, tokenizer.eos_token_id
    )


def recording(name: str) -> Recording:
    path = FOLDER / f"{name}.pt"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        torch.save(record(MODELS[name])._asdict(), unfinished)
        unfinished.replace(path)
    return Recording(**torch.load(path))


if __name__ == "__main__":
    for name in MODELS:
        print(FOLDER / f"{name}.pt", list(recording(name).logits.shape))
