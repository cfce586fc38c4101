"""The package agrees with the C header and with its manual, and installs."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import logitkit_torch as lk
import pytest
import torch
from logitkit_torch import _abi, _binding, _state, _tensors, _types

ROOT = Path(__file__).resolve().parents[2]


def test_structs_and_codes_are_the_headers():
    facts = {"sizeof(logitkit_sequence_state)": _state.STATE_BYTES, "sizeof(logitkit_random_state)": 24}
    for member in ("length", "prompt_length", "finish", "logprob_sum"):
        facts[f"offsetof(logitkit_sequence_state, {member})"] = getattr(_state, f"{member.upper()}_AT")
    for struct in vars(_abi).values():
        if isinstance(struct, type) and issubclass(struct, ctypes.Structure):
            facts[f"sizeof({struct.__name__})"] = ctypes.sizeof(struct)
            for name, kind in struct._fields_:
                facts[f"offsetof({struct.__name__}, {name})"] = getattr(struct, name).offset
                facts[f"sizeof({struct.__name__}::{name})"] = ctypes.sizeof(kind)
    facts |= {f"LOGITKIT_ROW_{status.name}": status.value for status in lk.Status}
    facts |= {f"LOGITKIT_FINISH_{reason.name}": reason.value for reason in lk.Finish}
    facts |= {f"LOGITKIT_STAGE_{name.upper()}": code for name, code in _types.STAGES.items()}
    facts |= {f"LOGITKIT_PURPOSE_{name.upper()}": code for name, code in _types.PURPOSES.items()}
    names = ["LOGITKIT_F32", "LOGITKIT_F16", "LOGITKIT_BF16", "LOGITKIT_E4M3", "LOGITKIT_E5M2"]
    facts |= dict(zip(names, _tensors.DTYPE_CODES.values(), strict=True))
    source = "#include <logitkit/logitkit.h>\n" + "".join(
        f"static_assert({k} == {v});\n" for k, v in facts.items()
    )
    command = ["c++", "-std=c++17", "-fsyntax-only", f"-I{ROOT / 'include'}", "-xc++", "-"]
    assert "sizeof(logitkit_params)" in facts
    assert subprocess.run(command, input=source, text=True, check=False).returncode == 0


def test_the_typed_parameters_are_the_bound_ones():
    bound = {*_binding.PER_SLOT_DTYPES[_abi.Params], *_binding.LISTS, *_binding.COMPANIONS}
    assert set(lk.Params.__annotations__) == bound | {"are_probabilities", "bias", "grammar", "slots"}


def test_the_manuals_snippets_run(device):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "pytorch.md").read_text(), re.DOTALL)
    names = {}
    for snippet in snippets:
        if device.type == "cuda" or "torch.cuda" not in snippet:
            exec(snippet.replace('"cuda"', f'"{device}"'), names)
    assert names["drawn"].tokens.shape == (4,)
    assert torch.equal(names["scored"].final_logprob, names["rollout"].final_logprob)
    assert names["sequences"].finish.all()
    assert (names["verified"].emitted == names["verified"].accepted + 1).all()


def test_a_missing_library_is_explained(tmp_path):
    with pytest.raises(ImportError, match="set LOGITKIT_C_LIBRARY"):
        _abi.load(tmp_path / "liblogitkit-c.so")


def test_pip_installs_it_with_a_library_that_is_already_built(tmp_path):
    source = shutil.copytree(
        ROOT / "examples" / "pytorch", tmp_path / "source", ignore=shutil.ignore_patterns("build")
    )
    install = [
        "install",
        "--quiet",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        f"--target={tmp_path / 'site'}",
    ]
    subprocess.run([sys.executable, "-m", "pip", *install, source], check=True)
    environment = {name: value for name, value in os.environ.items() if name != "LOGITKIT_C_LIBRARY"}
    script = "from logitkit_torch._abi import library as c; print(c._name, c.logitkit_workspace_bytes(1, 32))"
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path / "site", env=environment, text=True
    )
    assert printed.split() == [str(tmp_path / "site" / "logitkit_torch" / "liblogitkit-c.so"), "36"]
    assert (tmp_path / "site" / "logitkit_torch" / "py.typed").exists()
