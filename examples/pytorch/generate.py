"""Generate text with a transformers model, and let logitkit choose every token.

python generate.py "The capital of France is" "Once upon a time" --top-p 0.9
"""

import argparse
from typing import Any

import logitkit_torch as lk
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer
from typing_extensions import Unpack

# Asking whether all have finished waits for the GPU, and a step past the end changes nothing.
STEPS_BETWEEN_POLLS = 8


@torch.inference_mode()
def generate(
    model: Any, prompts: list[list[int]], new_tokens: int, seed: int | None, **params: Unpack[lk.Params]
) -> lk.Sequences:
    device = model.device
    tokens, lengths = lk.pad_lists(prompts, device=device)
    width = tokens.shape[1]
    sequences = lk.Sequences(len(prompts), model.config.vocab_size, width + new_tokens, device=device)
    lk.check_status(sequences.load(tokens, lengths))
    random = lk.random_states(len(prompts), seed, device=device)
    params["max_new_tokens"] = new_tokens

    # The model has its padding on the left, where logitkit's histories have none.
    inputs: Tensor = torch.tensor([[0] * (width - len(prompt)) + prompt for prompt in prompts], device=device)
    attention = torch.arange(width + new_tokens, device=device) >= width - lengths[:, None]
    positions = (attention.cumsum(1) - 1).clamp(min=0)
    cache = None
    for step, end in enumerate(range(width, width + new_tokens), start=1):
        output = model(
            input_ids=inputs,
            attention_mask=attention[:, :end],
            position_ids=positions[:, end - inputs.shape[1] : end],
            past_key_values=cache,
            use_cache=True,
        )
        cache = output.past_key_values
        inputs = lk.sample(output.logits[:, -1], random, sequences=sequences, **params).tokens[:, None]
        if step % STEPS_BETWEEN_POLLS == 0 and sequences.finish.all():
            break
    return sequences


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Generate text with a transformers model and logitkit.")
    parser.add_argument("prompts", nargs="+", metavar="PROMPT")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name or a folder")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--new-tokens", type=int, default=40)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--temperature", type=float)
    parser.add_argument("--top-k", type=int)
    parser.add_argument("--top-p", type=float)
    parser.add_argument("--repetition-penalty", type=float)
    options = parser.parse_args(arguments)
    if options.new_tokens < 1 or not all(options.prompts):
        parser.error("--new-tokens must be at least 1, and no prompt may be empty")

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForCausalLM.from_pretrained(options.model).to(options.device).eval()
    end_ids = model.generation_config.eos_token_id
    sequences = generate(
        model,
        tokenizer(options.prompts).input_ids,
        options.new_tokens,
        options.seed,
        temperature=options.temperature,
        top_k=options.top_k,
        top_p=options.top_p,
        repetition_penalty=options.repetition_penalty,
        end_ids=None if end_ids is None else torch.tensor(end_ids, device=model.device).int().view(-1),
    )
    for slot, length in enumerate(sequences.lengths.tolist()):
        reason = lk.Finish(int(sequences.finish[slot])).name.lower()
        print(f"[{reason}, log-prob {sequences.logprob_sums[slot]:.2f}]")
        print(tokenizer.decode(sequences.tokens[slot, :length], skip_special_tokens=True))


if __name__ == "__main__":
    main()
