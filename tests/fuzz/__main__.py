"""Runs libFuzzer on each parser in turn. Its inputs and findings stay in build/fuzz/TARGET/, for the next run."""
import argparse
import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from fuzz.seeds import TARGETS
from harness import ROOT

BUILD = ROOT / "build" / "fuzz"


def prepare(name):
    """Once only: the inputs that the fuzzer has kept fit the programs that are built here."""
    if not Path("target.json").exists():
        target = TARGETS[name]()
        Path("corpus").mkdir(exist_ok=True)
        for number, seed in enumerate(target.seeds):
            Path(f"corpus/seed-{number}").write_bytes(seed)
        Path("target.json").write_text(json.dumps({"CALLTRIE_FUZZ_COMMANDS": "\n".join(target.commands),
                                                   "CALLTRIE_FUZZ_FILES": "\n".join(target.files)}))
    return json.loads(Path("target.json").read_text())


def fuzz(name, seconds, finding):
    """Returns whether nothing was found."""
    (BUILD / name).mkdir(exist_ok=True)
    with contextlib.chdir(BUILD / name):
        environment = {"UBSAN_OPTIONS": "print_stacktrace=1", **os.environ, **prepare(name)}
        command = [BUILD / "fuzz", "-timeout=120", "-malloc_limit_mb=1100"]
        if finding:
            return subprocess.run([*command, "-close_fd_mask=1", finding], env=environment).returncode == 0
        with open("libfuzzer.log", "w") as log:
            status = subprocess.run([*command, "-close_fd_mask=3", f"-max_total_time={seconds}", "corpus"],
                                    env=environment, stderr=log).returncode
        lines = Path("libfuzzer.log").read_text(errors="replace").splitlines()
        print(f"{name}: " + (f"FAILED; see {BUILD / name / 'libfuzzer.log'}" if status else lines[-1]), flush=True)
        return status == 0


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"{', '.join(TARGETS)} (default: all)")
    parser.add_argument("--seconds", type=int, default=600, help="for each target (default: 600)")
    parser.add_argument("--again", type=os.path.abspath, metavar="FINDING", help="run just this input")
    options = parser.parse_args()
    for name in set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {name}")
    return not all([fuzz(name, options.seconds, options.again) for name in options.targets or TARGETS])


sys.exit(main())
