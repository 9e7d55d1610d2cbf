"""Records programs, and gives their calls in a short form: main(a b(c)) is main calling a and b, and b calling c."""
import csv
import functools
import io
import re

from harness import calltrie, run

STEADY = ["--no-event"]  # context switches differ from run to run
COMPILERS = ["gcc", "clang"]
LINE = re.compile(r"[^[]*\[ *(\d+)\] \| ( *)(.*)")


@functools.cache
def uftrace_has_our_layouts():
    return " v0.13 " in run("uftrace", "--version").stdout


def comparable(text):
    """Output of calltrie or uftrace, without the widths in which later versions of uftrace differ."""
    return text if uftrace_has_our_layouts() else re.sub(r"(?m)\[ +(?=\d)|(?<=TID) +|^ +(?=TID)| {9,}(?=:)", "", text)


def shapes(replay):
    """One for each task, in the order of their first lines. A call that is not whole gets a sign: `>` if it was not
    seen to begin, `<` if it was not seen to end."""
    roots, stacks = {}, {}
    for tid, indent, text in (match.groups() for match in map(LINE.match, replay.splitlines()) if match):
        stack = stacks.setdefault(tid, [roots.setdefault(tid, {"calls": []})])
        depth = len(indent) // 2
        del stack[depth + 1 + text.startswith("}"):]
        while len(stack) < depth + 1 + text.startswith("}"):
            stack.append({"calls": [], "sign": ">"})
            stack[-2]["calls"].append(stack[-1])
        if text.startswith("}"):
            call = stack.pop()
            call.setdefault("name", text.split()[2])
            call["sign"] = call["sign"].strip("<")
        else:
            call = {"name": text[:text.index("(")], "calls": [], "sign": "<" if "{" in text else ""}
            stack[-1]["calls"].append(call)
            stack.append(call)

    def text_of(calls):
        return " ".join(call.get("name", "") + call["sign"] + (f"({text_of(call['calls'])})" if call["calls"] else "")
                        for call in calls)

    return [text_of(root["calls"]) for root in roots.values()]


def replay(*options):
    """The tasks' shapes, parted by bars."""
    return " | ".join(shapes(calltrie("replay", *options).stdout))


def record(command, *options, **keywords):
    """Records `command`, and checks that it does what it does untraced."""
    plain = run(*command, status=None, **keywords)
    assert plain.returncode not in (98, 99), plain.stdout
    traced = calltrie("record", *STEADY, *options, *command, status=plain.returncode, **keywords)
    assert traced.stdout == plain.stdout
    return traced


def trace(command, *options, **keywords):
    record(command, *options, **keywords)
    return replay()


def rows(*options):
    """The rows of a report, by function."""
    table = csv.DictReader(io.StringIO(calltrie("report", "--format=csv", *options).stdout))
    return {row.pop("function"): {key: int(value) for key, value in row.items()} for row in table}


def counts(*options):
    return {name: row["call"] for name, row in rows(*options).items()}


def lines(*options):
    """A replay's lines, without the columns and the indentation."""
    return [line.strip() for line in calltrie("replay", "-f", "none", *options).stdout.splitlines()]
