"""Mishaps around a recording end in a right result or a clear error, and nothing is lost."""
import os
import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness import BUILD, CALLTRIE, PRELOADS_THROUGH_PROC, SANITIZED, calltrie, failure, run
from tracing import counts, record, replay

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user, or a namespace")


def test_recorder_killed_at_any_moment(build):
    program, chance, readable = build("processes.c", "-O2"), random.Random(1), 0
    for _ in range(20 if SANITIZED else 200):
        Path("calltrie.data").unlink(missing_ok=True)
        with subprocess.Popen([CALLTRIE, "record", program, "waits"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE, text=True) as recorder:
            time.sleep(chance.random() ** 2 * 0.1)
            recorder.kill()
            output, errors = recorder.communicate(timeout=60)
        assert errors == "" or (PRELOADS_THROUGH_PROC and "cannot be preloaded" in errors)
        assert output == "" or output.endswith("\ndone\n")
        if Path("calltrie.data").exists() and os.path.getsize("calltrie.data"):
            readable += 1
            assert counts().get("leaf", 0) <= 5001000
    assert readable


def test_two_recordings_at_once(build):
    command = [CALLTRIE, "record", build("processes.c", "-O2"), "waits"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as first:
        first.stdout.readline()
        record([build("tree.c", "-O2")])
        assert first.communicate("")[0] == "done\n" and first.returncode == 0
    assert counts()["leaf"] == 4 and counts("calltrie.data.old")["leaf"] == 5001000


@pytest.mark.parametrize("build_id, reason", [("sha1", "build id"), ("none", "has changed")])
def test_binary_rebuilt_after_recording(build, build_id, reason):
    shutil.copy(build("tree.c", "-O2", "-g", f"-Wl,--build-id={build_id}"), "prog")
    record(["./prog"])
    before = replay()
    assert "tree.c:" in calltrie("replay", "--srcline").stdout
    shutil.copy(build("arguments.c", "-O2", "-g", f"-Wl,--build-id={build_id}"), "prog")
    done = calltrie("replay", "--srcline")
    assert replay() == before and "arguments.c" not in done.stdout and reason in done.stderr


def test_output_that_is_the_input(build):
    record([build("tree.c", "-O2")])
    os.link("calltrie.data", "alias")
    assert "is an input" in failure("report", "-o", "alias") and counts()["leaf"] == 4


def test_full_disk_under_an_analysis(build):
    record([build("tree.c", "-O2")])
    assert "No space left" in failure("replay", "-o", "/dev/full")
    assert "No space left" in failure("record", "-o", "/dev/full", build("tree.c", "-O2"))


@as_root
def test_no_shared_memory(build):
    if run("unshare", "--ipc", "true", status=None).returncode:
        pytest.skip("no namespaces here")
    script = 'echo 4096 >/proc/sys/kernel/shmmax && exec "$@"'  # of the new namespace alone
    done = run("unshare", "--ipc", "sh", "-c", script, "sh", CALLTRIE, "record", build("tree.c", "-O2"), status=None)
    if "calltrie" not in done.stderr:
        pytest.skip("/proc/sys is read-only here")
    assert done.returncode == 1 and "kernel.shmmax" in done.stderr and not os.listdir()


@as_root
def test_ordinary_user_and_a_read_only_folder(build):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        program, tool, _ = (shutil.copy(path, folder)
                            for path in (build("tree.c", "-O2"), CALLTRIE, BUILD / "libcalltrie-runtime.so"))
        assert "cannot write to calltrie.data" in run(tool, "record", program, user="nobody", cwd=folder,
                                                      status=1).stderr
        assert "release();" in run(tool, "-C", "release", program, user="nobody", cwd=folder).stdout
        assert "another user" in run(tool, "record", "setpriv", "--reuid=nobody", program).stderr
