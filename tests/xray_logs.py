"""Writes XRay logs of every kind from lists of records, and works out in the slow, obvious way what they hold."""
import csv
import struct
from collections import defaultdict, namedtuple
from pathlib import Path

ENTER, EXIT, TAIL, ENTER_ARGUMENTS = range(4)
KINDS = ["function-enter", "function-exit", "function-tail-exit", "function-enter-arg"]

Record = namedtuple("Record", "kind function time tid cpu arguments", defaults=(1, 0, ()))
Call = namedtuple("Call", "tid path start duration own is_leaf is_recursive")


def script(text, tid=1):
    """Records from words such as +1@10, an entry of function 1 at time 10, and -1@20, its exit."""
    words = [(word[0], *word[1:].split("@")) for word in text.split()]
    return [Record(ENTER if sign == "+" else EXIT, int(function), int(time), tid) for sign, function, time in words]


def header(version, mode, frequency):
    return struct.pack("<HHIQ16x", version, mode, 3, frequency)


def basic(records, version=3, frequency=0):
    parts = [header(version, 0, frequency)]
    for kind, function, time, tid, cpu, arguments in records:
        pid = 7 if version >= 3 else 0
        parts.append(struct.pack("<HBBiQII8x", 0, cpu, kind, function, time, tid, pid))
        parts += [struct.pack("<HxxiIIQ8x", 1, function, tid, pid, value) for value in arguments]
    return b"".join(parts)


def metadata(kind, layout="", *fields):
    return struct.pack("<B" + layout, 2 * kind + 1, *fields).ljust(16, b"\xaa")


def flight_buffer(records, version, microseconds, extra=b""):
    tid, cpu, time = records[0].tid, records[0].cpu, records[0].time
    body = metadata(0, "i", tid) + metadata(4, "QI", *divmod(microseconds, 1000000))
    body += (metadata(9, "i", 7) if version >= 3 else b"") + metadata(2, "HQ", cpu, time)
    for record in records:
        if record.cpu != cpu or not 0 <= record.time - time < 2**32:
            time = record.time
            body += metadata(2, "HQ", record.cpu, time) if record.cpu != cpu else metadata(3, "Q", time)
        body += struct.pack("<II", record.function << 4 | record.kind << 1, record.time - time)
        cpu, time = record.cpu, record.time
        body += b"".join(metadata(6, "Q", value) for value in record.arguments)
    body += extra
    return body + metadata(1) + bytes(32) if version == 1 else metadata(7, "Q", len(body)) + body


def flight(records, version=5, frequency=0, size=7, shuffle=None):
    """The wall clock's microseconds fall from one second to the next, which llvm-xray cannot sort."""
    buffers = []
    for own in by_thread(records).values():
        buffers += [flight_buffer(own[at:at + size], version, at * 300001) for at in range(0, len(own), size)]
    if shuffle:
        shuffle(buffers)
    return header(version, 1, frequency) + b"".join(buffers)


def yaml(records, version=1, frequency=0):
    lines = [f"---\nheader:\n  version: {version}\n  type: 0\n  constant-tsc: true\n  nonstop-tsc: true\n"
             f"  cycle-frequency: {frequency}\nrecords:"]
    for kind, function, time, tid, cpu, arguments in records:
        lines.append(f"  - {{ type: 0, func-id: {function}, {f'args: {list(arguments)}, ' if arguments else ''}"
                     f"cpu: {cpu}, thread: {tid}, kind: {KINDS[kind]}, tsc: {time} }}")
    return ("\n".join(lines) + "\n...\n").encode()


def saved(content, name="log"):
    Path(name).write_bytes(content)
    return name


def by_thread(records):
    threads = defaultdict(list)
    for record in records:
        threads[record.tid].append(record)
    return threads


def random_records(random, threads=3, length=120, functions=5):
    """Interleaved threads, in which some exits are missing and some calls never end."""
    lanes = []
    for tid in random.sample(range(1, 1000), threads):
        lane, stack, time, cpu = [], [], random.randrange(1, 10**6), 0
        for _ in range(length):
            time += random.choice([0, 1, random.randrange(1000), random.randrange(1000), random.randrange(2**33)])
            cpu = cpu if random.random() < 0.9 else random.randrange(4)
            if not stack or random.random() < 0.52 - len(stack) / 50:
                stack.append(random.randrange(1, functions + 1))
                arguments = (random.randrange(2**64),) if stack[-1] == 2 else ()
                lane.append(Record(ENTER_ARGUMENTS if arguments else ENTER, stack[-1], time, tid, cpu, arguments))
                continue
            function = stack[-1] if random.random() < 0.9 else random.choice(stack)
            while stack.pop() != function:
                pass
            lane.append(Record(random.choice([EXIT, TAIL]), function, time, tid, cpu))
        lanes.append(lane[::-1])
    turns = [lane for lane in lanes for _ in lane]
    random.shuffle(turns)
    return [lane.pop() for lane in turns]


def calls_of(records):
    """The calls that end. An exit with no entry ends all that are open."""
    calls = []
    for tid, own in by_thread(records).items():
        stack, recursing = [], set()
        for record in own:
            if record.kind in (ENTER, ENTER_ARGUMENTS):
                if any(frame["function"] == record.function for frame in stack):
                    recursing.add(record.function)
                stack.append({"function": record.function, "start": record.time, "callees": []})
                continue
            while stack:
                path = tuple(frame["function"] for frame in stack)
                frame = stack.pop()
                duration = record.time - frame["start"]
                calls.append(Call(tid, path, frame["start"], duration, duration - sum(frame["callees"]),
                                  not frame["callees"], path[-1] in recursing))
                if path[-1] not in path[:-1]:
                    recursing.discard(path[-1])
                if stack:
                    stack[-1]["callees"].append(duration)
                if path[-1] == record.function:
                    break
    return calls


def percentile(values, share):
    return sorted(values)[int(len(values) * share)]


def account_of(calls, frequency=1):
    """As account_rows() gives it."""
    durations = defaultdict(list)
    for call in calls:
        durations[call.path[-1]].append(call.duration)
    return {function: [str(len(own))] + [f"{value / frequency:e}" for value in (
        min(own), percentile(own, 0.5), percentile(own, 0.9), percentile(own, 0.99), max(own), sum(own))]
        for function, own in durations.items()}


def account_rows(text):
    return {int(row[0]): row[1:8] for row in list(csv.reader(text.splitlines()))[1:]}


def stacks_in(text):
    """Each entry of a report of `stack`, as a list of levels, which are lists of a name and its figures."""
    entries = [[line for line in entry.splitlines() if line.startswith("#")] for entry in text.split("\nlvl ")[1:]]
    return [[[line[6:66].strip(), *line[66:].split()] for line in entry] for entry in entries]
