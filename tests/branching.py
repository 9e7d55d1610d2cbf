"""Records branches, and reads them back from the exported text."""
import re
from dataclasses import dataclass

from harness import calltrie, run

PROBES = "-fpseudo-probe-for-profiling"


@dataclass
class Sample:
    pid: int
    stack: list  # innermost first
    branches: list  # (from, to), oldest first


def symbols_of(binary):
    rows = re.findall(r"^(\w+) [tT] (\S+)$", run("nm", binary).stdout, re.M)
    return {name: int(address, 16) for address, name in rows}


def script_of(recording):
    return calltrie("export", "--format=perfscript", recording).stdout


def samples_of(recording):
    samples, stack, pid = [], [], None
    for line in script_of(recording).splitlines():
        if line.startswith("PERF_RECORD_MMAP2"):
            pid = int(line.split()[1].split("/")[0])
        elif line.startswith("\t"):
            stack.append(int(line, 16))
        elif line:
            pairs = [(int(source, 16), int(target, 16)) for source, target in re.findall(r"0x(\w+)/0x(\w+)", line)]
            samples.append(Sample(pid, stack, pairs[::-1]))
            stack = []
    return samples


def record_script(binary, path, *arguments):
    """Samples of the size that hardware gives, as text."""
    calltrie("sample", "-F", "4000", "--burst=320", "--branch-depth=32", "-o", f"{path}.data", binary, *arguments)
    path.write_text(script_of(f"{path}.data"))
    return path
