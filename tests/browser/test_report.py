"""Opens reports in headless Chromium, uses every control, and fails on any message in the console."""

import base64
import gzip
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("BURSTLAKE", str(ROOT / "target" / "debug" / "burstlake"))
SAMPLE = [ROOT / "tests" / "data" / f"run{run}.prv.gz" for run in (1, 2, 3)]
HOSTILE = "</script><b>bold</b><img/src=x/onerror=console.error(1)>"
TIMELINE = "echarts.getInstanceByDom(document.getElementById('timeline'))"
# Places in a bar of the timeline.
VALUE, FILLED = 3, 5
TOOLTIP = "[...document.querySelectorAll('#timeline > div')].at(-1).getBoundingClientRect()"


@pytest.fixture(scope="module")
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
    offline = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
    # Chromium will not start as root with its sandbox on.
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for argument in ["--headless", "--disable-dev-shm-usage", "--window-size=1300,1400", *quiet, *offline, *as_root]:
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, Service(shutil.which("chromedriver"))) as driver:
        yield driver


def burstlake(folder, *args):
    return subprocess.run([BINARY, *map(str, args)], cwd=folder, check=True, capture_output=True, text=True).stdout


def open_report(chromium, folder, *command, size=(1300, 1400)):
    burstlake(folder, *command)
    burstlake(folder, "report", "-o", "report.html")
    chromium.set_window_size(*size)
    chromium.get((folder / "report.html").as_uri())
    WebDriverWait(chromium, 60).until(lambda _: chromium.find_elements(By.CSS_SELECTOR, "body.drawn"))


def use_every_choice(chromium):
    for menu in map(Select, chromium.find_elements(By.TAG_NAME, "select")):
        for index in reversed(range(len(menu.options))):
            menu.select_by_index(index)


def boxes_in_view(chromium):
    return chromium.execute_script(f"return {TIMELINE}.getOption().series[0].data")


def point_at(chromium, chart, place):
    """The actions that move the pointer to a place in a chart's own units."""
    script = """const [id, place] = arguments;
                const [x, y] = echarts.getInstanceByDom(element(id)).convertToPixel("grid", place);
                scrollBy(0, element(id).getBoundingClientRect().top + y - innerHeight / 2);
                const { left, top } = element(id).getBoundingClientRect();
                return [left + x, top + y]"""
    x, y = chromium.execute_script(script, chart, place)
    actions = ActionChains(chromium, duration=0)
    actions.w3c_actions.pointer_action.move_to_location(round(x), round(y))
    return actions


def hover(chromium, box):
    lane, begin, end, *_ = box
    point_at(chromium, "timeline", [(begin + end) / 2, lane]).perform()
    return WebDriverWait(chromium, 10).until(lambda _: text_of(chromium, "timeline"))


def text_of(chromium, name):
    return chromium.find_element(By.ID, name).text


def longest(boxes):
    return max(boxes, key=lambda box: box[2] - box[1])


def test_the_sample_zooms_returns_recolours_and_shows_a_burst_on_hover(chromium, tmp_path):
    open_report(chromium, tmp_path, "merge", *SAMPLE)
    assert len(chromium.find_elements(By.CSS_SELECTOR, ".chart canvas")) >= 6
    use_every_choice(chromium)
    timeline, pictures = chromium.find_element(By.ID, "timeline"), set()
    for name in ["origin", "confidence", "SW_LOADS per µs"]:
        Select(chromium.find_element(By.ID, "colour")).select_by_visible_text(name)
        pictures.add(timeline.screenshot_as_png)
    assert len(pictures) == 3

    def span():
        start, end = chromium.execute_script(f"const z = {TIMELINE}.getOption().dataZoom[0]; return [z.start, z.end]")
        return end - start

    before = span()
    chromium.find_element(By.ID, "zoom-in").click()
    assert span() == pytest.approx(before / 3)
    box = longest(boxes_in_view(chromium))
    query = f"SELECT sw_loads FROM merged WHERE rank = {box[0]} AND {(box[1] + box[2]) / 2} BETWEEN begin_ns AND end_ns"
    [row] = json.loads(burstlake(tmp_path, "sql", "--format", "json", query))
    assert f"SW_LOADS {row['sw_loads']:,}" in hover(chromium, box)
    chromium.find_element(By.ID, "zoom-out").click()
    assert span() == pytest.approx(before)
    chromium.find_element(By.ID, "zoom-all").click()
    assert span() == pytest.approx(100)
    chromium.find_element(By.ID, "zoom-reset").click()
    assert span() == pytest.approx(before) and before < 99
    assert chromium.get_log("browser") == []


