"""logitkit on PyTorch tensors: sampling, scoring, softmax, top-k and draft verification."""

from ._calls import log_softmax, processed_logits, sample, score, softmax, top_k, verify
from ._helpers import check_status, join_sequences, pad_lists
from ._state import Sequences, random_states, seed_states
from ._types import Filters, Finish, Params, Rows, Stage, Stat, Status, Tokens, TopK, Verified

__all__ = [
    "Filters",
    "Finish",
    "Params",
    "Rows",
    "Sequences",
    "Stage",
    "Stat",
    "Status",
    "Tokens",
    "TopK",
    "Verified",
    "check_status",
    "join_sequences",
    "log_softmax",
    "pad_lists",
    "processed_logits",
    "random_states",
    "sample",
    "score",
    "seed_states",
    "softmax",
    "top_k",
    "verify",
]
