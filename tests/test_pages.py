"""The HTML report and the SVG flame graph, used in a real browser."""
import json
import re
import sys
from pathlib import Path

import pytest

from harness import ROOT, calltrie
from tracing import record
from viewing import HOSTILE, hostile_file, random_log, stacks_file, totals

sys.path.append(str(ROOT))
from bench.browser import Browser  # noqa: E402

STACKS = {"main;parse;lex": 50, "main;parse": 10, "main;print;lex": 10, "main;print;write": 30}
NAMES = "tbody td:first-child"


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def show(chromium):
    """Runs a command that writes the named file, and opens that. It must raise no error, and load nothing else."""
    def write_and_open(name, *command):
        calltrie(*command, "-o", name)
        chromium.open(Path(name))
        return chromium

    yield write_and_open
    assert not chromium.seen("Runtime.exceptionThrown") and not chromium.seen("Log.entryAdded")
    requests = [request["request"]["url"] for request in chromium.seen("Network.requestWillBeSent")]
    assert len([url for url in requests if not url.startswith("data:")]) == 1


def frame_at(page, across, depth):
    page.point("#flame", across, depth * 20 + 10)
    return page.texts("#tooltip:not([hidden])")


def data_of(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', Path(path).read_text())[1])


def test_zoom_search_sort_and_bottom_up(show):
    page = show("page.html", "html", stacks_file(STACKS))
    assert page.texts(NAMES) == ["lex", "write", "parse", "main", "print"]
    assert page.texts("#chosen, #callers .link") == ["lex", "parse50", "print10"]
    assert frame_at(page, 0.7, 3)[0].startswith("write30 (30.0%)")
    page.click("#flame", 0.7, 50)
    assert page.texts("#chosen, #callees .link") == ["print", "write30", "lex10"]
    assert frame_at(page, 0.1, 3)[0].startswith("write") and frame_at(page, 0.8, 3)[0].startswith("lex10")
    page.press("Escape")
    assert frame_at(page, 0.1, 3)[0].startswith("lex50")
    page.click("th:nth-child(4) button")
    assert page.texts(NAMES)[0] == "main"
    page.click("#up")
    assert frame_at(page, 0.1, 1)[0].startswith("lex60") and frame_at(page, 0.55, 2)[0].startswith("print10")
    page.press("/", "P")
    assert page.texts(f"#matched, {NAMES}") == ["100.0% matched", "parse", "print"]
    colours = "[getComputedStyle(document.body).backgroundColor, byId('flame').toDataURL()]"
    light = page.value(colours)
    page.click("#theme")
    assert all(a != b for a, b in zip(light, page.value(colours)))


def test_threads_and_histograms_have_the_figures_of_the_calls(show):
    log, calls = random_log(3)
    page = show("page.html", "html", log)
    for index, label in enumerate(page.texts("option")):
        page.value(f"byId('view').selectedIndex = {index}; byId('view').dispatchEvent(new Event('change'))")
        own = [call for call in calls if not index or f"({call.tid})" in label]
        assert dict(page.value("view().functions.map(row => [row.symbol.name, row.total])")) == totals(own)
        chosen, = page.texts("#chosen")
        bars = page.value("[...byId('histogram').children].map(bar => Number(bar.title.split(': ')[1]))")
        assert sum(bars) == sum(call.path[-1] == chosen for call in own)
    assert index == 3


def test_a_summary_has_histograms_too(build):
    record([build("many_calls.c", "-O0"), "1000"], "--summary", "-F", "step")
    calltrie("html")
    _, _, _, count, histogram = data_of("calltrie.html")["views"][0]["functions"]
    assert count == sum(histogram[1:]) == 1000


def test_names_stay_text_and_nothing_is_no_error(show):
    page = show("page.html", "html", hostile_file())
    assert set(page.texts(NAMES)) == {"main", *HOSTILE.values()}
    assert page.value("[window.hacked, document.images.length]") == [None, 0]
    assert show("empty.html", "html", hostile_file(), "-F", "absent").texts(NAMES) == []


def test_a_large_page_says_what_it_merged_away(show):
    stacks = {f"main;part{i % 300};{'long' * 100}{i}": 1 + i % 7 for i in range(45000)}
    page = show("page.html", "html", stacks_file(stacks))
    assert Path("page.html").stat().st_size < 10_000_000
    assert "are merged into the frame above" in page.texts("#merged")[0]
    drawn = page.value("graph.flame.levels[3].reduce((sum, frame) => sum + frame.total, graph.flame.leftOut)")
    assert drawn == sum(stacks.values())


def test_differences(show):
    a, b = stacks_file(STACKS, "a"), stacks_file({"main;parse;lex": 80, "main;check": 20}, "b")
    page = show("diff.html", "diff", a, b)
    assert frame_at(page, 0.1, 3) == ["lex50 → 80 (+60.0%)"] and frame_at(page, 0.9, 2) == ["check0 → 20 (new)"]
    assert page.texts("tbody tr:first-child td") == ["print", "40", "0", "−40", "gone", "0"]
    page.click("#up")
    assert frame_at(page, 0.1, 1) == ["lex60 → 80 (+33.3%)"]
    titles = show("diff.svg", "diff", a, b).texts("title")
    assert {"check (0 to 20, new)", "write (30 to 0, -100.00%)", "lex (50 to 80, +60.00%)"} <= set(titles)


def test_the_svg_zooms_and_searches(show):
    picture = show("flame.svg", "export", stacks_file(STACKS))
    picture.click('[data-start="60"][data-weight="40"] rect')
    assert picture.value("[...document.querySelectorAll('.frame:not(.hidden)')].map("
                         "frame => frame.lastChild.textContent + ' ' + frame.getAttribute('width'))") == [
        "all 100%", "main 100%", "print 100%", "write 75%", "lex 25%"]
    picture.press("Escape", "/", "l", "e")
    assert picture.texts(".match text, #status, .hidden") == ["lex", "lex", "Matched: 60.00%"]
