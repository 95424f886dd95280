"""The page of `report html` and `diff --html`, used in headless Chromium as a person would."""

import base64
import json
import random
import re
import shlex
import zlib

import pytest
from binaries import BASE, code_mapping, compile_text, functions
from browser import Browser, is_installed
from conftest import ibsctl
from recordings import (ALPHA, BETA, CODE, DATA, GAMMA, NAMES, PID, access, mapping, recording,
                        report, sample, simulate, symbol)

if not is_installed():
    pytest.skip("needs chromium and chromedriver", allow_module_level=True)
ActionChains = pytest.importorskip("selenium.webdriver").ActionChains
Keys = pytest.importorskip("selenium.webdriver").Keys

# With --dist loadgroup these share one worker, and so one browser.
pytestmark = pytest.mark.xdist_group("browser")

SECOND = 10**9
TABS = "nav a"


def stacked(time, tid, ip, *callers, **fields):
    return sample(ip, time=SECOND + time, tid=tid, cpu=tid - PID, **fields,
                  stack=[hex(caller + 1) for caller in callers])


def two_phases():
    """In the first second gamma calls alpha; in the next, another thread's gamma calls beta."""
    first = [stacked(n * 10**7, PID, ALPHA, GAMMA, weight=3) for n in range(100)]
    second = [stacked(SECOND + n * 10**7, PID + 1, BETA, GAMMA) for n in range(100)]
    return recording(first + second)


def tangled():
    """Random stacks with recursion, and uneven weights."""
    chance = random.Random(1)
    code = [ALPHA, ALPHA + 8, BETA, GAMMA, CODE + 0x800]
    return recording([
        stacked(n * 10**6, PID + n % 3, *chance.choices(code, k=chance.randint(1, 6)),
                weight=chance.randint(1, 999))
        for n in range(2000)])


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    """Whatever a test does, the page logs nothing and asks for nothing."""
    chromium.resize(1366, 900)
    yield chromium
    console, requests = chromium.console(), chromium.requests()
    assert console == []
    assert [url for url in requests if not re.match(r"file:.*\.html|data:,$", url)] == []


@pytest.fixture
def show(browser, tmp_path):
    def write_and_open(text, state="", *flags):
        ibsctl("report", "html", "-o", tmp_path / "page.html", *flags, input=text)
        browser.open(tmp_path / "page.html", state)

    return write_and_open


def assert_shows(text, value):
    """A cell is the JSON's value, to the digits that it has."""
    if value is None or isinstance(value, str):
        assert text == (value or "–")
        return
    number, suffix = re.fullmatch(r"([-\d.]+) ?(\D*)", text.translate(NUMERALS)).groups()
    scale = {"": 1, "%": 0.01, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}[suffix]
    last_digit = 10 ** -len(number.partition(".")[2])
    assert float(number) == pytest.approx(value / scale, abs=0.5001 * last_digit)


NUMERALS = str.maketrans("−", "-", ",+")


def assert_table(shown, rows, names, needed):
    assert rows and len(shown) == min(len(rows), 30) and set(needed.split()) <= set(shown[0])
    expected = {tuple(row.get(name, "–") for name in names): row for row in rows}
    for cells in shown:
        row = expected[tuple(cells.get(name, "–") for name in names)]
        for key, text in cells.items():
            assert_shows(text, row.get(key))


def page_data(path):
    packed = re.search(r'id="data"[^>]*>([^<]*)', path.read_text())[1]
    return zlib.decompress(base64.b64decode(packed))


def visit_every_view(browser):
    for name in [link.get_attribute("hash") for link in browser.driver.find_elements(
            "css selector", TABS)]:
        browser.go(name[1:])
        yield browser.texts("h2")[0]


# Each view's tables: the member, what names a row, and the figures that a selection must have.
TABLES = {
    "functions": [("rows", ["symbol"], "share weight samples")],
    "lines": [("rows", ["symbol", "source"], "share weight samples")],
    "tasks": [("rows", ["comm"], "share samples processes thread_count")],
    "mem": [("rows", ["place"], "share samples mean_latency p99 dram_rate remote_rate level data"),
            ("levels", ["level", "node"], "samples share p50 p90 p99")],
    "types": [("rows", ["type"], "share samples loads stores mean_latency dram_rate")],
    "sharing": [("rows", ["line"],
                 "share latency_share local remote loads stores threads verdict")],
    "branches": [("rows", ["place"], "share mispredicted seen miss_rate")],
    "fetch": [("rows", ["symbol"], "share samples mean_latency icache_miss_rate abort_rate"),
              ("misses", ["miss"], "samples fetch_share share mean_latency")],
}


