"""Public recordings from perf and simpleperf, against a separate reader's counts and simpleperf's reports."""
import csv
import gzip
import os
import re
from pathlib import Path

import pytest

from harness import calltrie

FOLDER = Path(os.environ.get("CALLTRIE_CORPUS", "/nonexistent")) / "perf"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="CALLTRIE_CORPUS does not name the public corpus")
ADDRESS = r"\[\+\w+\]"
# The demanglers of GNU and LLVM differ on lambdas, expressions and references to functions.
SPELT_OTHERWISE = r"std::__1::(__function::__func<.*lambda|enable_if<).*|void art::CheckedCall<.*"


def table(name):
    return list(csv.DictReader((FOLDER / name).read_text().splitlines(), delimiter="\t")) if FOLDER.is_dir() else []


def totals(text, label):
    return [int(number) for number in re.findall(rf"(?m)^{label}: (\d+)", text)]


# An off-CPU recording is weighed by time, and has its cases below.
@pytest.mark.parametrize("entry", [
    pytest.param(entry, id=entry["file"]) for entry in table("inventory.tsv") if "offcpu" not in entry["traits"]])
def test_counts(entry):
    expected = [[0] * 200 if "..." in entry[column] else [int(number) for number in entry[column].split(",")]
                for column in ("samples", "event_count")]
    if "add_counter" in entry["file"]:
        expected = [numbers[:1] for numbers in expected]
    for view in ([], ["-g"]):
        text = calltrie("report", FOLDER / entry["file"], *view).stdout
        assert [totals(text, "Samples"), totals(text, "Event count")] == expected
    if int(entry["branches"]):
        assert sum(totals(calltrie("report", "-b", FOLDER / entry["file"]).stdout, "Samples")) == int(entry["branches"])


def as_trees(text):
    """Each row, with the set of paths in its tree: siblings of equal weight come in no defined order."""
    found, path = [], []
    for line in text.splitlines():
        if not line.startswith("       "):
            found.append((line, []))
        elif line.strip(" |"):
            indent = len(line) - len(line.lstrip(" |"))
            is_run = not line[indent:].startswith(("--", "[skipped"))
            path = path if is_run else [step for step in path if step[0] < indent]
            # simpleperf counts a recursive row's own weight twice at the top of its tree.
            label = re.sub(r"^--[\d.]+%", "", line[indent:]) if indent == 11 else line[indent:]
            path = path + [(path[-1][0] if is_run else indent, label)]
            found[-1][1].append([label for _, label in path])
    return [(row, sorted(paths)) for row, paths in found]


@pytest.mark.parametrize("case", [pytest.param(case, id=Path(case["expected"]).name) for case in table("cases.tsv")])
def test_case(case):
    expected = gzip.decompress((FOLDER / case["expected"]).read_bytes()).decode()
    text = calltrie(*case["arguments"].split(), cwd=FOLDER).stdout
    if "trace_offcpu.data" in case["arguments"]:
        # Its records are out of order, so simpleperf weighs some samples by the wrong successor.
        assert totals(text, "Samples") == totals(expected, "Samples")
        assert totals(text, "Time in ns") == pytest.approx(totals(expected, "Time in ns"), rel=2e-4)
        return
    if re.search("meta_info|proguard", case["arguments"]):
        # Where a file is neither stored nor here, simpleperf counts from the map's start and not from the file's.
        assert sorted(re.sub(ADDRESS, "", text).splitlines()) == sorted(re.sub(ADDRESS, "", expected).splitlines())
        return
    assert as_trees(re.sub(SPELT_OTHERWISE, "", text)) == as_trees(re.sub(SPELT_OTHERWISE, "", expected))
