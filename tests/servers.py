"""Starts the programs that the tests attach to."""
import contextlib
import socket
import subprocess
import threading
import time
from pathlib import Path


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def code_of(pid):
    """The bytes of a process's executable and of its C library, as they are now."""
    program = str(Path(f"/proc/{pid}/exe").resolve())
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        code = b""
        for fields in map(str.split, Path(f"/proc/{pid}/maps").read_text().splitlines()):
            if "x" in fields[1] and (fields[-1] == program or "/libc.so" in fields[-1]):
                start, end = (int(number, 16) for number in fields[0].split("-"))
                memory.seek(start)
                code += memory.read(end - start)
        return code


def address_space_of(pid):
    """In bytes, without the heap and the stacks, which are the program's own doing."""
    rows = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    ranges = [row[0].split("-") for row in rows if "x" in row[1] or len(row) > 5 and row[5].startswith("/")]
    return sum(int(end, 16) - int(start, 16) for start, end in ranges)


@contextlib.contextmanager
def started(*command, **options):
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          **options) as process:
        try:
            yield process
        finally:
            process.kill()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def load(port, request, ending):
    """Asks without pause, and fails if any answer does not end so."""
    wait_until(lambda: answers(port))
    outcomes, stop = [], threading.Event()

    def ask():
        with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
            while not stop.is_set():
                outcomes.append(False)
                connection.sendall(request)
                outcomes[-1] = connection.recv(4096).endswith(ending)

    thread = threading.Thread(target=ask)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert all(outcomes) and len(outcomes) > 200
