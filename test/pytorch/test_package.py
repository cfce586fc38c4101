"""The package agrees with the C header and with its manual, and installs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import logitkit_torch as lk
import pytest
import torch
from logitkit_torch import _library, _state, _types

ROOT = Path(__file__).resolve().parents[2]


def test_states_and_codes_are_the_headers():
    facts = {
        "sizeof(logitkit_sequence_state)": _state.STATE_BYTES,
        "sizeof(logitkit_random_state)": 8 * _state.STATE_WORDS,
    }
    for member in ("length", "prompt_length", "finish", "logprob_sum"):
        facts[f"offsetof(logitkit_sequence_state, {member})"] = getattr(_state, f"{member.upper()}_AT")
    facts |= {f"LOGITKIT_ROW_{status.name}": status.value for status in lk.Status}
    facts |= {f"LOGITKIT_FINISH_{reason.name}": reason.value for reason in lk.Finish}
    facts |= {f"LOGITKIT_STAGE_{name.upper()}": code for name, code in _types.STAGES.items()}
    facts |= {f"LOGITKIT_PURPOSE_{name.upper()}": code for name, code in _types.PURPOSES.items()}
    source = "#include <logitkit/logitkit.h>\n" + "".join(
        f"static_assert({k} == {v});\n" for k, v in facts.items()
    )
    command = ["c++", "-std=c++17", "-fsyntax-only", f"-I{ROOT / 'include'}", "-xc++", "-"]
    assert subprocess.run(command, input=source, text=True, check=False).returncode == 0


def is_parameter(name):
    try:
        lk.softmax(torch.zeros(1, 4), **{name: object()})
    except (TypeError, ValueError) as error:
        return "is not a parameter" not in str(error)
    return True


@pytest.mark.usefixtures("reference")
def test_the_typed_parameters_are_the_bound_ones():
    header = (ROOT / "include" / "logitkit" / "logitkit.h").read_text()
    members = {*re.findall(r"(\w+);", header)} - {"sequences", "dtype", "entropy", "logits"}
    typed = set(lk.Params.__annotations__)
    candidates = typed | members | {f"{member}_lengths" for member in members}
    assert "workspace" in candidates
    assert set(filter(is_parameter, candidates)) == typed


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
        _library.load(tmp_path / "liblogitkit-c.so")


def test_pip_installs_it_with_a_library_that_is_already_built(tmp_path):
    shutil.copytree(ROOT / "include", tmp_path / "include")
    source = tmp_path / "examples" / "pytorch"
    shutil.copytree(ROOT / "examples" / "pytorch", source, ignore=shutil.ignore_patterns("build", "*.so"))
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
    script = (
        "from logitkit_torch._library import library as c; print(c._name, c.logitkit_workspace_bytes(1, 32))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path / "site", env=environment, text=True
    )
    assert printed.split() == [str(tmp_path / "site" / "logitkit_torch" / "liblogitkit-c.so"), "36"]
    assert (tmp_path / "site" / "logitkit_torch" / "py.typed").exists()
