"""The report, in a real browser."""

import shutil

import numpy as np
import pytest

from torchtrack.synthetic import make_clip
from torchtrack.tracks import Tracks
from torchtrack.viz.report import Card, Grid, Pictures, write_report
from torchtrack.viz.stills import make_stills
from torchtrack.viz.timeline import Timeline

MARKUP = '<img src=x onerror="document.title=1"></td>$rows &amp; 顔'


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    playwright = pytest.importorskip("playwright.sync_api")
    browser_path = shutil.which("chromium") or shutil.which("google-chrome")
    if browser_path is None:
        pytest.skip("needs chromium on PATH")
    clip = make_clip("happiness", frames=4, size=(90, 120))
    tracks = Tracks(clip.points)
    curves = {"happiness": np.linspace(0, 1, 4), MARKUP: np.linspace(1, 0, 4)}
    pictures = Pictures.of(
        Timeline.of(tracks, curves=curves, neutral_frame=0, peak_frame=3),
        make_stills(clip.frames, tracks, {"neutral": 0, "peak": 3}),
    )
    cards = [
        Card(name=f"clip {n}", frames=n, emotion="happiness", pictures=pictures) for n in range(998)
    ]
    cards.append(Card(name="wrong", emotion="fear", label="anger", links={"CSV": "a #1:?.csv"}))
    cards.append(Card(name=MARKUP, status="unreadable", message=MARKUP))
    path = tmp_path_factory.mktemp("report") / "report.html"
    grid = Grid(MARKUP, [MARKUP], {MARKUP: [3]}, shaded=True)
    write_report(path, cards, title=MARKUP, facts={MARKUP: MARKUP}, notes=[MARKUP], tables=[grid])
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=browser_path).new_page()
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: problems.append(request.url))
        page.goto(path.as_uri())
        yield page
        assert [each for each in problems if not str(each).startswith("data:")] == [path.as_uri()]


def names(page):
    return page.locator("#clips tbody tr:not([hidden]) td:first-child b").all_text_contents()


def test_failures_come_first_and_text_stays_text(page):
    assert names(page)[:3] == [MARKUP, "wrong", "clip 0"]
    assert page.title() == page.inner_text("h1") == page.inner_text("caption") == MARKUP
    assert page.locator("img[src=x]").count() == 0
    assert page.locator("a").evaluate("link => link.href").endswith("/a%20%231%3A%3F.csv")


def test_the_last_of_a_thousand_clips_shows_its_stills_and_curves(page):
    row = page.locator("#clips tbody tr").last
    row.scroll_into_view_if_needed()
    assert row.locator("figcaption").all_text_contents() == ["neutral, frame 0", "peak, frame 3"]
    assert (
        row.locator("img").last.evaluate("async (i) => (await i.decode(), i.naturalWidth)") == 160
    )
    rise = row.locator("path", has_text="happiness").evaluate(
        "path => path.getPointAtLength(0).y - path.getPointAtLength(1e6).y"
    )
    assert rise == float(row.locator("rect").last.get_attribute("height"))


def test_filter_and_sort(page):
    page.fill("#filter", "CLIP 99")
    assert page.inner_text("#count") == "17 of 1000 clips"
    for _ in range(2):
        page.click("th button:text('Frames')")
    assert (names(page)[0], names(page)[-1]) == ("clip 997", "clip 99")
