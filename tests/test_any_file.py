"""What holds for every input: text as people save it, and paths that lead to something odd."""
import os
import re
import resource
import select
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

import xray_logs
from fuzz import seeds
from harness import CALLTRIE, calltrie, failure, run
from perf_files import PerfData, map_file, record, weights, words

SAVED = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "returns alone": lambda text: text.replace(b"\n", b"\r"),
    "mark": lambda text: b"\xef\xbb\xbf" + text,
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n\n"),
    "trailing spaces": lambda text: text.replace(b"\n", b"  \n"),
}


def assert_same_however_saved(path, *command):
    text, expected = Path(path).read_bytes(), calltrie(*command).stdout
    for way, save in SAVED.items():
        Path(path).write_bytes(save(text))
        assert calltrie(*command).stdout == expected, way
    return expected


@pytest.mark.parametrize("name, index", [
    ("xray_log", 1), ("instrumentation_map", 2), ("sample_text", 0), ("sample_text", 1),
    ("profgen_counts", 0), ("profgen_counts", 1), ("profgen_profile", 0), ("profgen_profile", 1)])
def test_text_reads_the_same_however_saved(name, index):
    target = seeds.TARGETS[name]()
    target.lay_out(target.seeds[index])
    assert assert_same_however_saved("input", *target.commands[0].split()).count("\n") > 2


@pytest.mark.parametrize("content", [b"a 3\n", xray_logs.basic(xray_logs.script("+1@10 -1@13"))], ids=["text", "xray"])
def test_more_inputs_than_the_usual_limit_on_open_files(content):
    names = [xray_logs.saved(content, f"input{number}") for number in range(200)]
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    done = calltrie("export", "--format=folded", *names,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard)))
    assert done.stdout.split()[1:] == ["600"]


def test_text_that_grows_is_read_as_it_was_opened():
    """Or a later pass would meet functions that the first had not. The pipe is opened after the file."""
    Path("input").write_text("early 1\n")
    os.mkfifo("pipe")
    with subprocess.Popen([CALLTRIE, "export", "--format=folded", "input", "pipe"], stdout=subprocess.PIPE) as export:
        with open("pipe", "w") as pipe, open("input", "a") as text:
            print("late 2", file=text, flush=True)
            print("piped 3", file=pipe)
        assert sorted(export.stdout.read().splitlines()) == [b"early 1", b"piped 3"]


