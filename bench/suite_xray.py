"""account, stack and convert on logs that clang's XRay runtime wrote, beside llvm-xray.

CALLTRIE_BENCH_HUGE=1 adds a log of 5 GB. llvm-xray would need over 23 GB of memory for that, so it gets the first 4 GB
and needs 15.
"""
import os
import subprocess
from pathlib import Path

from bench import script_threads
from bench.measure import CALLTRIE, measure, output_of, row, size_of, table

PEER = "llvm-xray-19"
BYTES_A_ROUND = 98000  # in basic mode


def record(program: Path, rounds: int, threads: int, is_flight_recorder: bool = False) -> Path:
    every_call = "func_duration_threshold_us=0"
    options = {"XRAY_OPTIONS": "xray_logfile_base=new.", "XRAY_BASIC_OPTIONS": f"{every_call} max_stack_depth=1024"}
    if not is_flight_recorder:
        options["XRAY_OPTIONS"] += " patch_premain=true xray_mode=xray-basic"
    flight = [f"{every_call}:buffer_size=65536:buffer_max=4000"] if is_flight_recorder else []
    subprocess.run([program, str(rounds), str(threads), *flight], cwd=program.parent, env=options, check=True,
                   capture_output=True)
    [log] = program.parent.glob("new.*")
    return log.replace(program.with_name("log"))


def compare(title: str, log: Path, *commands: list[str], runs: int = 3, has_peer: bool = True) -> None:
    size = size_of(log)
    os.sync()  # or the kernel would take one core to write the log out
    table(f"{title}, {size / 1e6:.0f} MB" if size > 1e6 else f"{title}, {size / 1e3:.0f} kB", "llvm-xray")
    for command in commands:
        measure([CALLTRIE, *command, log], log.parent, 1)  # brings the log into the page cache
        ours = measure([CALLTRIE, *command, log], log.parent, max(runs, 3))
        theirs = measure([PEER, *command, log], log.parent, runs) if has_peer else None
        work = " ".join(command).replace(" -m traced", "")
        row(work, ours.wall * 1000, theirs.wall * 1000 if theirs else None, "ms")
        row(f"{work}: memory", ours.memory, theirs.memory if theirs else None, "MB")


def as_yaml(log: Path) -> Path:
    """In its place. llvm-xray reads back only version 1."""
    text = output_of([CALLTRIE, "convert", "-f", "yaml", log], log.parent)
    log.write_text(text.replace("version:         3", "version:         1", 1))
    return log


def run(folder: Path) -> None:
    program = script_threads.build(folder, "traced", "clang-19", "-DWITH_XRAY", "-fxray-instrument",
                                   "-fxray-instruction-threshold=1")
    account, stack = ["account", "-d", "-m", "traced"], ["stack", "-m", "traced"]
    log = record(program, 500_000_000 // BYTES_A_ROUND, 1)
    compare("Basic mode, one thread", log, account, stack)
    # llvm-xray's account refuses the log if its first record is not the earliest.
    compare("Basic mode, 16 threads", record(program, 500_000_000 // BYTES_A_ROUND // 16, 16), stack)
    output_of([CALLTRIE, "convert", log, "-o", "sorted"], folder)
    compare("The same, sorted by time", (folder / "sorted").replace(log), account, stack)
    # llvm-xray misorders the buffers of a log that spans a second, and needs -k for what follows from that. Its account
    # would spend its time on printing complaints.
    compare("Flight recorder", record(program, 6000, 1, is_flight_recorder=True), [*stack, "-k"])
    if os.environ.get("CALLTRIE_BENCH_HUGE"):
        log = record(program, 5_000_000_000 // BYTES_A_ROUND, 1)
        compare("Basic mode, one thread", log, account, stack, has_peer=False)
        os.truncate(log, 4_000_000_000)
        compare("Basic mode, one thread", log, account, stack, runs=1)

    log = record(program, 500, 1)
    compare("Basic mode", log, *(["convert", "-f", format] for format in ("raw", "yaml", "trace_event")))
    compare("YAML", as_yaml(log), account, stack, runs=1)

    compare("Basic mode", record(program, 100, 1), account, stack, runs=9)
    log.write_bytes(log.read_bytes()[:1024])
    compare("Basic mode", log, account, stack, runs=9)
    log.unlink()
