"""An installed calltrie works without its checkout, and so do its man pages, its completions and its manual."""
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, CALLTRIE, ROOT, SANITIZED, calltrie, run
from test_attach import pytestmark as needs_ptrace


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    first = tmp_path_factory.mktemp("install") / "first"
    run("cmake", "--install", BUILD, "--prefix", first)
    return first.rename(first.with_name("my tools"))


def traces_by_itself(tool, build):
    """The traced program names the runtime that it was given."""
    assert "release();" in run(tool, "-C", "release", "sh", "-c", build("tree.c", "-O2")).stdout
    maps = run(tool, "record", "cat", "/proc/self/maps").stdout
    assert str(tool.parent.parent) in next(line for line in maps.splitlines() if "libcalltrie-runtime" in line)


def test_moved_prefix_with_a_space(prefix, build):
    traces_by_itself(prefix / "bin/calltrie", build)


@pytest.mark.skipif(SANITIZED, reason="such a build is never packaged")
def test_packages(build):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", Path.cwd())
    Path("unpacked").mkdir()
    run("tar", "-xf", *Path().glob("*.tar.gz"), "-C", "unpacked", "--strip-components=1")
    traces_by_itself(Path("unpacked/bin/calltrie").resolve(), build)
    package, = Path().glob("*.deb")
    run("dpkg-deb", "-x", package, "root")
    traces_by_itself(Path("root/usr/bin/calltrie").resolve(), build)
    assert "libzstd1" in run("dpkg-deb", "-f", package, "Depends").stdout


def test_man_pages_have_every_option(prefix):
    commands = re.findall(r"(?m)^  ([a-z]+)  +[A-Z]", calltrie("--help").stdout)
    assert {page.name
            for page in (prefix / "share/man/man1").iterdir()
            } == {"calltrie.1"} | {f"calltrie-{name}.1"
                                   for name in commands}
    for name in commands:
        page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n",
                   prefix / f"share/man/man1/calltrie-{name}.1")
        assert page.stderr == ""
        assert set(re.findall(r"--[a-z-]+",
                              calltrie(name, "--help").stdout)) <= set(re.findall(r"--[a-z-]+", page.stdout))


COMPLETIONS = [("calltrie rep", {"replay", "report"}), ("calltrie replay --thr", {"--through"}),
               ("calltrie --caller-f", {"--caller-filter"}), ("calltrie replay --demangle fu", {"full"})]


@pytest.mark.parametrize("line, expected", COMPLETIONS)
def test_bash_completion(prefix, line, expected):
    script = f'. "$0"; COMP_WORDS=({line}); COMP_CWORD={line.count(" ")}; _calltrie; echo "${{COMPREPLY[@]}}"'
    assert set(run("bash", "-c", script,
                   prefix / "share/bash-completion/completions/calltrie").stdout.split()) == expected


@pytest.mark.parametrize("line, expected", COMPLETIONS)
def test_fish_completion(prefix, line, expected):
    script = prefix / "share/fish/vendor_completions.d/calltrie.fish"
    found = run("fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]", script, line,
                env=os.environ | {"HOME": os.getcwd()})
    assert {row.split()[0] for row in found.stdout.splitlines()} >= expected and found.stderr == ""


@pytest.mark.parametrize("line, expected", COMPLETIONS[1:])
def test_zsh_completion(prefix, line, expected):
    script = """zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell "fpath=(${(q)1} \\$fpath); autoload compinit; compinit -u -D; calltrie() { echo got:\\$@[-1]:; }"
        zpty -w shell "$2"$'\\t'
        zpty -r shell screen '*got:[-a-z]*:*'; print -r -- $screen"""
    screen = run("zsh", "-fc", script, "zsh", prefix / "share/zsh/site-functions", line, timeout=60).stdout
    assert {re.findall(r"got:([-a-z]+)", screen)[-1]} == expected


@needs_ptrace
def test_commands_of_the_task_pages():
    shutil.copytree(ROOT / "examples", ".", dirs_exist_ok=True)
    Path("bin").mkdir()
    Path("bin/clang").symlink_to(shutil.which("clang-19"))
    environment = os.environ | {"PATH": f"{CALLTRIE.parent}:{Path('bin').resolve()}:{os.environ['PATH']}"}
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/tasks.md").read_text())
    shown = [run("bash", "-ec", block, env=environment).stdout for block in blocks]
    for text, expected in zip(
            shown, ["new_word", "look_up(777, ", "read_from_disk", "parse_request", "requests,", "free_words"],
            strict=True):
        assert expected in text
    assert "<svg" in Path("flame.svg").read_text()


def test_links_of_the_manual_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
            ], (page.name, anchor)
