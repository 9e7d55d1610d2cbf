"""Inputs for the tests of the exports and the viewers, and plain readers of what those write."""
import json
from collections import Counter
from pathlib import Path
from random import Random

import xray_logs
from harness import calltrie

# As bytes in a recording, and as every view must show them.
HOSTILE = {
    b"operator<": "operator<",
    b"</script><img src=x onerror=window.hacked=1>": "</script><img src=x onerror=window.hacked=1>",
    b"=cmd()": "=cmd()",
    b"say \"it\" & 'go' \\": "say \"it\" & 'go' \\",
    b"]]><!-- {a|b} `c`": "]]><!-- {a|b} `c`",
    b"red\x1b[31m": "red\\x1b[31m",
    b"bad\xff\xc3": "bad\\xff\\xc3",
    "größe".encode(): "größe",
}


def stacks_file(stacks, name="stacks"):
    Path(name).write_text("".join(f"{path} {weight}\n" for path, weight in stacks.items()))
    return name


def hostile_file():
    Path("hostile").write_bytes(b"main 1\n" + b"".join(b"main;%s 10\n" % name for name in HOSTILE))
    return "hostile"


def random_log(seed, name="log", **options):
    """An XRay log in nanoseconds whose calls all end, and those calls. Their paths have the names that views show."""
    records = xray_logs.random_records(Random(seed), **options)
    for tid, own in xray_logs.by_thread(list(records)).items():
        records.insert(0, xray_logs.Record(xray_logs.ENTER, 9, own[0].time, tid))
        records.append(xray_logs.Record(xray_logs.EXIT, 9, own[-1].time + 1, tid))
    calls = [call._replace(path=tuple(f"#{function}" for function in call.path))
             for call in xray_logs.calls_of(records)]
    return xray_logs.saved(xray_logs.basic(records, frequency=10 ** 9), name), calls


def self_times(calls):
    times = Counter()
    for call in calls:
        times[";".join(call.path)] += call.own
    return +times


def totals(calls):
    """By function, with a recursion counted once."""
    times = Counter()
    for call in calls:
        times[call.path[-1]] += call.duration * (call.path[-1] not in call.path[:-1])
    return times


def folded(*arguments):
    lines = calltrie("export", "--format=folded", *arguments).stdout.splitlines()
    return {path: int(weight) for path, weight in (line.rsplit(" ", 1) for line in lines)}


def exported_json(name, *arguments):
    return json.loads(calltrie("export", f"--format={name}", *arguments).stdout)
