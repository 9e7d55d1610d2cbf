"""Builds perf.data files record by record, and reads reports on samples."""
import csv
import io
import re
import struct
from pathlib import Path

from harness import calltrie, run

IP, TID, TIME, READ, CALLCHAIN, ID, CPU, PERIOD, BRANCHES, REGISTERS, STACK = (
    1 << bit for bit in (0, 1, 2, 4, 5, 6, 7, 8, 11, 12, 13))
USUAL = IP | TID | TIME | CALLCHAIN | ID | CPU | PERIOD
IN_KERNEL, IN_USER = 2 ** 64 - 128, 2 ** 64 - 512
KERNEL = 0xffffffff81000000


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    data = text.encode("utf-8", "surrogateescape")
    return data + bytes(8 - len(data) % 8)


def string(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, len(body) + 8) + body


class PerfData:
    """Each method adds a record that is one tick later than the last, unless it is given a time."""

    def __init__(self, events=((1, 0),), fields=USUAL, arch="x86_64", read_format=0, branch_type=0, registers=0):
        self.fields, self.records, self.now, self.stored = fields, [], 1000, b""
        self.attrs = [struct.pack("<IIQQQQQ24xQQ24x", kind, 112, config, 1000, fields, read_format, 1 << 18,
                                  branch_type, registers) for kind, config in events]
        self.features = {5: string("test"), 6: string(arch)}

    def _time(self, time):
        self.now += 1
        return self.now if time is None else time

    def _side(self, kind, body, pid, time, misc=0):
        self.records.append(record(kind, body + struct.pack("<iiQQQ", pid, pid, self._time(time), 1, 0), misc))

    def comm(self, pid, name, tid=None, time=None):
        self._side(3, struct.pack("<ii", pid, tid or pid) + padded(name), pid, time)

    def fork(self, pid, parent, tid=None, time=None):
        self._side(7, struct.pack("<iiiiQ", pid, parent, tid or pid, parent, 0), pid, time)

    def exit(self, pid):
        self._side(4, struct.pack("<iiiiQ", pid, 1, pid, 1, 0), pid, None)

    def lost(self, count):
        self._side(2, words(1, count), 1, None)

    def map(self, pid, start, size, path, offset=0, build_id="", time=None):
        identity = struct.pack("<B3x20s", len(build_id) // 2, bytes.fromhex(build_id))
        body = struct.pack("<iiQQQ24sII", pid, pid, start, size, offset, identity, 5, 2) + padded(str(path))
        self._side(10, body, pid, time, (1 if pid < 0 else 2) | (1 << 14 if build_id else 0))

    def sample(self, pid, chain, weight=1, tid=None, time=None, event=0, cpu=0, counters=b"", tail=b""):
        """`chain` is innermost first, and may have marks."""
        ip = next(address for address in chain if address < 2 ** 64 - 4095)
        body = struct.pack("<QiiQQQQ", ip, pid, tid or pid, self._time(time), event + 1, cpu, weight)
        self.records.append(record(9, body + counters + words(len(chain), *chain) + tail, 1 if ip >> 63 else 2))

    def end_round(self):
        self.records.append(record(68, b""))

    def store(self, path, symbols, kind=2):
        """`symbols` are (address, size, name)."""
        entry = path.encode() + b"\0" + struct.pack("<IQI", kind, 0, len(symbols))
        entry += b"".join(struct.pack("<QI", *symbol[:2]) + symbol[2].encode() + b"\0" for symbol in symbols)
        entry += words(0) * (kind == 2)
        self.features[128] = self.features.get(128, b"") + struct.pack("<I", len(entry)) + entry

    def to_bytes(self):
        count, data = len(self.attrs), b"".join(self.records)
        start = 104 + 136 * count
        head = b"PERFILE2" + words(104, 128, 104, 128 * count, start, len(data), 0, 0)
        head += sum(1 << bit for bit in self.features).to_bytes(32, "little")
        head += b"".join(attr + words(104 + 128 * count + 8 * i, 8) for i, attr in enumerate(self.attrs))
        table, bodies = b"", b""
        for bit in sorted(self.features):
            table += words(start + len(data) + 16 * len(self.features) + len(bodies), len(self.features[bit]))
            bodies += self.features[bit]
        return head + words(*range(1, count + 1)) + data + table + bodies

    def to_pipe(self):
        head = [record(64, attr + words(i + 1)) for i, attr in enumerate(self.attrs)]
        head += [record(80, words(bit) + body) for bit, body in self.features.items()]
        return b"PERFILE2" + words(16) + b"".join(head + self.records)

    def write(self, path="perf.data"):
        Path(path).write_bytes(self.to_bytes())
        return path


def with_functions(names, **options):
    """A recording whose process 1 has these functions, and a way from "main;f;g" to the chain of a sample in g."""
    data = PerfData(**options)
    data.comm(1, "prog")
    data.map(1, 0x10000, 0x100 * len(names), "/nowhere/prog")
    data.store("/nowhere/prog", [(0x100 * i, 0x100, name) for i, name in enumerate(names)])
    return data, lambda path: [0x10010 + 0x100 * names.index(name) for name in reversed(path.split(";"))]


def rows(*arguments, **options):
    """The rows of a report, as dictionaries by heading."""
    text = calltrie("report", "--csv", "-n", *arguments, **options).stdout
    return [row for table in re.findall(r"(?m)^(?:Overhead|Children),.*\n(?:.+\n)*", text)
            for row in csv.DictReader(io.StringIO(table))]


def weights(*arguments, key="symbol", **options):
    """From the value of a key to its weight; with --children, to that and its own."""
    found = {}
    for row in rows("--sort", key, *arguments, **options):
        name = tuple(list(row.values())[list(row).index("Sample") + 1:][:key.count(",") + 1])
        found[name if "," in key else name[0]] = (
            (int(row["AccEventCount"]), int(row["SelfEventCount"])) if "Children" in row else int(row["EventCount"]))
    return found


def shares(*arguments, **options):
    """From each symbol to the percentage of the weight that is in it or below it."""
    found = weights("--children", *arguments, **options)
    total = sum(own for _, own in found.values())
    return {name: 100 * children / total for name, (children, _) in found.items()}


def symbols_of(path):
    lines = (line.split() for line in run("llvm-nm-19", "--defined-only", path).stdout.splitlines())
    return {name: int(address, 16) for address, _, name in lines}


def build_id_of(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def map_file(data, path, base=0x7f0000000000, recorded_as=None, build_id=None):
    """Maps the file's code into process 1 as a loader would, and returns the addresses of its symbols."""
    segment = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", path).stdout)
    offset, address, size = (int(number, 16) for number in segment.groups())
    slack = address % 4096
    data.map(1, base + address - slack, size + slack, recorded_as or path, offset - slack,
             build_id_of(path) if build_id is None else build_id)
    return {name: base + address for name, address in symbols_of(path).items()}
