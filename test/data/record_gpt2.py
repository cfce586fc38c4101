"""Record GPT-2's next-token logits for the prompts in gpt2_prompts.txt, and its vocabulary.

Needs torch and transformers. Writes gpt2_logits.npy and gpt2_vocabulary.txt beside this file.
"""

from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "openai-community/gpt2"
HERE = Path(__file__).resolve().parent


def on_one_line(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL).eval()
    prompts = (HERE / "gpt2_prompts.txt").read_text(encoding="utf-8").splitlines()
    with torch.inference_mode():
        rows = [model(**tokenizer(prompt, return_tensors="pt")).logits[0, -1].numpy() for prompt in prompts]
    np.save(HERE / "gpt2_logits.npy", np.stack(rows).astype(np.float16))

    texts = (tokenizer.decode([token], clean_up_tokenization_spaces=False) for token in range(len(rows[0])))
    lines = "".join(f"{on_one_line(text)}\n" for text in texts)
    (HERE / "gpt2_vocabulary.txt").write_text(lines, encoding="utf-8")


if __name__ == "__main__":
    main()
