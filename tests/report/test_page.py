"""The report in a real browser, with no network."""

import shutil
from xml.etree import ElementTree

import altair as alt
import pytest
import toys
from playwright.sync_api import sync_playwright

import cuetrace
from cuetrace.report.charts import figures

HOSTILE = "</script><script>window.ran=1</script><img src=x onerror=window.ran=1>"


@pytest.fixture(scope="module")
def browser():
    installed = shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed)


@pytest.fixture
def open_page(browser):
    problems = []

    def visit(path, **options):
        page = browser.new_context(offline=True, **options).new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda r: r.url == path.as_uri() or problems.append(r.url))
        page.goto(path.as_uri())
        page.wait_for_function(
            "() => [...document.querySelectorAll('.chart')].every(c => c.querySelector('svg'))"
        )
        return page

    yield visit
    assert problems == []


@pytest.fixture(scope="module")
def hostile(leaky, tmp_path_factory):
    rows = [
        {"text": f"{r['text']} <script>", "label": r["label"], HOSTILE: HOSTILE + "\x07"}
        for r in toys.reviews(80, 1)
    ]
    return cuetrace.audit(
        leaky.run,
        checkpoint=["checkpoint-20", "checkpoint-100"],
        eval_data=rows,
        challenge_data={HOSTILE: rows},
        group=HOSTILE,
        cue=HOSTILE,
        only="drift",
        out=tmp_path_factory.mktemp("hostile"),
    )


def test_the_page_opens_on_the_verdict_and_draws_every_chart(open_page, audited):
    page = open_page(audited.path / "report.html")
    assert page.inner_text("h1") == "Shortcut found"
    assert page.locator(".cue mark").first.inner_text() == "tuesday"
    drawn = page.eval_on_selector_all(".chart", "charts => charts.map(c => c.dataset.chart)")
    assert {
        "cues",
        "accuracy",
        "drift",
        "learning-rate",
        "cue-mass",
        "layers-cue",
        "layers-map",
    } <= set(drawn)
    for name in drawn:
        files = [
            (audited.path / "figures" / f"{name}.{kind}").read_bytes()[:4]
            for kind in ("png", "svg", "pdf")
        ]
        assert files == [b"\x89PNG", b"<svg", b"%PDF"]


def test_the_slider_moves_between_checkpoints(open_page, audited):
    page = open_page(audited.path / "report.html")
    text, shades = page.locator(".row p:not(.note)").all_inner_texts(), page.inner_html("#rows")
    assert page.inner_text("#checkpoint-name") == "checkpoint-100"
    page.press("#checkpoint", "Home")
    assert page.inner_text("#checkpoint-name") == "checkpoint-20"
    assert page.locator(".row p:not(.note)").all_inner_texts() == text
    assert page.inner_html("#rows") != shades
    assert set(text) <= set(audited.predictions["text"])


def test_users_text_stays_text(open_page, hostile):
    page = open_page(hostile.path / "report.html")
    page.hover("[data-chart=cues] .mark-symbol.role-mark path")
    assert page.evaluate("() => window.ran") is None
    assert "<script>" in page.inner_text("#rows")
    assert HOSTILE in page.inner_text("#data")
    assert page.locator("img").count() == 0
    for figure in hostile.path.glob("figures/*.svg"):
        assert not ElementTree.parse(figure).findall(".//{*}script")


def test_a_phone_in_the_dark_needs_no_sideways_scrolling(open_page, audited):
    page = open_page(
        audited.path / "report.html", viewport={"width": 375, "height": 700}, color_scheme="dark"
    )
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 375
    assert (
        page.evaluate("() => getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 26)"
    )


def test_a_notebook_shows_the_report(open_page, audited, tmp_path):
    (tmp_path / "cell.html").write_text(audited._repr_html_(), encoding="utf-8")
    frame = open_page(tmp_path / "cell.html").frame_locator("iframe")
    assert frame.locator("h1").inner_text() == "Shortcut found"
    frame.locator(".chart svg").first.wait_for()


def test_every_chart_is_valid_vega_lite(audited, hostile):
    for result in (audited, hostile):
        for figure in figures(result._results.summary):
            assert isinstance(figure.chart, alt.TopLevelMixin)
            figure.chart.to_dict(validate=True)


def test_a_phone_shows_the_fault_and_the_remedy_without_scrolling(audited, open_page):
    page = open_page(audited.path / "report.html", viewport={"width": 390, "height": 660})
    assert "leans on “tuesday”" in page.locator("header b").inner_text()
    remedy = page.locator("header code", has_text="cuetrace repair").first.bounding_box()
    assert remedy["y"] + remedy["height"] < 660