def test_labels_from_a_trace_stay_text(chromium, tmp_path):
    traces = []
    for sample in SAMPLE:
        stem = sample.name.removesuffix(".prv.gz")
        (tmp_path / f"{stem}.prv").write_bytes(gzip.decompress(sample.read_bytes()))
        labels = (sample.parent / f"{stem}.pcf").read_text()
        (tmp_path / f"{stem}.pcf").write_text(labels.replace("SW_BLOCKS", HOSTILE).replace("ParallelComm", HOSTILE))
        traces.append(f"<b>{stem}<!--={stem}.prv")
    open_report(chromium, tmp_path, "merge", *traces)
    use_every_choice(chromium)
    chromium.find_element(By.ID, "zoom-in").click()
    assert HOSTILE in hover(chromium, longest(boxes_in_view(chromium)))
    for chart in chromium.find_elements(By.CLASS_NAME, "chart"):
        ActionChains(chromium).move_to_element(chart).pause(0.2).perform()
    assert all(HOSTILE in chromium.find_element(By.ID, table).text for table in ["sources", "hotspots"])
    assert chromium.find_element(By.TAG_NAME, "h1").text.startswith("<b>run1<!--")
    assert not chromium.find_elements(By.XPATH, "//img | //b[text()='bold' or text()='run1']")
    assert chromium.get_log("browser") == []


@pytest.mark.parametrize("ranks", [1, 300])
def test_a_run_with_no_merge_and_no_counters_draws(chromium, tmp_path, ranks):
    lines = [f"#Paraver (01/01/26 at 00:00):900_ns:0:1:{ranks}({','.join(['1:1'] * ranks)}),0"]
    lines += [f"1:0:1:{task}:1:0:900:1" for task in range(1, ranks + 1)]
    (tmp_path / "bare.prv").write_text("\n".join(lines) + "\n")
    open_report(chromium, tmp_path, "ingest", "bare.prv")
    use_every_choice(chromium)
    assert ("a burst" if ranks == 1 else "5 bursts") in hover(chromium, boxes_in_view(chromium)[0])
    assert {round(bar[FILLED], 6) for bar in boxes_in_view(chromium)} == {1}
    assert not chromium.find_elements(By.CSS_SELECTOR, "#verdict, #merge")
    assert chromium.get_log("browser") == []


def write_trace(path, counters, ranks, more_lines=()):
    """Each rank is a list of (burst_ns, call_ns, values), and every call is an MPI_Allreduce."""
    lines, end = list(more_lines), 0
    for task, bursts in enumerate(ranks, 1):
        now = 0
        for burst_ns, call_ns, values in bursts:
            readings = "".join(f":{42000001 + place}:{value}" for place, value in enumerate(values))
            lines.append(f"1:0:1:{task}:1:{now}:{now + burst_ns}:1")
            lines.append(f"2:0:1:{task}:1:{now + burst_ns}:50000002:10:50100004:1{readings}")
            now += burst_ns + call_ns
            lines.append(f"2:0:1:{task}:1:{now}:50000002:0")
        end = max(end, now)
    tasks, members = ",".join(["1:1"] * len(ranks)), ":".join(str(task + 1) for task in range(len(ranks)))
    head = [f"#Paraver (01/01/26 at 00:00):{end}_ns:0:1:{len(ranks)}({tasks}),1", f"c:1:1:{len(ranks)}:{members}"]
    path.write_text("\n".join(head + lines) + "\n")
    names = "".join(f"7 {42000001 + place} {name}\n" for place, name in enumerate(counters))
    path.with_suffix(".pcf").write_text(f"EVENT_TYPE\n{names}")
    return path


def mean(bars, place):
    return sum(bar[place] * (bar[2] - bar[1]) for bar in bars) / sum(bar[2] - bar[1] for bar in bars)


def assert_nothing_sticks_out(chromium):
    assert chromium.execute_script("const page = document.documentElement; return page.scrollWidth <= page.clientWidth")
    assert chromium.get_log("browser") == []


