"""No snippet of the manual goes unchecked. Building this folder compiles those in C and C++."""

import os
import subprocess
from pathlib import Path

import pytest
from snippets import COMPILED, Snippet, snippets_of, source_of

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SNIPPETS = [snippet for page in PAGES for snippet in snippets_of(page)]

# For each language, the real files that its snippets must be quoted from.
QUOTED_FROM = {
    "cmake": "test/consumers/*/CMakeLists.txt",
    "ini": "test/consumers/*/subprojects/*.wrap",
    "meson": "test/consumers/*/meson.build",
}
NOT_CODE_TO_BUILD = {"console", "python", "sh", "text"}
COMPILERS = ("cc ", "gcc ", "g++ ", "nvcc ")


def is_quoted(lines: list[str], pattern: str) -> bool:
    quotation = "\n".join(["", *lines, ""])
    return any(quotation in "\n" + file.read_text() for file in ROOT.glob(pattern))


def test_every_page_is_built() -> None:
    built = [ROOT / name for name in os.environ["LOGITKIT_PAGES"].split()]
    assert built == PAGES, "Configure again, which finds new pages"


def test_every_fence_has_a_known_language() -> None:
    known = {*COMPILED, *QUOTED_FROM, *NOT_CODE_TO_BUILD}
    assert [f"{snippet}: '{snippet.language}'" for snippet in SNIPPETS if snippet.language not in known] == []


@pytest.mark.parametrize("snippet", [each for each in SNIPPETS if each.language in QUOTED_FROM], ids=str)
def test_is_quoted_from_what_is_built(snippet: Snippet) -> None:
    assert is_quoted(snippet.lines, QUOTED_FROM[snippet.language])


def test_compiler_commands_are_those_of_the_consumers() -> None:
    lines = [line for snippet in SNIPPETS if snippet.language == "sh" for line in snippet.lines]
    commands = [line for line in lines if line.startswith(COMPILERS)]
    assert commands
    assert [line for line in commands if not is_quoted([line], "test/consumers/*/build.sh")] == []


def errors_in(text: str, folder: Path) -> list[str]:
    """The places at which g++ refuses a page with this text."""
    page, prelude = folder / "page.md", folder / "prelude.hpp"
    page.write_text(text)
    prelude.write_text("inline int given = 0;\n")
    command = ["g++", "-std=c++20", "-fsyntax-only", "-fno-show-column", "-xc++", "-"]
    log = subprocess.run(command, input=source_of(page, prelude), capture_output=True, text=True, check=False)
    return [Path(line.split(": ")[0]).name for line in log.stderr.splitlines() if ": error: " in line]


@pytest.mark.parametrize(
    ("text", "errors"),
    [
        ("```cpp\n#include <cstdlib>\n\ngiven = std::abs(-1);\n```", []),
        ("```cpp\ntemplate <class T>\nstruct own {};\n```\n```cpp\nown<int>{};\n```", []),
        ("```cpp\n++given;\n```\n\n```cpp\n#include <cstdlib>\n++unknown;\n```", ["page.md:7"]),
        ("- A list\n\n  ```cpp\n  ++unknown;\n  ```", ["page.md:4"]),
        ("~~~cpp\nstruct own { unknown member; };\n~~~", ["page.md:2"]),
        ("```cpp\nint main() { return given; }\n```", ["page.md:2"]),
    ],
    ids=["statement", "definition", "second snippet", "indented", "bad definition", "program that borrows"],
)
def test_a_wrong_snippet_fails_at_its_line(text: str, errors: list[str], tmp_path: Path) -> None:
    assert errors_in(text, tmp_path) == errors


def test_an_open_fence_is_refused(tmp_path: Path) -> None:
    with pytest.raises(ValueError, match=r"page\.md:2: the fence is never closed"):
        errors_in("```cpp\n++given;\n", tmp_path)


def test_a_snippet_in_the_other_language_is_refused(tmp_path: Path) -> None:
    with pytest.raises(ValueError, match=r"page\.md:2 is c, and prelude\.hpp is a prelude for cpp"):
        errors_in("```c\n++given;\n```", tmp_path)
