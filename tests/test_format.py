"""calltrie's own file format: what its specification says, and what a cut or damaged file gives."""
import ctypes
import random
import struct
from pathlib import Path

from harness import calltrie, failure
from tracing import counts, record, replay


def chunks_of(data):
    """(offset, type) of each chunk, read as docs/format.md says."""
    assert data[:16] == b"\x89CALLTRIE\r\n\x1a" + struct.pack("<I", 1)
    offset = 16
    while offset < len(data):
        kind, _, _, _, size, _ = struct.unpack_from("<IIQQII", data, offset)
        yield offset, kind
        offset += 32 + size
    assert offset == len(data)


def varints(*numbers):
    return b"".join(
        bytes([number & 127 | 128]) + varints(number >> 7) if number > 127 else bytes([number]) for number in numbers)


def sized(content):
    return varints(len(content)) + content


def chunk(kind, payload, last_time=0):
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype, xxh3.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    header = struct.pack("<IIQQI", kind, 0, last_time, xxh3(payload, len(payload)), len(payload))
    return header + struct.pack("<I", xxh3(header, len(header)) & 0xffffffff) + payload


def version_1():
    """A recording written from docs/format.md alone. Every later release must read it, so never change it."""
    def blocks(*contents):
        return b"".join(varints(len(content)) + sized(content) for content in contents)

    def extra(skipped, kind, *notes):
        return varints(skipped * 16 + kind) + sized(b"".join(bytes([tag]) + sized(note) for tag, note in notes))

    types = [(1, 4, ""), (7, 8, ""), (9, 8, ""), (10, 1, "A=1,B=2"), (11, 0, "point"), (12, 0, ""), (6, 8, "")]
    records = [
        (1, varints(0) + b"hostname\0somewhere\0"),
        (2, varints(3, 0) + b"/bin/prog\0\0"),
        (3, varints(0, 0, 0, 0x1000, 20, 5, 0, 0) + b"main\0\0prog.c\0"),
        (3, varints(3, 0, 0, 0x4000, 16, 0, 0, 6) + b"_Z4workv\0libwork.so\0\0"
            + b"".join(varints(format, size, 0, 0) + detail.encode() + b"\0" for format, size, detail in types)),
        (4, varints(0, 70, 71, 1, 1000, 1000) + b"prog\0"),
        (5, b"a warning\0"),
        (99, b"of a later release"),
    ]
    arguments = struct.pack("<i3sQB", -2, b"\2hi", 0xfe << 56, 2)
    extras = (extra(1, 1, (2, arguments), (5, b"prog.c:7")) + extra(0, 0, (2, struct.pack("<d", 0.5))) + extra(1, 4)
              + extra(0, 5, (1, struct.pack("<Q", 40))) + extra(0, 2) + extra(0, 8))
    events = blocks(struct.pack("<8H", 1, 2, 0, 1, 0, 1, 0, 0), b"", bytes([0, 10, 255, 20, 40, 5, 60, 1]),
                    varints(1745), extras)
    return (b"\x89CALLTRIE\r\n\x1a\1\0\0\0"
            + chunk(1, blocks(b"".join(struct.pack("<BI", tag, len(fields)) + fields for tag, fields in records)))
            + chunk(77, b"of a later release") + chunk(2, varints(1000) + events, 3146) + chunk(3, b""))


def test_version_1_opens_whole():
    Path("old").write_bytes(version_1())
    done = calltrie("replay", "--srcline", "--libname", "old")
    assert [line.rstrip() for line in done.stdout.splitlines()[1:6]] == [
        "            [    71] | main() { /* prog.c:5 */",
        '   2.000 us [    71] |   work@libwork.so(-2, "hi", &main, B, point{...}, <optimized out>) = 0.500000;'
        ' /* from prog.c:7 */',
        "   0.040 us [    71] |   main(); /* prog.c:5 */ /* suspended */",
        "   0.060 us [    71] |   main(); /* prog.c:5 */ /* resumed */ /* exit inferred */",
        "",
    ]
    assert done.stderr == "calltrie: old: a warning\n" and "somewhere" in calltrie("info", "old").stdout


def test_cut_file_gives_its_whole_chunks_and_says_so(build):
    record([build("processes.c", "-O2"), "threaded_fork"], "--no-libcall")
    data = Path("calltrie.data").read_bytes()
    chunks = list(chunks_of(data))
    assert chunks[-1][1] == 3 and calltrie("report").stderr == ""
    found = []
    for offset, _ in chunks:
        for size in offset, offset + 20:
            Path("cut").write_bytes(data[:size])
            assert "cut off" in calltrie("report", "cut").stderr
            found.append(counts("cut").get("leaf", 0))
    assert found == sorted(found) and found[-1] == 1000000 and len(set(found)) > 3


def test_damage_is_named_and_never_changes_a_result(build):
    record([build("tree.c", "-O2")])
    data, whole, chance = Path("calltrie.data").read_bytes(), replay(), random.Random(1)
    for _ in range(60):
        damaged = bytearray(data)
        damaged[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        Path("damaged").write_bytes(damaged)
        done = calltrie("replay", "damaged", status=None)
        assert done.returncode in (0, 1) and "damaged" in done.stderr
        assert done.returncode or replay("damaged") in (whole, "")


def test_newer_version_is_refused(build):
    record([build("tree.c", "-O2")])
    data = Path("calltrie.data").read_bytes()
    Path("newer").write_bytes(data[:12] + struct.pack("<I", 2) + data[16:])
    assert "upgrade calltrie" in failure("report", "newer")


def test_recording_from_a_pipe(build):
    record([build("tree.c", "-O2")])
    with open("calltrie.data", "rb") as file:
        assert calltrie("replay", "-", stdin=file).stdout == calltrie("replay").stdout