@pytest.mark.parametrize(("ranks", "steps"), [(1, 4000), (2, 16000)], ids=["bursts", "summed"])
def test_a_pixel_has_the_mean_of_its_time_and_shows_the_share_that_is_filled(chromium, tmp_path, ranks, steps):
    # The longest burst has an IPC of 2, and holds a third of the useful time. That is a tenth of all time.
    step = [(200, 1080, [400, 200])] + [(100, 1080, [50, 100])] * 4
    trace = write_trace(tmp_path / "t.prv", ["PAPI_TOT_INS", "PAPI_TOT_CYC"], [step * steps] * ranks)
    open_report(chromium, tmp_path, "ingest", trace)
    assert ("too many bursts" in chromium.find_element(By.TAG_NAME, "body").text) == (ranks > 1)
    bars = boxes_in_view(chromium)
    assert mean(bars, VALUE) == pytest.approx(1.0, abs=0.05)
    assert mean(bars, FILLED) == pytest.approx(0.1, abs=0.01)
    use_every_choice(chromium)
    assert_nothing_sticks_out(chromium)


def test_after_going_back_the_selectors_say_what_the_charts_show(chromium, tmp_path):
    open_report(chromium, tmp_path, "merge", *SAMPLE)
    read = """const drawn = (id) => echarts.getInstanceByDom(element(id)).getOption().series[0].data;
              return [element("measure").value, drawn("correlation"), element("volume").value, drawn("traffic")]"""
    opening = chromium.execute_script(read)
    for menu in ["measure", "volume"]:
        Select(chromium.find_element(By.ID, menu)).select_by_index(1)
    chosen = chromium.execute_script(read)
    (tmp_path / "other.html").write_text("<!DOCTYPE html><link rel=icon href=data:,>")
    chromium.get((tmp_path / "other.html").as_uri())
    chromium.back()
    WebDriverWait(chromium, 60).until(lambda _: chromium.find_elements(By.CSS_SELECTOR, "body.drawn"))
    assert chosen != opening and chromium.execute_script(read) in [opening, chosen]


def test_the_page_answers_in_order_and_names_who_waits_and_sends_most(chromium, tmp_path):
    open_report(chromium, tmp_path, "merge", *SAMPLE)
    text = chromium.find_element(By.TAG_NAME, "body").text
    questions = ["Verdict: ", "How efficient", "Where the time goes", "Time by MPI call", "Who waits, and why"]
    assert sorted(questions, key=text.index) == questions

    def first(query):
        return json.loads(burstlake(tmp_path, "sql", "--format", "json", f"{query} DESC, 1, 2 LIMIT 1"))[0]

    waiter = first("SELECT rank, count(*) FROM wait_states WHERE run = 'run1' GROUP BY 1 ORDER BY sum(wait_ns)")
    assert f"Rank {waiter['rank']} waits most" in text
    sent = "SELECT sum(bytes) AS bytes FROM messages WHERE run = 'run1' GROUP BY src_rank, dst_rank"
    heaviest = first(f"SELECT bytes, count(*) AS pairs FROM ({sent}) GROUP BY bytes ORDER BY bytes")
    assert f"{heaviest['pairs']} pairs of ranks tie for the most traffic" in text


def test_the_timeline_draws_the_critical_path_on_the_ranks_that_it_visits(chromium, tmp_path):
    open_report(chromium, tmp_path, "ingest", SAMPLE[0])
    rows = json.loads(burstlake(tmp_path, "sql", "--format", "json", "SELECT DISTINCT rank FROM critical_path"))
    ranks = {row["rank"] for row in rows}
    assert len(ranks) > 1
    path = f"return {TIMELINE}.getOption().series[2].data"
    assert {mark[0] for mark in chromium.execute_script(path)} == ranks
    chromium.find_element(By.ID, "show-path").click()
    assert chromium.execute_script(path) == []


def test_at_800_pixels_every_hot_spot_has_its_own_name_and_its_figures_in_view(chromium, tmp_path):
    burstlake(tmp_path, "merge", *SAMPLE[:2])
    open_report(chromium, tmp_path, "ingest", SAMPLE[2], size=(800, 900))
    cells = chromium.find_elements(By.CSS_SELECTOR, "#hotspots .spot td")
    assert all(cell.rect["x"] + cell.rect["width"] <= 800 for cell in cells)
    assert all(cell.get_property("scrollWidth") <= cell.get_property("clientWidth") for cell in cells)
    names = [cell.text for cell in cells if cell.get_attribute("class") == "site"]
    assert len(set(names)) == len(names) == 12
    text = chromium.find_element(By.TAG_NAME, "body").text
    assert "merged is stale" in text and "`" not in text
    assert_nothing_sticks_out(chromium)


