"""What lasts from step to step: random states and sequences."""

from typing import Any

import torch
from torch import Tensor
from typing_extensions import Unpack

from ._library import library
from ._operator import run
from ._slow_paths import require_tensor
from ._types import STAGES, Stage, Starts, code_of

Device = torch.device | str | int

STATE_WORDS = 3
# Where logitkit_sequence_state has its members.
STATE_BYTES = 32
LENGTH_AT, PROMPT_LENGTH_AT, FINISH_AT, LOGPROB_SUM_AT = 0, 4, 20, 24


def new_status(beside: Tensor, listed: Tensor, name: str) -> Tensor:
    require_tensor(name, listed)
    if listed.ndim == 0:
        raise ValueError(f"{name} must have at least one dimension")
    return beside.new_empty(listed.shape[0], dtype=torch.uint8)


def seed_states(
    states: Tensor,
    seeds: int | Tensor,
    *,
    slots: Tensor | None = None,
    first_stream: int = 0,
    position: int | Tensor = 0,
) -> Tensor:
    """Seed all the states, or those in `slots`, and return a status for each.

    With one seed the i-th gets the stream `first_stream + i`. An int64 tensor gives each its own seed.
    """
    require_tensor("states", states)
    if not isinstance(seeds, Tensor):
        if not isinstance(seeds, int) or not -(2**63) <= seeds < 2**64:
            raise ValueError(f"a seed must be an integer of 64 bits, not {seeds!r}")
        seeds = seeds if seeds < 2**63 else seeds - 2**64
    status = new_status(states, states, "states") if slots is None else new_status(states, slots, "slots")
    run("seed", (seeds, first_stream, position, slots), (states, status))
    return status


def random_states(count: int, seed: int | Tensor | None = None, *, device: Device = "cuda") -> Tensor:
    """A random state for each of `count` slots, as int64 [count, 3]. Copy a row to move its request.

    Without a seed, each state takes one from PyTorch's generator, so new states never repeat old ones.
    """
    states = torch.zeros((count, STATE_WORDS), dtype=torch.int64, device=device)
    if seed is None:
        seed = torch.randint(2**63 - 1, (count,), device=device)
    seed_states(states, seed)
    return states


class Sequences:
    """Each slot's prompt and output, which `sample` and `verify` extend. Slots start empty.

    `logprobs_of` is the stage whose log-probs are kept. With None a step is faster, and keeps none.
    """

    def __init__(
        self,
        slots: int,
        vocab: int,
        max_length: int,
        *,
        logprobs_of: Stage | None = "raw",
        device: Device = "cuda",
    ) -> None:
        count_words = library.logitkit_count_words(vocab, max_length)
        if slots < 1 or count_words == 0 or max_length >= 2**31:
            raise ValueError(
                "Sequences needs slots >= 1, vocab from 1 to 2^22, and max_length from 1 to 2^24"
            )
        tokens = torch.zeros((slots, max_length), dtype=torch.int32, device=device)
        self._parts: dict[str, Any] = {
            "vocab": vocab,
            "logprobs_of": code_of("logprobs_of", logprobs_of or "raw", STAGES),
            "tokens": tokens,
            "states": tokens.new_zeros((slots, STATE_BYTES), dtype=torch.uint8),
            "counts": tokens.new_empty((slots, count_words)),
            "logprobs": None
            if logprobs_of is None
            else torch.full_like(tokens, torch.nan, dtype=torch.float32),
        }
        self.load(tokens[:, :0])

    def load(
        self,
        tokens: Tensor,
        lengths: Tensor | None = None,
        *,
        slots: Tensor | None = None,
        logprobs: Tensor | None = None,
        **starts: Unpack[Starts],
    ) -> Tensor:
        """Put int32 histories [count, width] in the first slots or in `slots`. Returns their statuses."""
        status = new_status(self.tokens, tokens, "tokens")
        if tokens.ndim != 2:
            raise ValueError(f"tokens must have the shape [count, width], not {list(tokens.shape)}")
        run("load", (tokens, lengths, logprobs, starts, slots), (self._parts, status))
        return status

    def _member(self, offset: int, dtype: torch.dtype) -> Tensor:
        states: Tensor = self._parts["states"]
        return states.view(dtype)[:, offset // dtype.itemsize]

    @property
    def tokens(self) -> Tensor:
        """[slots, max_length], of which each row's first `lengths` count."""
        tokens: Tensor = self._parts["tokens"]
        return tokens

    @property
    def logprobs(self) -> Tensor | None:
        """Laid out like the tokens, and written for the generated ones."""
        logprobs: Tensor | None = self._parts["logprobs"]
        return logprobs

    @property
    def lengths(self) -> Tensor:
        return self._member(LENGTH_AT, torch.int32)

    @property
    def prompt_lengths(self) -> Tensor:
        return self._member(PROMPT_LENGTH_AT, torch.int32)

    @property
    def finish(self) -> Tensor:
        """A `Finish` for each slot."""
        return self._member(FINISH_AT, torch.uint8)

    @property
    def logprob_sums(self) -> Tensor:
        return self._member(LOGPROB_SUM_AT, torch.float64)
