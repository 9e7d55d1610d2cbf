"""`report` on ten million samples: those of the suite `samples`, ten times over."""
from pathlib import Path

from bench.measure import table
from bench.sampling import CHILDREN, FLAT, GRAPH, ONE_JOB, compare, million, repeat


def run(folder: Path) -> None:
    path = folder / "ten-million.data"
    repeat(million(), path, 10)
    try:
        table("report", "perf 6.1")
        compare("Duktape", path, [FLAT, ONE_JOB, CHILDREN, GRAPH], peer_runs=1)
    finally:
        path.unlink()