def test_with_many_ranks_and_counters_gaps_and_a_bad_verdict_the_tooltip_stays_in_the_window(chromium, tmp_path):
    traces = []
    for run, calls in enumerate([12, 5]):
        counters = ["WORK"] + [f"A_RATHER_LONG_NAME_OF_COUNTER_{run}_{place}" for place in range(20)]
        bursts = [
            (1000 + 37 * k, 50, [(900 + 5000 * run) * (k + 1)] + [7 * k + place for place in range(20)])
            for k in range(calls)
        ]
        traces.append(write_trace(tmp_path / f"run{run}.prv", counters, [bursts] * 70))
    open_report(chromium, tmp_path, "merge", "--force", "--no-estimate", *traces, size=(800, 800))
    assert chromium.find_element(By.ID, "verdict").get_attribute("class") == "unreliable"
    assert "lacks a value" in chromium.find_element(By.ID, "hotspots").text
    bars = boxes_in_view(chromium)
    for bar in [bars[0], bars[-1]]:
        assert "COUNTER_1_19" in hover(chromium, bar)
        margins = "[tip.left, tip.top, innerWidth - tip.right, innerHeight - tip.bottom]"
        assert min(chromium.execute_script(f"const tip = {TOOLTIP}; return {margins}")) >= 0
    assert_nothing_sticks_out(chromium)


def test_the_trend_claims_no_count_of_its_marker_and_a_click_shows_that_iteration(chromium, tmp_path):
    # A step is a send, a reduction, a receive and another reduction, each after 1,000 ns of work.
    lines = ["#Paraver (01/01/26 at 00:00):88000_ns:0:1:1(1:1),1", "c:1:1:1:1"]
    for place, (kind, call) in enumerate([(50000001, 1), (50000002, 10), (50000001, 2), (50000002, 10)] * 20):
        now = 1100 * place
        lines += [f"1:0:1:1:1:{now}:{now + 1000}:1", f"2:0:1:1:1:{now + 1000}:{kind}:{call}:50100004:1"]
        lines.append(f"2:0:1:1:1:{now + 1100}:{kind}:0")
    (tmp_path / "t.prv").write_text("\n".join(lines) + "\n")
    open_report(chromium, tmp_path, "ingest", "t.prv", size=(1300, 700))
    text = chromium.find_element(By.TAG_NAME, "body").text
    assert "The main loop has 20 iterations" in text and "each with one" not in text

    point_at(chromium, "trend", [7, 1]).click().perform()
    view = chromium.execute_script(f"const z = {TIMELINE}.getOption().dataZoom[0]; return [z.startValue, z.endValue]")
    query = "SELECT min(begin_ns) AS begin_ns FROM iterations JOIN bursts USING (rank, thread, seq) WHERE iteration = 7"
    [row] = json.loads(burstlake(tmp_path, "sql", "--format", "json", query))
    assert view == pytest.approx([row["begin_ns"], row["begin_ns"] + 4400], abs=1)
    bottom = "return element('timeline').getBoundingClientRect().bottom - innerHeight"
    assert chromium.execute_script(bottom) <= 0
    assert chromium.get_log("browser") == []


@pytest.mark.parametrize("is_tied", [True, False])
def test_ranks_that_tie_are_counted_and_none_of_them_is_named(chromium, tmp_path, is_tied):
    # Every rank sends to every other, and all wait for the last. Without a tie, rank 2 sends and waits a bit more.
    early_ns = [0, 0, 0 if is_tied else 100, 0, 0, -1000]
    ranks = [[(1000 - early, 1050 + early, [])] * 4 for early in early_ns]
    pairs = [(sender, receiver) for sender in range(1, 7) for receiver in range(1, 7) if sender != receiver]
    size = {pair: 64 if is_tied or pair != (3, 5) else 65 for pair in pairs}
    messages = [f"3:0:1:{s}:1:2010:2010:0:1:{r}:1:2040:2040:{size[s, r]}:0" for s, r in pairs]
    open_report(chromium, tmp_path, "ingest", write_trace(tmp_path / "t.prv", [], ranks, messages))
    sentences = [text_of(chromium, "heaviest-pair"), text_of(chromium, "longest-waiter")]
    if is_tied:
        assert sentences[0] == "30 pairs of ranks tie for the most traffic, with 64 B each."
        assert sentences[1].startswith("5 ranks tie for the most waiting")
    else:
        assert sentences[0] == "Rank 2 sends most to rank 4: 65 B in 1 message."
        assert sentences[1].startswith("Rank 2 waits most") and sentences[1].endswith("for rank 5.")