def test_text_that_changes_between_two_passes():
    """The second has begun when there is output, and waits while that is not read."""
    text = "".join(f"app 7 1.{number:06}: 1 cycles:\n\t4a name{number % 2} (/app)\n\n" for number in range(200000))
    Path("input").write_text(text)
    with subprocess.Popen([CALLTRIE, "export", "--format=chrome", "input"], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as export, open("input", "r+") as file:
        assert export.stdout.read(1)
        file.seek(text.rindex("name"))
        print("else", end="", file=file, flush=True)
        assert export.communicate()[1] == b"calltrie: input: it has changed while it was read\n"
    assert export.returncode == 1


def test_blank_line_within_a_branch_sample_is_named():
    text, command = seeds.sampled_program(), f"{seeds.PROFGEN} program --ps script".split()
    expected = calltrie(*command).stdout
    Path("script").write_bytes(b"\n" + text.replace(b"\n\n", b"  \n\n \n\n"))
    assert calltrie(*command).stdout == expected
    Path("script").write_bytes(SAVED["returns alone"](text))
    assert calltrie(*command).stdout == expected
    Path("script").write_bytes(SAVED["blank lines"](text))
    assert re.search(r"script:\d+: a blank line stands between", failure(*command))


def jit_samples():
    data = PerfData()
    data.map(7, 0x5000, 0x1000, "//anon", 0x5000)
    data.sample(7, [0x5010])
    Path("tmp").mkdir()
    return data.write()


def test_symbol_lists_read_the_same_however_saved():
    Path("list").write_text("ffffffff81000000 T first\nffffffff81000100 T second\n")
    data = PerfData()
    data.map(-1, 0xffffffff81000000, 1 << 20, "[kernel.kallsyms]")
    data.sample(1, [0xffffffff81000010])
    assert "first" in assert_same_however_saved("list", "report", "--csv", "--kallsyms", "list", data.write())
    recording = jit_samples()
    Path("tmp/perf-7.map").write_text("5000 20 compiled\n")
    assert "compiled" in assert_same_however_saved("tmp/perf-7.map", "report", "--csv", "--symfs", ".", recording)


# ---- Paths in an input. To open a pipe that nobody writes to would block for ever. ----

def replace_by_pipe(path):
    Path(path).unlink(missing_ok=True)
    os.mkfifo(path)


@pytest.mark.parametrize("path", ["tmp/perf-7.map", "build_id_list"])
def test_list_that_is_a_pipe(path):
    data = PerfData()
    data.map(7, 0x5000, 0x1000, "//anon", 0x5000)
    data.map(7, 0x8000, 0x1000, "/gone", build_id="12" * 20)
    data.sample(7, [0x5010, 0x8010])
    Path("tmp").mkdir()
    replace_by_pipe(path)
    assert weights(data.write(), "--symfs", ".", timeout=10) == {"perf-7.map[+5010]": 1}


@pytest.mark.parametrize("path", ["/pipe", "/pipe!/lib.so", "/pipe.apk"])
def test_mapped_file_that_is_a_pipe(path):
    replace_by_pipe(path[1:].split("!")[0])
    data = PerfData()
    data.map(1, 0x5000, 0x1000, path)
    data.sample(1, [0x5010])
    assert list(weights(data.write(), "--symfs", ".", timeout=10).values()) == [1]


def test_mapped_file_that_is_a_terminal_is_not_read():
    master, slave = os.openpty()
    data = PerfData()
    data.map(1, 0x5000, 0x1000, os.ttyname(slave))
    data.sample(1, [0x5010])
    os.write(master, b"typed\n")
    assert list(weights(data.write(), "--symfs", "/", timeout=10).values()) == [1]
    assert select.select([slave], [], [], 0)[0] and os.read(slave, 99) == b"typed\n"
    os.close(master)
    os.close(slave)


def test_paths_and_build_ids_make_nothing_written_run_or_fetched():
    data = PerfData()
    for number, path in enumerate(["/$(touch ran)", "/a; touch ran", "/|touch ran", "/../made/file"], 1):
        data.map(1, number << 12, 0x1000, path, build_id=f"{number}2" * 20)
        data.sample(1, [number << 12])
    data.write()
    with socket.create_server(("127.0.0.1", 0)) as server:
        environment = os.environ | {"HOME": os.getcwd(), "XDG_CACHE_HOME": os.getcwd(), "TMPDIR": os.getcwd(),
                                    "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}"}
        for view in [*seeds.OUTPUTS, "report --inline --sort symbol,srcline"]:
            assert calltrie(*view.split(), env=environment, timeout=10).stdout
        assert not select.select([server], [], [], 0)[0]
    assert os.listdir() == ["perf.data"]


@pytest.mark.parametrize("kind", ["split", "split 4", "shared", "link"])
def test_debug_file_that_is_a_pipe(kind):
    Path("a.c").write_text("int main(int count_of_words, char **words) { return 0; }\n")
    split = ["-gsplit-dwarf", "-gdwarf-4" if "4" in kind else "-gdwarf-5"] if "split" in kind else []
    run("gcc", "-g", *split, "-c", "a.c")
    run("gcc", "-Wl,--build-id", "-o", "program", "a.o")
    pipe = Path("a.dwo").resolve()
    if kind == "link":
        pipe.write_text("")
        run("objcopy", "-g", f"--add-gnu-debuglink={pipe}", "program")
    if kind == "shared":
        shutil.copy("program", "twin")
        run("dwz", "-m", pipe, "program", "twin")
    replace_by_pipe(pipe)
    data = PerfData()
    data.sample(1, [map_file(data, Path("program").resolve())["main"] + 1])
    assert "main" in calltrie("report", "--sort", "symbol,srcline", data.write(), timeout=10).stdout
    assert "main()" in calltrie("-a", "--srcline", "./program", timeout=10).stdout
    assert failure("profgen", "--binary", "program", "--ps=-", "-o", "-", input="", timeout=10)


def test_each_file_of_a_folder_may_be_a_pipe():
    target = seeds.uftrace_folder()
    for name in target.files:
        os.rename(name, "aside")
        replace_by_pipe(name)
        done = calltrie(*target.commands[0].split(), status=None, timeout=20)
        assert done.returncode == 0 or done.returncode == 1 and name in done.stderr, done
        os.replace("aside", name)


def test_info_of_perf_data_needs_only_its_header():
    data = seeds.some_samples()
    assert re.findall(r"\[ +(\d+)\]", calltrie("info", "--task", data.write()).stdout) == ["2", "1"]
    data.records.append(record(9, words(1, 1, 2000, 1, 0, 1, 1 << 60)))
    done = calltrie("info", data.write())
    assert "cpu-clock" in done.stdout and "see --task" in done.stdout and not done.stderr
    assert "damaged" in failure("info", "--task", "perf.data")
    os.truncate("perf.data", 400)
    assert "cut off" in calltrie("info", "perf.data").stderr


def test_info_of_a_uftrace_folder_agrees_with_uftrace():
    seeds.uftrace_folder()
    for option, pattern in [([], r"(?:task list|exit status).*"), (["--task"], r"\d+\] +\w+")]:
        ours, theirs = (re.findall(pattern, run(tool, "info", *option, "-d", "input").stdout)
                        for tool in (CALLTRIE, "uftrace"))
        assert ours == theirs != []
    assert "main" in calltrie("info", "--symbols", "input").stdout
