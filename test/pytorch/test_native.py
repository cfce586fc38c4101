"""What the extension must do by hand: counting references, and switching devices."""

import gc
import sys
import weakref
from unittest import mock

import logitkit_torch as lk
import pytest
import torch
from logitkit_torch import _library, _native, _slow_paths


def test_calls_and_refusals_keep_no_references(device, ints, floats):
    logits, top_p, drafts = torch.zeros(2, 3, 8, device=device)[:, 1:], floats([1, 1]), ints([[0], [0]])

    def calls():
        with pytest.raises(TypeError, match="top_k must have the dtype"):
            lk.softmax(logits, top_k=top_p)
        return lk.verify(logits, drafts, temperature=0, top_p=top_p, draft_logits=logits[:, :1])

    def counts():
        gc.collect()
        return [sys.getrefcount(tensor) for tensor in (logits, top_p, drafts)]

    before = counts()
    outputs = [weakref.ref(tensor) for tensor in calls()[:4]]
    assert counts() == before
    assert [output() for output in outputs] == [None] * 4


def test_another_device_is_entered_and_left_even_if_the_call_is_refused(monkeypatch):
    monkeypatch.setattr(_slow_paths, "enter_device", enter := mock.Mock())
    _native.connect(_library.library._handle, torch.Tensor, torch.empty_strided, lambda: 0, lambda _: 0)
    try:
        with pytest.raises(ValueError, match="min_p must be from 0 to 1"):
            lk.softmax(torch.zeros(2, 8), min_p=2)
    finally:
        _library.connect(_library.library)
    assert enter.mock_calls == [mock.call(-1), mock.call().close()]