def test_a_correlation_keeps_the_readings_of_a_burst_that_has_an_estimate_of_another_counter(chromium, tmp_path):
    # The second run stops early, so its counter is estimated in the last bursts. Only there do A and B go apart.
    work = [1000 + 90 * (step % 10) for step in range(60)]
    base = [(size, 50, [size, size, size if step < 40 else 3000 - size]) for step, size in enumerate(work)]
    other = [(size, 50, [size, 2 * size]) for size in work[:40]]
    first = write_trace(tmp_path / "first.prv", ["WORK", "A", "B"], [base])
    second = write_trace(tmp_path / "second.prv", ["WORK", "C"], [other])
    open_report(chromium, tmp_path, "merge", "--force", first, second)
    query = """SELECT corr(a, b) AS r, count(*) AS bursts, count(*) FILTER (WHERE origin = 'estimated') AS estimated,
                      count(*) FILTER (WHERE origin = 'matched') AS matched
               FROM merged WHERE prev_call IS NOT NULL AND next_call IS NOT NULL"""
    [right] = json.loads(burstlake(tmp_path, "sql", "--format", "json", query))
    assert right["estimated"] > 10 and right["r"] < 0.5

    Select(chromium.find_element(By.ID, "measure")).select_by_value("count")
    script = """const name = (place) => page.counters[place].name;
                const cells = echarts.getInstanceByDom(element("correlation")).getOption().series[0].data;
                const names = (pair) => [name(pair.row), name(pair.column)].sort().join();
                return cells.map(({ pair, value }) => [names(pair), value[2], pair.bursts])"""
    cells = {names: (r, bursts) for names, r, bursts in chromium.execute_script(script)}
    assert cells["A,B"] == (pytest.approx(right["r"], abs=1e-3), right["bursts"])
    assert cells["A,C"] == (pytest.approx(1), right["matched"])


def test_a_bar_with_hardly_any_useful_time_can_be_seen_and_hovered(chromium, tmp_path):
    # Each burst takes a thousandth of the time, so a bar's true height is far under a pixel.
    ranks = [[(10, 9990, [rank + 1])] * 1200 for rank in range(60)]
    open_report(chromium, tmp_path, "ingest", write_trace(tmp_path / "t.prv", ["A"], ranks))
    bars = boxes_in_view(chromium)
    assert max(bar[FILLED] for bar in bars) < 0.01
    heights = (
        f"return {TIMELINE}.getZr().storage.getDisplayList().filter((part) => part.shape?.width < 50 && part.z > 1)"
    )
    assert chromium.execute_script(f"{heights}.filter((part) => part.shape.height >= 1.99).length") >= len(bars)
    for lane in [0, 31, 59]:
        bar = [bar for bar in bars if bar[0] == lane][100]
        assert hover(chromium, bar).startswith(f"Rank {lane}: ")
    assert chromium.get_log("browser") == []


