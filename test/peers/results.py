"""The CSV files that the measurements write and the report reads."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

COMPARISON, OVERHEAD, SWEEP = "peers.csv", "peers-overhead.csv", "peers-sweep.csv"


def write(path: Path, rows: Sequence[Mapping[str, object]], conditions: str) -> None:
    with path.open("w", newline="") as file:
        file.write(f"# {conditions}\n")
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(
            {k: f"{v:.2f}" if isinstance(v, float) else v for k, v in row.items()} for row in rows
        )


def read(path: Path) -> tuple[list[dict[str, str]], str]:
    """The rows, and the conditions that they were measured in."""
    conditions, *lines = path.read_text().splitlines()
    return list(csv.DictReader(lines)), conditions.removeprefix("# ")
