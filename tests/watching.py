"""Talks to programs/service.c while calltrie runs it, on pipes or in a terminal."""
import contextlib
import os
import select
import shlex
import subprocess
import time

from harness import CALLTRIE, run


def eventually(probe, seconds=20):
    """The first true result of `probe`."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


class Service:
    def __init__(self, process):
        self.process, self.output = process, ""

    def send(self, order):
        self.process.stdin.write(order.encode() + b"\n")

    def do(self, order):
        self.send(order)
        assert select.select([self.process.stderr], [], [], 30)[0]
        assert self.process.stderr.readline().decode() == f"done {order.split()[0]}\n"

    def expect(self, text):
        while text not in self.output:
            assert select.select([self.process.stdout], [], [], 20)[0], self.output
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, self.output
            self.output += more.decode()

    def end(self, status=0):
        """All of the standard output."""
        rest, errors = self.process.communicate(timeout=60)
        assert self.process.returncode == status and b"Sanitizer" not in errors, errors
        return self.output + rest.decode()


@contextlib.contextmanager
def serving(*arguments):
    with subprocess.Popen([CALLTRIE, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, bufsize=0) as process:
        try:
            yield Service(process)
        finally:
            process.kill()


class Terminal:
    def tmux(self, *words):
        return run("tmux", "-S", "tmux.socket", "-f", "/dev/null", *words).stdout

    def type(self, *words):
        self.tmux("send-keys", "-l", shlex.join(str(word) for word in words))
        self.tmux("send-keys", "Enter")

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def expect(self, text):
        return eventually(lambda: text in (screen := self.screen()) and screen)


@contextlib.contextmanager
def terminal():
    """A shell in a tmux server of its own."""
    window = Terminal()
    window.tmux("new-session", "-d", "-x", 100, "-y", 30, "PS1='ready> ' exec sh")
    try:
        window.expect("ready>")
        yield window
    finally:
        window.tmux("kill-server")