def test_a_disputed_counter_is_marked_in_every_table_menu_and_chart(chromium, tmp_path):
    counters = ["PAPI_TOT_INS", "PAPI_TOT_CYC", "MISSES"]
    traces = []
    for run, factor in enumerate([1, 3]):
        sizes = [(1000 + 90 * (step % 10)) * (1 + 9 * (step % 2)) for step in range(60)]
        bursts = [(size, 50, [size, factor * size, factor * (size // 10)]) for size in sizes]
        traces.append(write_trace(tmp_path / f"run{run}.prv", counters, [bursts] * 2))
    open_report(chromium, tmp_path, "merge", *traces)
    assert "misses are disputed" in chromium.find_element(By.TAG_NAME, "header").text
    hover(chromium, longest(boxes_in_view(chromium)))
    # All that is shown, but for the sentences on the merge, and with the names on the axes.
    script = """const shown = [...document.querySelectorAll("table, option, .note")].map((part) => part.textContent);
                const charts = [...document.querySelectorAll(".chart")];
                const options = charts.map((part) => echarts.getInstanceByDom(part).getOption());
                const axes = options.flatMap(({ xAxis, yAxis }) => [...xAxis, ...yAxis]);
                return [...shown, ...axes.flatMap(({ name, data }) => [name, ...(data ?? [])])].join(" | ")"""
    shown = chromium.execute_script(script).upper()
    for name in ["MISSES", "PAPI_TOT_CYC", "IPC"]:
        assert shown.count(name) == shown.count(f"{name} (DISPUTED)") > 3, name
    assert "PAPI_TOT_INS (DISPUTED)" not in shown
    use_every_choice(chromium)
    assert_nothing_sticks_out(chromium)


def test_in_print_every_chart_is_whole_and_fits_the_paper(chromium, tmp_path):
    open_report(chromium, tmp_path, "merge", *SAMPLE)
    widths = "return [...document.querySelectorAll('.chart')].map((part) => echarts.getInstanceByDom(part).getWidth())"
    on_screen = chromium.execute_script(widths)
    # The page's own listener comes first, so this sees what goes on paper.
    chromium.execute_script(
        "addEventListener('beforeprint', () => (window.copies = document.querySelectorAll('.printed')))"
    )
    assert base64.b64decode(chromium.execute_cdp_cmd("Page.printToPDF", {})["data"]).startswith(b"%PDF")
    assert chromium.execute_script("return copies.length") == len(on_screen) >= 6
    assert chromium.execute_script(widths) == on_screen and not chromium.find_elements(By.CLASS_NAME, "printed")

    chromium.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    try:
        script = """dispatchEvent(new Event("beforeprint"));
                    document.body.style.width = "600px";
                    return [...document.querySelectorAll(".printed")].map((copy) => {
                      const own = copy.getBoundingClientRect();
                      const section = copy.closest("section").getBoundingClientRect();
                      const edge = copy.getContext("2d").getImageData(copy.width - 2, 0, 2, copy.height).data;
                      return [section.right - own.right, own.width, edge.every((value) => value === 255)];
                    })"""
        for room, width, has_blank_edge in chromium.execute_script(script):
            assert room >= 0 and width > 500 and has_blank_edge
    finally:
        chromium.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
    assert chromium.get_log("browser") == []


@pytest.mark.parametrize(("cpu_ns", "mark"), [(1000, "counters cover only 10.0% of its time"), (9900, None)])
def test_a_hot_spot_says_so_if_the_processor_time_covers_little_of_it(chromium, tmp_path, cpu_ns, mark):
    trace = write_trace(tmp_path / "t.prv", ["CPU_TIME_NS"], [[(10_000, 50, [cpu_ns])] * 20])
    open_report(chromium, tmp_path, "ingest", trace)
    hottest = chromium.find_element(By.CSS_SELECTOR, "#hotspots .spot")
    assert [doubt.text for doubt in hottest.find_elements(By.CLASS_NAME, "doubt")] == ([mark] if mark else [])
    assert bool(chromium.find_elements(By.ID, "off-cpu")) == bool(mark)


def test_the_shares_over_time_follow_the_samples_and_their_names_stay_text(chromium, tmp_path):
    # One function has the first quarter of the run, and another the rest.
    lines = ["#Paraver (01/01/26 at 00:00):4000000000_ns:0:1:1(1:1)"]
    for step in range(40):
        now = step * 10**8
        lines += [f"2:0:1:1:1:{now}:50000002:0", f"1:0:1:1:1:{now}:{now + 10**8 - 10}:1"]
        lines += [f"2:0:1:1:1:{now + tick * 10**6 + 5}:30000000:{3 if step < 10 else 4}" for tick in range(100)]
        lines.append(f"2:0:1:1:1:{now + 10**8 - 10}:50000002:8")
    (tmp_path / "t.prv").write_text("\n".join(lines) + "\n")
    (tmp_path / "t.pcf").write_text("EVENT_TYPE\n0 30000000 Sampled functions\nVALUES\n3 <b>early</b>\n4 late\n")
    open_report(chromium, tmp_path, "ingest", "t.prv")
    assert "function late has the most time: 75%" in chromium.find_element(By.TAG_NAME, "body").text

    series = chromium.execute_script("return echarts.getInstanceByDom(element('shares')).getOption().series")
    shares = {own["name"]: own["data"] for own in series}
    assert shares["<b>early</b>"][0] == shares["late"][-1] == 100
    assert sum(shares["late"]) / len(shares["late"]) == pytest.approx(75, abs=3)
    point_at(chromium, "shares", [1, 50]).perform()
    assert "<b>early</b>" in WebDriverWait(chromium, 10).until(lambda _: text_of(chromium, "shares"))
    assert chromium.get_log("browser") == []
