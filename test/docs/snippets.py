"""Usage: snippets.py PAGE.md PRELUDE OUTPUT

Writes the page's C++ or C snippets as one source file, whose errors name the page's lines.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

COMPILED = {"c", "cpp"}
FENCE = re.compile(r"[ >]*(?P<mark>`{3,}|~{3,})\s*(?P<language>.*?)\s*")
DEFINITION = re.compile(r"(template|struct|class|namespace)\b")


@dataclass(frozen=True)
class Snippet:
    page: Path
    first_line: int
    language: str
    lines: list[str]

    def __str__(self) -> str:
        return f"{self.page.name}:{self.first_line}"

    def located(self, *, includes: bool) -> str:
        """Its #include lines or all the others, each at its place in the page."""
        kept = [line if line.startswith("#include") == includes else "" for line in self.lines]
        return "\n".join([f'#line {self.first_line} "{self.page}"', *kept])

    def is_program(self) -> bool:
        return any(line.startswith("int main(") for line in self.lines)

    def is_definition(self) -> bool:
        code = (line for line in self.lines if line and not line.startswith(("#include", "//")))
        return DEFINITION.match(next(code, "")) is not None


def snippets_of(page: Path) -> list[Snippet]:
    snippets: list[Snippet] = []
    open_mark = None
    for number, line in enumerate(page.read_text().splitlines(), start=1):
        fence = FENCE.fullmatch(line)
        if open_mark is None:
            if fence:
                open_mark = fence["mark"]
                snippets.append(Snippet(page, number + 1, fence["language"], []))
        elif line.strip() == open_mark:
            open_mark = None
        else:
            snippets[-1].lines.append(line)
    if open_mark is not None:
        raise ValueError(f"{snippets[-1]}: the fence is never closed")
    return snippets


def c_source(snippets: list[Snippet], prelude: Path) -> list[str]:
    includes = [snippet.located(includes=True) for snippet in snippets]
    statements = [snippet.located(includes=False) for snippet in snippets]
    return [*includes, f'#include "{prelude}"', "void page(void) {", *statements, "}"]


def cpp_source(snippets: list[Snippet], prelude: Path) -> list[str]:
    programs, includes, rest = [], [], []
    for snippet in snippets:
        included, code = snippet.located(includes=True), snippet.located(includes=False)
        if snippet.is_program():
            programs += [included, code]
            continue
        includes.append(included)
        function = f"namespace manual::page {{ void line_{snippet.first_line}() {{\n{code}\n}} }}"
        rest.append(code if snippet.is_definition() else function)
    # A whole program comes first, so that it borrows nothing.
    return [*programs, *includes, f'#include "{prelude}"', *rest]


def source_of(page: Path, prelude: Path) -> str:
    language, source = ("c", c_source) if prelude.suffix == ".h" else ("cpp", cpp_source)
    snippets = [snippet for snippet in snippets_of(page) if snippet.language in COMPILED]
    for snippet in snippets:
        if snippet.language != language:
            raise ValueError(
                f"{snippet} is {snippet.language}, and {prelude.name} is a prelude for {language}"
            )
    return "\n".join([*source(snippets, prelude), ""])


if __name__ == "__main__":
    page_path, prelude_path, output = (Path(argument).resolve() for argument in sys.argv[1:])
    output.write_text(source_of(page_path, prelude_path))
