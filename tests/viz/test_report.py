"""The report, in a real browser."""

import shutil

import numpy as np
import pytest

from torchtrack.synthetic import make_clip
from torchtrack.tracks import Tracks
from torchtrack.viz.chart import Chart
from torchtrack.viz.report import Card, Grid, write_report
from torchtrack.viz.stills import KeyFrame, make_stills

MARKUP = '<img src=x onerror="document.title=1"></td></script>{{ 1 }} &amp; 顔'
# The share of a panel that a path's fill covers, by points on a grid.
COVERED = """path => {
  const box = path.parentNode.querySelector("rect").getBBox(), hits = [];
  for (let x = 0.5; x < 200; x++) for (let y = 0.5; y < 50; y++) hits.push(path.isPointInFill(
    new DOMPoint(box.x + box.width * x / 200, box.y + box.height * y / 50)));
  return hits.filter(Boolean).length / hits.length;
}"""


def half_an_hour():
    """Smiles for 3.2 s of every 10, while the head turns from -40 to 40 degrees."""
    times = np.arange(54_000) / 30
    smiling = (times % 10 < 3.2).astype(float)
    panels = {
        "emotion": {"happiness": smiling, "neutral": 1 - smiling, MARKUP: 0 * smiling},
        "confidence": {"confidence": 1 + 0 * smiling},
        "pose": {"yaw": np.linspace(-40, 40, len(times))},
        "action units": {"AU07": 2 * smiling, "AU12": 4 * smiling},
    }
    return Chart.of(times, panels, marks={"peak": 1.0}).pack()


@pytest.fixture(scope="module")
def browser_page(tmp_path_factory):
    playwright = pytest.importorskip("playwright.sync_api")
    browser_path = shutil.which("chromium") or shutil.which("google-chrome")
    if browser_path is None:
        pytest.skip("needs chromium on PATH")
    clip = make_clip("happiness", frames=4, size=(90, 120))
    tracks, chart = Tracks(clip.points), half_an_hour()
    stills = make_stills(clip.frames, [KeyFrame("neutral", tracks, 0), KeyFrame("peak", tracks, 3)])
    cards = [
        Card(
            name=f"clip {n}",
            frames=n,
            emotion="happiness",
            manifest={"person": f"p{n % 10}", MARKUP: ["", MARKUP][n % 4 == 1]},
            stills=stills,
            chart=chart,
        )
        for n in range(998)
    ]
    links = {"CSV": "a #1:?.csv"}
    cards.append(Card(name="wrong", face=3, emotion="fear", label="anger", links=links))
    cards.append(Card(name=MARKUP, status="unreadable", message=MARKUP))
    path = tmp_path_factory.mktemp("report") / "report.html"
    grid = Grid(MARKUP, [MARKUP], {MARKUP: [3]}, shaded=True)
    write_report(path, cards, title=MARKUP, facts={MARKUP: MARKUP}, notes=[MARKUP], tables=[grid])
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=browser_path).new_page()
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: problems.append(request.url))
        yield page, path.as_uri()
        assert {each for each in problems if not str(each).startswith("data:")} == {path.as_uri()}


@pytest.fixture
def page(browser_page):
    page, address = browser_page
    page.goto(address)
    return page


def names(page):
    return page.locator("#clips tbody tr:not([hidden]) td:first-child b").all_text_contents()


def test_failures_come_first_and_text_stays_text(page):
    assert names(page)[:3] == [MARKUP, "wrong", "clip 0"]
    assert page.title() == page.inner_text("h1") == page.inner_text("caption") == MARKUP
    assert page.locator("img[src=x]").count() == 0
    assert page.locator("a").evaluate("link => link.href").endswith("/a%20%231%3A%3F.csv")
    assert page.inner_text("mark") == "face 3"


def test_the_last_of_a_thousand_long_clips_is_drawn_true_once_it_is_in_sight(page):
    row = page.locator("#clips tbody tr").last
    assert row.locator("svg").count() == 0
    row.scroll_into_view_if_needed()
    assert row.locator("figcaption").all_text_contents() == ["neutral, frame 0", "peak, frame 3"]
    width = row.locator("img").last.evaluate("async (i) => (await i.decode(), i.naturalWidth)")
    assert width == 160
    for name, share in {"happiness": 0.32, "neutral": 0.68}.items():
        covered = row.locator(".share", has_text=name).evaluate(COVERED)
        assert covered == pytest.approx(share, abs=0.015)
    pose = row.locator("[aria-label=pose]")
    assert {"-40", "40", "0:00", "30:00"} <= set(pose.locator("text").all_text_contents())
    rise = pose.locator(".line").evaluate(
        "p => p.getPointAtLength(0).y - p.getPointAtLength(1e6).y"
    )
    assert rise == pytest.approx(float(pose.locator("rect").get_attribute("height")), abs=1)


def test_the_action_units_can_be_chosen(page):
    lines = page.locator("#clips tbody tr").nth(2).locator("[aria-label='action units'] .line")
    lines.first.wait_for(state="attached")
    assert lines.all_text_contents() == ["AU12"]
    page.check("[value=AU07]")
    assert lines.all_text_contents() == ["AU07", "AU12"]


def test_filter_by_text_and_by_the_manifest_and_sort(page):
    page.fill("#filter", "CLIP 99")
    assert page.inner_text("#count") == "17 of 1000 rows"
    for _ in range(2):
        page.click("th button:text('Frames')")
    assert (names(page)[0], names(page)[-1]) == ("clip 997", "clip 99")
    page.fill("#filter", "")
    page.select_option("[name=person]", "p7")
    page.locator("select").last.select_option(MARKUP)
    assert names(page) == [f"clip {n}" for n in range(997, 0, -20)]
