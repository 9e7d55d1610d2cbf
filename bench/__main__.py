"""Runs calltrie beside its peers, and prints ratios, memory and size. Each suite_*.py here is a suite."""
import importlib
import sys
from pathlib import Path

from bench.measure import WORK

suites = sorted(path.stem.removeprefix("suite_") for path in Path(__file__).parent.glob("suite_*.py"))
if not set(sys.argv[1:]) <= set(suites):
    sys.exit(f"the suites are: {', '.join(suites)}")
for name in sys.argv[1:] or suites:
    folder = WORK / name
    folder.mkdir(parents=True, exist_ok=True)
    print(f"\n# {name}")
    importlib.import_module(f"bench.suite_{name}").run(folder)