@pytest.mark.parametrize(
    "model, source, views",
    [("zen4", "ibs-op", "functions lines tasks mem types sharing branches"),
     ("spr", "pebs", "functions tasks mem types"), ("zen4", "lbr", "branches"),
     ("zen4", "ibs-fetch", "fetch")],
)
def test_figures_are_those_of_the_terminal_with_and_without_a_selection(
        browser, show, model, source, views):
    text = simulate(model, source, 400 if source == "lbr" else 2000)
    length = report("functions", text)["duration"]
    time = f"{length * 0.1:.4f}s-{length * 0.9:.4f}s"
    selections = {"": [], f"&time={time}&cpus=0,1,3": ["--time", time, "--cpu", "0,1,3"]}
    show(text)
    for view in views.split():
        for state, flags in selections.items():
            browser.go(f"view={view}{state}")
            result = report(view, text, *flags)
            for member, names, needed in TABLES[view]:
                assert_table(browser.table(member), result[member], names, needed)


def test_findings_and_listings_of_a_selection_are_those_of_a_page_of_that_part(browser, show):
    def shown(state):
        browser.go(f"view=overview{state}")
        texts = browser.texts(".finding")
        for function in ("chase_pointers", "classify"):
            browser.go(f"view=source&function={function}&object=[simulated]{state}")
            texts += browser.texts(".listed:has(.heat:not(:empty)), select + .hint")
        return texts

    text = simulate("zen4", count=2000)
    show(text, "", "--cpu", "0,1,3")
    exact = shown("")
    show(text)
    assert shown("&cpus=0,1,3") == exact and "mispredicted" in exact[4] and len(exact) > 15


def test_totals_and_callers_of_a_selection_are_those_of_the_terminal(browser, show):
    text = tangled()
    show(text, f"view=functions&time=0.5s-1.5s&threads={PID},{PID + 2}&function=beta&object=[app]")
    rows = report("functions", text, "--time", "0.5s-1.5s", "--tid", f"{PID},{PID + 2}")["rows"]
    assert_table(browser.table(), rows, ["symbol"], "share total_share")
    callers = next(row["callers"] for row in rows if row["symbol"] == "beta")
    shown = browser.texts('[data-list="Called from"] a')
    assert shown == [caller["symbol"] for caller in callers]


def test_dragging_and_picking_a_lane_filter_every_view_and_survive_a_reload(browser, show):
    show(two_phases(), "view=functions")
    area = browser.find(".range-area")
    (ActionChains(browser.driver, duration=0).move_to_element_with_offset(area, 30, 0)
     .click_and_hold().move_by_offset(200, 0).release().perform())
    assert re.search(r"time=1\.0\d*s-1\.\d+s", browser.driver.current_url)
    assert [(row["symbol"], row["share"]) for row in browser.table()] == [
        ("beta", "100.0%"), ("gamma", "0.0%")]

    browser.find('nav a[href*="view=lines"]').click()
    browser.driver.refresh()
    browser.settle()
    assert [row["source"] for row in browser.table()] == ["b.c:20"]

    browser.find("button.clear").click()
    browser.find(f'[data-lane="{PID}"]').click()
    assert [row["source"] for row in browser.table()] == ["a.c:10"]
    browser.driver.back()
    browser.settle()
    assert [row["share"] for row in browser.table()] == ["75.0%", "25.0%"]


def test_a_page_of_a_part_spans_that_part_and_names_a_command_that_agrees(
        browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "it's one.jsonl").write_text(tangled())
    ibsctl("report", "html", "-i", "it's one.jsonl", "-o", "page.html", "--time", "1s-1.5s",
           "--tid", f"{PID},{PID + 1}")
    browser.open(tmp_path / "page.html", f"view=functions&threads={PID}")
    browser.find('[data-focus="To"]').send_keys(Keys.CONTROL, "a", Keys.NULL, "1,25", Keys.TAB)
    browser.settle()
    assert browser.find(".brush").get_attribute("style") == "left: 0%; width: 50%;"
    command = shlex.split(browser.texts(".footnote code")[0])
    rows = json.loads(ibsctl(*command[1:], "--json").stdout)["rows"]
    assert_table(browser.table(), rows, ["symbol"], "share samples")
    assert "is in code without names" in browser.texts(".notes")[0]


