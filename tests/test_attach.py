"""Attaching to a running process, which notices nothing, and detaching again."""
import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, CALLTRIE, SANITIZED, calltrie, failure, run
from servers import address_space_of, code_of, free_port, load, started, wait_until
from tracing import COMPILERS, counts, replay

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 and run("sysctl", "-n", "kernel.yama.ptrace_scope", status=None).stdout.strip() not in ("", "0"),
    reason="kernel.yama.ptrace_scope forbids attaching")

CYCLES = 20 if SANITIZED else 200


@contextlib.contextmanager
def server(build, *arguments, compiler="gcc", **options):
    with started(build("server.c", "-O2", compiler=compiler), *arguments, **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process
        if len(arguments) == 1:
            assert process.communicate("", timeout=60) == ("", None) and process.returncode == 0


@contextlib.contextmanager
def attached(process):
    original = code_of(process.pid)
    with subprocess.Popen([CALLTRIE, "record", "--no-event", "-p", str(process.pid)],
                          start_new_session=True) as recorder:
        wait_until(lambda: "leaf" in calltrie("report", status=None).stdout)
        assert code_of(process.pid) != original
        yield recorder
    wait_until(lambda: code_of(process.pid) == original)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_whole_paths_and_the_code_is_put_back(build, compiler):
    with server(build, "scael", compiler=compiler) as process:
        original = code_of(process.pid)
        for options in ["-C", "leaf"], ["-F", "serve", "-D", "3", "--no-libcall"], ["-C", "leaf", "--no-time"]:
            assert calltrie("record", "--no-event", "-p", process.pid, "--duration", "50ms", *options).stderr == ""
            assert replay().startswith(("serve<(handle(leaf", "serve<(handle handle(leaf)", "serve<(handle<(leaf"))
            assert code_of(process.pid) == original


def test_signal_is_borrowed_and_given_back(build):
    with server(build, "s", "allocating") as process:
        command = [CALLTRIE, "record", "-p", str(process.pid), "-F", "handle", "--signal", "SIGUSR1@finish"]
        with subprocess.Popen(command) as recorder:
            wait_until(lambda: "leaf" in calltrie("report", status=None).stdout)
            process.send_signal(signal.SIGUSR1)
            assert recorder.wait(60) == 0 and process.poll() is None
        process.send_signal(signal.SIGUSR1)
        assert process.wait(60) == -signal.SIGUSR1


def test_arguments_and_strings():
    with started("sh", "-c", "while read line; do cd \"$line\"; echo; done") as process:
        with subprocess.Popen([CALLTRIE, "record", "-p", str(process.pid), "-a"]) as recorder:
            def has_changed_folder():
                print("/usr", file=process.stdin, flush=True)
                process.stdout.readline()
                return calltrie("replay", status=None).stdout.count('chdir("/usr") = 0;') > 2

            wait_until(has_changed_folder)
            recorder.terminate()


def test_live(build):
    with server(build, "s") as process:
        assert "|     leaf();" in calltrie("--no-event", "-p", process.pid, "--duration", "0.05").stdout


def test_busy_threads_survive_many_cycles(build):
    with server(build, "sccaael") as process:
        for _ in range(CYCLES // 5):
            calltrie("record", "--no-event", "-p", process.pid, "--duration", "1ms")


def test_only_thread_is_mostly_in_malloc(build):
    with server(build, "e", "allocating") as process:
        calltrie("record", "--no-event", "-p", process.pid, "--duration", "50ms")
        assert counts()["malloc"] and process.poll() is None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_end_of_the_recorder_detaches(build, number):
    with server(build, "scael") as process:
        for _ in range(2):
            with attached(process) as recorder:
                assert "another calltrie" in failure("record", "-o", "other", "-p", process.pid)
                os.killpg(recorder.pid, number)
                assert recorder.wait(60) == (0 if number == signal.SIGINT else -number)
            os.unlink("calltrie.data")


def test_child_is_traced_and_put_back_too(build):
    with server(build, "s") as process:
        original = code_of(process.pid)
        with attached(process) as recorder:
            print(file=process.stdin, flush=True)
            child = process.stdout.readline().strip()
            wait_until(lambda: child in calltrie("info").stdout.split("task list")[1].splitlines()[0])
            recorder.terminate()
        assert code_of(child) == original and counts("--tid", child)["leaf"]


def test_end_of_the_process_ends_the_recording(build):
    with server(build, "s", "allocating") as process:
        with subprocess.Popen([CALLTRIE, "record", "--no-event", "-p", str(process.pid), "-F", "handle"]) as recorder:
            wait_until(lambda: "leaf" in calltrie("report", status=None).stdout)
            process.kill()
            assert recorder.wait(60) == 0


def test_refusals(build):
    assert "no process" in failure("record", "-p", 2**22 + 1)
    with started(build("server.c", "-O2", "-static"), "s") as process:
        process.stdout.readline()
        assert "statically linked" in failure("record", "-p", process.pid)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_other_users(build):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        program, tool, _ = (shutil.copy(path, folder)
                            for path in (build("server.c", "-O2"), CALLTRIE, BUILD / "libcalltrie-runtime.so"))
        with started(program, "s", user="nobody") as process:
            process.stdout.readline()
            run(tool, "record", "-p", process.pid, "--duration", "50ms")
            assert counts()["leaf"]
            refused = run(tool, "record", "-p", process.pid, user="daemon", cwd=folder, status=1)
            assert "kernel.yama.ptrace_scope" in refused.stderr


def survives_cycles(pid, function):
    original = code_of(pid)
    calltrie("record", "--no-event", "-p", pid, "--duration", "100ms")
    size = address_space_of(pid)
    for duration in ["2ms"] * (CYCLES - 2) + ["100ms"]:
        calltrie("record", "--no-event", "-p", pid, "--duration", duration)
    assert counts()[function] and code_of(pid) == original
    assert address_space_of(pid) <= size + (128 << 10)  # thunks for call sites that the first cycle did not reach


def test_redis():
    """The server is the same file as its checker, whose package starts no service."""
    port = free_port()
    with started("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                 executable="redis-check-rdb") as process:
        with load(port, b"SET key value\r\n", b"+OK\r\n"):
            assert "handles that signal" in calltrie("record", "-p", process.pid, "--duration", "1ms", "--signal",
                                                     "SIGTERM@finish").stderr
            survives_cycles(process.pid, "setCommand")
    assert replay("-C", "setCommand").startswith("main<(aeMain<(")


@pytest.mark.skipif(not os.path.exists("/usr/sbin/nginx"), reason="./dev need servers installs nginx")
def test_nginx(tmp_path):
    port = free_port()
    paths = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    Path("nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {paths}"
        f"keepalive_requests 1000000000; server {{ listen 127.0.0.1:{port}; return 200 hello; }} }}")
    with started("/usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr") as process:
        with load(port, b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", b"hello"):
            survives_cycles(process.pid, "ngx_http_send_response")
