"""Opens reports in headless Chromium, uses every control, and fails on any message in the console."""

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


def open_report(chromium, folder, *command):
    burstlake(folder, *command)
    burstlake(folder, "report", "-o", "report.html")
    chromium.get((folder / "report.html").as_uri())
    WebDriverWait(chromium, 60).until(lambda _: chromium.find_elements(By.CSS_SELECTOR, "body.drawn"))


def use_every_choice(chromium):
    for menu in map(Select, chromium.find_elements(By.TAG_NAME, "select")):
        for index in reversed(range(len(menu.options))):
            menu.select_by_index(index)


def boxes_in_view(chromium):
    return chromium.execute_script(f"return {TIMELINE}.getOption().series[0].data")


def hover(chromium, box):
    lane, begin, end, *_ = box
    x, y = chromium.execute_script(f"return {TIMELINE}.convertToPixel('grid', arguments[0])", [(begin + end) / 2, lane])
    timeline = chromium.find_element(By.ID, "timeline")
    chromium.execute_script("arguments[0].scrollIntoView({block: 'center'})", timeline)
    x, y = x - timeline.size["width"] / 2, y - timeline.size["height"] / 2
    ActionChains(chromium).move_to_element_with_offset(timeline, round(x), round(y)).perform()
    return WebDriverWait(chromium, 10).until(lambda _: timeline.text)


def longest(boxes):
    return max(boxes, key=lambda box: box[2] - box[1])


def test_the_sample_zooms_recolours_and_shows_a_burst_on_hover(chromium, tmp_path):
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
    query = f"SELECT sw_loads FROM merged WHERE rank = {box[0]} AND begin_ns = {box[1]}"
    [row] = json.loads(burstlake(tmp_path, "sql", "--format", "json", query))
    assert f"SW_LOADS {row['sw_loads']:,}" in hover(chromium, box)
    chromium.find_element(By.ID, "zoom-out").click()
    assert span() == pytest.approx(before)
    chromium.find_element(By.ID, "zoom-all").click()
    assert span() == pytest.approx(100)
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
    assert all(HOSTILE in chromium.find_element(By.ID, table).text for table in ["sources", "regions"])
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
    assert chromium.get_log("browser") == []