def test_the_timeline_follows_the_theme_also_after_a_view_that_has_none(browser, show):
    def pictures():
        browser.settle()
        return browser.driver.execute_script(
            "return [...document.querySelectorAll('.timeline canvas')].map((e) => e.toDataURL())")

    show(two_phases(), "theme=dark")
    dark = pictures()
    browser.go("theme=light")
    assert dark and not set(pictures()) & set(dark[1:])
    browser.go("view=fetch&theme=light")
    browser.go("theme=dark")
    assert pictures() == dark


def test_tables_sort_and_filter(browser, show):
    show(two_phases(), "view=functions")
    browser.find('[data-focus="sort rows total_share"]').click()
    assert [row["symbol"] for row in browser.table()] == ["gamma", "alpha", "beta"]
    browser.driver.switch_to.active_element.send_keys(Keys.ENTER)
    assert [row["symbol"] for row in browser.table()] == ["beta", "alpha", "gamma"]
    browser.find("body").send_keys("/ALP")
    assert [row["symbol"] for row in browser.table()] == ["alpha"]


def test_flame_graph_zooms_searches_and_inverts(browser, show):
    def press(*keys):
        browser.find(".flame canvas").send_keys(*keys)
        return browser.texts(".flame-status")[0]

    show(two_phases(), "view=flame")
    assert press(Keys.DOWN, Keys.DOWN) == "gamma: 100.0% of all"
    assert press(Keys.DOWN) == "alpha: 75.0% of all"
    canvas = browser.find(".flame canvas")
    corner = (canvas.size["width"] // 2 - 20, canvas.size["height"] // 2 - 10)
    ActionChains(browser.driver, duration=0).move_to_element_with_offset(
        canvas, *corner).click().perform()
    browser.driver.refresh()
    browser.settle()
    assert press(Keys.LEFT) == "beta: 25.0% of all", "zoomed in, it has no neighbour"
    assert press(Keys.ESCAPE) == "all: 100.0% of all"
    assert "zoom=" not in browser.driver.current_url

    browser.find("input.search").send_keys("BET")
    assert browser.texts(".matched") == ["25.0% match"]
    browser.find('[data-focus="Direction Inverted"]').click()
    assert press(Keys.DOWN, Keys.RIGHT) == "beta: 25.0% of all"
    assert press(Keys.DOWN) == "gamma: 25.0% of all"


def test_a_deep_frame_stays_in_sight_when_it_is_zoomed_into(browser, show):
    show(recording([stacked(0, PID, ALPHA, *[BETA, GAMMA] * 40)]), "view=flame")
    browser.find(".flame canvas").send_keys(Keys.DOWN * 82, Keys.ENTER)
    browser.settle()
    assert browser.texts(".flame-status") == ["alpha: 100.0% of all"]
    assert browser.driver.execute_script("""const box = document.querySelector(".flame");
        return box.scrollTop > 0 && box.scrollTop + box.clientHeight >= box.scrollHeight - 1""")


def test_it_opens_on_findings_that_lead_to_their_evidence(browser, show):
    show(simulate("zen4", count=3000))
    assert browser.texts('[data-fact="Origin"] dd') == ["simulated"]
    assert browser.texts(".finding .topic") == [
        "Hottest function", "Costliest load", "False sharing", "Costliest field",
        "Mispredicted branch"]
    browser.find('.finding[href*="sharing"]').click()
    browser.settle()
    assert "False sharing: event_counts" in browser.texts("h3")
    columns = browser.driver.execute_script(
        "return [...document.querySelectorAll('.bytes .writes')].map((e) => e.style.gridColumn)")
    assert sorted(set(columns)) == ["1 / 9", "17 / 25", "25 / 33", "9 / 17"]


def test_every_view_is_labelled_simulated_and_fits_a_narrow_window(browser, show):
    show(simulate("zen4", count=2000), "theme=dark")
    browser.resize(400, 800)
    browser.settle()
    for title in visit_every_view(browser):
        assert browser.find(".simulated").is_displayed(), title
        assert browser.driver.execute_script(
            "return document.documentElement.scrollWidth <= innerWidth"), title
        assert browser.driver.execute_script("""return [...document.querySelectorAll(".subject")]
            .every((cell) => cell.getBoundingClientRect().right <= innerWidth)"""), title
    assert "--source ibs-fetch" in browser.texts(".card.unfed")[0]


# The texts whose contrast with what is behind them is below WCAG's 4.5 to 1.
FAINT_TEXTS = """
    const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
    const luminance = (colours) => {
        for (const colour of colours) {
            pen.fillStyle = colour;
            pen.fillRect(0, 0, 1, 1);
        }
        const [r, g, b] = Array.from(pen.getImageData(0, 0, 1, 1).data, (c) =>
            (c < 11 ? c / 3294.6 : ((c / 255 + 0.055) / 1.055) ** 2.4));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (e) =>
        (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);
    const kinds = new Map([...document.querySelectorAll("body *")]
        .filter((e) => [...e.childNodes].some((node) => node instanceof Text))
        .map((e) => [JSON.stringify([getComputedStyle(e).color, ...behind(e)]), e.textContent]));
    return [...kinds].filter(([kind]) => {
        const [ink, ...paper] = JSON.parse(kind);
        return Math.abs(Math.log(luminance([ink]) / luminance(paper))) < Math.log(4.5);
    }).map(([, text]) => text);"""


def test_text_is_readable_in_both_themes_and_keys_go_through_the_views(browser, show):
    show(simulate("zen4", count=1000))
    for theme in ("light", "dark"):
        browser.go(f"theme={theme}&cpus=1")
        for title in browser.texts(TABS):
            assert browser.texts("h2") == [title]
            assert browser.driver.execute_script(FAINT_TEXTS) == [], (theme, title)
            ActionChains(browser.driver).send_keys("]").perform()
            browser.settle()


def test_a_selection_without_samples_breaks_no_view(browser, show):
    show(simulate("zen4", count=1000), "threads=1")
    assert "No sample is selected" in browser.texts("h3")
    for title in visit_every_view(browser):
        assert not re.search("NaN|undefined|Infinity", browser.texts("main")[0]), title


def test_a_struct_is_drawn_by_its_layout_and_coloured_by_latency(browser, show):
    show(simulate("zen4", count=2000), "view=types&type=node:64")
    parts = browser.driver.execute_script("""
        return [...document.querySelectorAll(".bytes.tall > span")].map((e) =>
            [e.firstChild.textContent, e.style.gridColumn, e.style.background !== ""])""")
    assert parts == [["next", "1 / 9", True], ["key", "9 / 17", False],
                     ["payload[]", "17 / 61", False], ["", "61 / 65", False]]


PROGRAM = """
volatile int total;
void __attribute__((noinline)) work(int n) {
    for (int i = 0; i < n; i++)
        total += i; /* </script><img src=x> secret */
}
int main(int argc, char **argv) { work(argc); return 0; }
"""


def test_source_and_instructions_are_those_of_annotate_and_can_be_left_out(browser, show, tmp_path):
    def instructions():
        return browser.texts('[aria-label="Instructions"] .heat')

    def shares(*flags):
        rows = report("annotate", text, "work", *flags)["rows"]
        return [f"{row['share']:.1%}" if row["samples"] else "" for row in rows]

    program = compile_text(tmp_path / "program", PROGRAM)
    addresses = random.Random(1).choices(functions(program)["work"], k=199)
    text = recording([sample(BASE + address, time=SECOND + n * 10**7)
                      for n, address in enumerate(addresses)], [code_mapping(program)])
    show(text, "view=source")
    assert PROGRAM.splitlines()[4] in browser.texts('[aria-label="Source"] .text')
    assert instructions() == shares() and browser.texts("img") == []
    browser.find('button[data-line$=":5"]').click()
    assert any("add" in line for line in browser.texts('[aria-label="Instructions"] .current'))
    browser.go("view=source&time=0s-0.47s")
    assert instructions() == shares("--time", "0s-0.47s")

    assert b"secret" in page_data(tmp_path / "page.html")
    show(text, "view=source", "--no-source")
    assert b"secret" not in page_data(tmp_path / "page.html") and instructions() == shares()


def test_pauses_are_marked_where_they_were(browser, show):
    def state(time, name):
        return {"type": "state", "source": "ibs-op", "cpu": 1, "time": SECOND + time,
                "state": name, "reason": "other-owner"}

    show(recording([sample(ALPHA, time=SECOND), state(SECOND // 2, "paused"),
                    state(SECOND, "running")]), "lanes=cpus")
    mark = browser.find('[data-lane="1"] + .strip .pause')
    assert mark.get_attribute("title") == "Paused from 0.5 s to 1 s: other-owner"
    assert mark.get_attribute("style") == "left: 25%; width: 25%;"
    assert "paused for 0.50 s" in browser.texts(".notes")[0]


@pytest.mark.parametrize("time, shown, tone", [(9499, "94.9", "warning"), (9500, "95.0", "good")])
def test_coverage_reads_as_good_only_if_it_is(browser, show, time, shown, tone):
    coverage = {"type": "coverage", "source": "ibs-op", "time": 2 * SECOND, "interval_ns": SECOND,
                "cpu_time": 10000, "sampled_time": time}
    show(recording([sample(ALPHA, time=SECOND), coverage]))
    assert browser.texts(f'.{tone}[data-fact="Coverage"] dd') == [f"{shown}%"]


def test_hostile_names_stay_text(browser, show):
    name = "</script><img src=x onerror=alert(1)><!-- \"'&amp; ${x} `y`"
    names = [mapping(CODE, CODE + 0x1000, f"[{name}]"), NAMES[1], symbol(name, DATA),
             symbol(name, ALPHA, file=name, line=1), symbol("__proto__", BETA)]
    peer = {"level": "peer-cache", "hitm": True, "latency": 99}
    samples = [access(ALPHA, op, DATA + 8 * n, peer, tid=PID + n, comm=name, time=SECOND + n,
                      stack=[hex(BETA + 1)]) for n in range(2) for op in ("load", "store")] * 9
    show(recording(samples, names, {"name": name}))
    assert browser.texts('h1, [data-fact="Machine"] dd') == [name, name]
    for title in visit_every_view(browser):
        assert browser.texts("img, body script") == [], title
    browser.go("view=functions")
    assert [row["symbol"] for row in browser.table()] == [name, "__proto__"]


def test_a_recording_too_large_for_a_page_has_exact_tables_and_says_what_is_not(browser, show):
    entry = {"from": hex(ALPHA), "to": hex(BETA)}
    text = recording([sample(BETA if n % 4 else ALPHA, "lbr", time=SECOND + n * 10**4, weight=2)
                      | {"branches": [entry]} for n in range(30000)], source="lbr")
    show(text, "view=functions")
    assert [row["samples"] for row in browser.table()] == ["22,500", "7,500"]
    browser.go("view=functions&time=0.2s-0.3s")
    assert "estimated from a random 25,000 of the 30,000" in browser.texts(".notes")[0]
    assert int(browser.table()[0]["samples"].replace(",", "")) == pytest.approx(7500, rel=0.03)


def test_diff_has_the_terminals_figures_and_a_differential_flame_graph(browser, tmp_path):
    before, after, page = tmp_path / "before", tmp_path / "after", tmp_path / "diff.html"
    before.write_text(two_phases())
    after.write_text(recording([stacked(n, PID, BETA, GAMMA, weight=2) for n in range(100)]))
    ibsctl("diff", "--html", "-o", page, before, after)
    browser.open(page)
    assert browser.texts(".finding .topic") == ["Total cycles", "Costs less", "Costs more"]

    browser.go("view=functions")
    rows = json.loads(ibsctl("diff", "--json", before, after).stdout)["rows"]
    shown = [{k: v for k, v in row.items() if k != "significant"} for row in browser.table()]
    assert_table(shown, rows, ["symbol"], "before after change")

    browser.go("view=flame")
    browser.find(".flame canvas").send_keys(Keys.DOWN, Keys.DOWN)
    assert browser.texts(".flame-status") == ["beta: 100 before, 200 after (+100.0%)"]
    browser.find('[data-focus="Widths Widths before"]').click()
    browser.find(".flame canvas").send_keys(Keys.DOWN, Keys.DOWN)
    assert browser.texts(".flame-status") == ["alpha: 300 before, 0 after (−100.0%)"]


@pytest.mark.parametrize(
    "arguments, text, status, words",
    [
        (["html"], recording([]), 1, "no samples"),
        (["html"], "junk", 1, "is this a recording?"),
        (["html", "--json"], "", 2, "not for html"),
        (["functions"], "", 2, "are for `report html`"),
    ],
    ids=["empty", "junk", "json", "another view"],
)
def test_a_page_that_cant_be_made_leaves_the_old_one(tmp_path, arguments, text, status, words):
    page = tmp_path / "page.html"
    page.write_text("good")
    assert words in ibsctl("report", *arguments, "-o", page, input=text, status=status).stderr
    assert page.read_text() == "good"
