"""Usage: report.py FOLDER. From the CSV files there, makes peers.png and the marked parts of peers.md."""

import re
import statistics
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import results
from matplotlib.figure import Figure

OURS = "logitkit"
PEER_COLOURS = {"FlashInfer": "#d95f02", "PyTorch": "#7570b3"}
TITLES = {"synthetic": "Synthetic rows", "real": "SmolLM2's logits"}

Rows = list[dict[str, str]]


class Case(NamedTuple):
    source: str
    job: str
    batch: str


class Best(NamedTuple):
    us: float
    route: str


Fastest = dict[Case, dict[str, Best]]


def fastest_routes(rows: Rows) -> Fastest:
    fastest: Fastest = {}
    for row in rows:
        if not row["us"]:
            sys.exit(f"This route failed, so the comparison would not be fair: {row}")
        case = fastest.setdefault(Case(row["source"], row["job"], row["batch"]), {})
        timed = Best(float(row["us"]), row["route"])
        case[row["library"]] = min(timed, case.get(row["library"], timed))
    return fastest


def distinct(rows: Rows, column: str) -> list[str]:
    return list(dict.fromkeys(row[column] for row in rows))


def title(rows: Rows, source: str) -> str:
    return f"{TITLES[source]}, {next(row['vocab'] for row in rows if row['source'] == source)} tokens in bf16"


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rows = ["| " + " | ".join(line) + " |" for line in (header, *lines)]
    return "\n".join([rows[0], "|" + "---|" * len(header), *rows[1:]])


def ratios(times: dict[str, Best]) -> dict[str, float]:
    return {peer: times[peer].us / times[OURS].us for peer in PEER_COLOURS if peer in times}


def comparison(rows: Rows, conditions: str, fastest: Fastest) -> str:
    def cell(times: dict[str, Best]) -> str:
        each = " / ".join(f"{times[name].us:.1f}" if name in times else "-" for name in (OURS, *PEER_COLOURS))
        return f"**{min(ratios(times).values()):.1f}x** {each}"

    batches, jobs = distinct(rows, "batch"), distinct(rows, "job")
    parts = [f"{conditions}."]
    for source in distinct(rows, "source"):
        lines = [
            [f"`{job}`", *(cell(fastest[Case(source, job, batch)]) for batch in batches)] for job in jobs
        ]
        parts += [
            f"### {title(rows, source)}",
            table(["Job", *(f"Batch {batch}" for batch in batches)], lines),
        ]
    losses = [
        f"- `{case.job}` on {case.source} rows at batch {case.batch}: {peer} ({times[peer].route}) takes "
        f"{times[peer].us:.1f}, and logitkit {times[OURS].us:.1f}."
        for case, times in fastest.items()
        for peer, ratio in ratios(times).items()
        if ratio < 1
    ]
    return "\n\n".join([*parts, "### Where a peer wins", "\n".join(losses) or "In none of these cases."])


def draw_chart(rows: Rows, conditions: str, fastest: Fastest, path: Path) -> None:
    sources, batches, jobs = (distinct(rows, column) for column in ("source", "batch", "job"))
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    figure.suptitle(f"A peer's time over logitkit's. Right of the line, logitkit is faster.\n{conditions}")
    for source, band in zip(sources, figure.subfigures(len(sources)), strict=True):
        band.suptitle(title(rows, source), weight="bold")
        for batch, axes in zip(batches, band.subplots(1, len(batches), sharey=True), strict=True):
            cases = [ratios(fastest[Case(source, job, batch)]) for job in jobs]
            for (peer, colour), marker in zip(PEER_COLOURS.items(), "oD", strict=True):
                points = [case.get(peer, float("nan")) for case in cases]
                axes.plot(points, jobs, marker, color=colour, label=peer, alpha=0.85)
            axes.axvline(1, color="black", linewidth=1)
            axes.set(title=f"Batch {batch}", xscale="log", xlim=(0.6, 300), ylim=(len(jobs) - 0.5, -0.5))
            axes.set_xticks([1, 2, 5, 10, 30, 100], ["1x", "2x", "5x", "10x", "30x", "100x"])
            axes.minorticks_off()
            axes.grid(alpha=0.3)
    figure.axes[0].legend(loc="upper right")
    figure.savefig(path, dpi=90, metadata={"Software": None})


def overhead(rows: Rows, conditions: str) -> str:
    def line(row: dict[str, str]) -> list[str]:
        whole, in_c = float(row["host_us"]), float(row["in_c_us"])
        return [row["call"], *(f"{time:.1f}" for time in (whole - in_c, in_c, whole))]

    header = ["Call", "Python and allocation", "The C call and its launches", "In all"]
    return f"{conditions}.\n\n{table(header, map(line, rows))}"


def sweep(rows: Rows) -> str:
    def line(low: int, high: int) -> list[str]:
        cases = [row for row in rows if 10**low <= int(row["vocab"]) * int(row["batch"]) < 10**high]
        columns = [[float(row[column]) for row in cases] for column in ("host_us", "eager_us", "graph_us")]
        spans = [
            f"{statistics.median(times):.1f} ({min(times):.1f} to {max(times):.1f})" for times in columns
        ]
        return [f"10^{low} to 10^{high}", str(len(cases)), *spans]

    header = ["Logits in a call", "Cases", "On the host", "Eager, start to end", "In a graph"]
    return table(header, [line(2, 5), line(5, 7), line(7, 8), line(8, 10)])


def main(folder: Path) -> None:
    rows, conditions = results.read(folder / results.COMPARISON)
    fastest = fastest_routes(rows)
    draw_chart(rows, conditions, fastest, folder / "peers.png")
    parts = {
        "comparison": comparison(rows, conditions, fastest),
        "overhead": overhead(*results.read(folder / results.OVERHEAD)),
        "sweep": sweep(results.read(folder / results.SWEEP)[0]),
    }
    page = folder / "peers.md"
    marked = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    page.write_text(marked.sub(lambda part: f"{part[1]}{parts[part[2]]}\n{part[3]}", page.read_text()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
