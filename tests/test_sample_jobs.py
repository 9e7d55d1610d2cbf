"""Large recordings of samples are read by several threads, and give the same for any number."""
import collections
import random
import re

import pytest

from harness import calltrie, failure
from perf_files import IN_KERNEL, IN_USER, KERNEL, PerfData, record, weights, words

JOBS = [1, 2, 5]


def same_for_all(*arguments):
    results = [calltrie(*arguments, "--jobs", jobs) for jobs in JOBS]
    assert len({(done.stdout, done.stderr) for done in results}) == 1
    return results[0].stdout


def busy_machine(seed):
    """Few addresses, so that each is soon known, in maps that change under them. Two pids differ by a power of two."""
    rng, data = random.Random(seed), PerfData()
    files, expected = {}, collections.Counter()
    for pid in 1, 2, 4098, -1:
        files[pid] = f"/no/first{pid}"
        data.map(pid, KERNEL if pid < 0 else 0x1000, 0x1000, files[pid])
    for step in range(45000):
        pid = rng.choice([1, 1, 1, 2, 4098])
        if rng.random() < 0.0005:
            pid = rng.choice([pid, -1])
            files[pid] = f"/no/{'kernel' if pid < 0 else 'user'}{step}"
            data.map(pid, KERNEL if pid < 0 else 0x1000, 0x1000, files[pid])
            continue
        chain = [IN_USER] + [0x1010 + 16 * rng.randrange(4) for _ in range(rng.randrange(1, 9))]
        in_kernel, weight = rng.random() < 0.2, rng.randrange(1, 99)
        data.sample(pid, [IN_KERNEL, KERNEL + 8] * in_kernel + chain + [0x9000] * (step % 100 == 0), weight)
        expected[str(pid), files[-1 if in_kernel else pid]] += weight
    ordered, data.records = data.records, []
    for at in range(0, len(ordered), 3000):
        data.records += sorted(ordered[at:at + 3000], key=lambda _: rng.randrange(3))
        data.end_round()
    return data, expected


def pack(data):
    plain = b"".join(data.records)
    blocks = [(len(piece) << 3).to_bytes(3, "little") + piece
              for piece in (plain[at:at + 60000] for at in range(0, len(plain), 60000))]
    blocks[0] = bytes.fromhex("28b52ffd0040") + blocks[0]
    data.records = [record(81, block) for block in blocks]


@pytest.mark.parametrize("form", ["plain", "packed"])
def test_maps_that_change(form):
    data, expected = busy_machine(len(form))
    if form == "packed":
        pack(data)
    data.write()
    for jobs in JOBS:
        assert weights("--jobs", jobs, key="pid,dso") == expected
    assert "Error Callchains" in same_for_all("report", "-g", "--max-stack", "3")
    same_for_all("export", "--format=folded")


def test_an_event_that_a_pipe_announces_late():
    data, expected = busy_machine(1)
    data.records.insert(30000, record(64, data.attrs[0][:8] + words(2) + data.attrs[0][16:] + words(2)))
    data.sample(1, [0x1010], 7, event=1)
    with open("perf.data", "wb") as out:
        out.write(data.to_pipe())
    assert re.findall(r"Event count: (\d+)", same_for_all("report")) == [str(sum(expected.values())), "7"]


def test_the_first_damage_is_named():
    data, _ = busy_machine(2)
    damaged = record(9, words(1, 1, 0, 1, 0, 1, 1 << 61))
    data.records[20000], data.records[30000], data.records[33000] = damaged, damaged, words(0)
    place = data.to_bytes().index(damaged)
    for jobs in JOBS:
        assert f"type 9 at byte {place} is damaged" in failure("report", "--jobs", jobs, data.write())
