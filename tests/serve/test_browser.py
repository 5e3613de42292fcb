"""The pages in a real Chromium, against a real server that runs an experiment."""

import json
import shutil
from urllib.parse import urlencode

import pytest

from eval.served import Served

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    flags = ["--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("browser") / "clicks.sqlite"


@pytest.fixture(scope="module")
def url(trained, log):
    with Served("--workspace", trained.path, "--model", "bm25,default", "--log", log) as server:
        yield server.url


def titles(page):
    return page.locator("a.result").all_inner_texts()


def test_a_search_and_its_clicks_reach_the_report(browser, url, log, cli):
    page, complaints, requested = browser.new_page(locale="ja-JP"), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requested.append(request.url))
    page.goto(url)
    page.get_by_role("searchbox").fill("犬の散歩")
    page.get_by_role("button", name="検索").click()
    page.wait_for_url("**/?q=*")
    shown = titles(page)
    assert len(shown) == 10 and "犬" in page.locator("mark").all_inner_texts()
    assert page.locator(".difficulty").count() == 10
    # Going back shows the same list, so these are two clicks and a repeat on one impression.
    for place, go_back in ((2, page.go_back), (0, page.locator("a.back").click), (2, page.go_back)):
        page.locator("a.result").nth(place).click()
        playwright.expect(page.locator("article h1")).to_have_text(shown[place])
        page.wait_for_load_state()
        go_back()
        playwright.expect(page.locator("a.result")).to_have_text(shown, timeout=30_000)
    assert not complaints and all(address.startswith(url) for address in requested)

    report = json.loads(cli("multileave", "--log", log, "--json").out)
    (row,) = (row for row in report["queries"]["frequent"] if row["query"] == "犬の散歩")
    assert (row["searches"], row["clicks"]) == (1, 2)
    assert set(report["credits"]) == {"bm25", "default"}


def test_markup_stays_text_on_every_page(browser, url, log, markup, cli, tmp_path):
    # Without the content security policy, so that escaping alone is on trial.
    page, text = browser.new_page(bypass_csp=True), markup["title"]

    def check():
        page.wait_for_load_state()
        assert page.evaluate("window.ran") is None
        assert page.locator("body script, img[src=x]").count() == 0
        assert "<script>window.ran=1</script>" in page.locator("body").inner_text()

    page.goto(f"{url}/?{urlencode({'q': text, 'category': text, 'status': text})}")
    check()
    assert page.get_by_role("searchbox").input_value() == text
    assert titles(page) == [text]
    page.locator("a.result").click()
    page.wait_for_url("**/question?*")
    check()
    assert page.locator("h1, .post").all_inner_texts() == [text, markup["body"], text]
    page.goto(f"{url}/?{urlencode({'q': '犬', 'after': '<script>window.ran=1</script>'})}")
    check()
    assert cli("multileave", "--log", log, "--report", tmp_path / "live.html").code == 0
    page.goto((tmp_path / "live.html").as_uri())
    check()


def test_the_keyboard_is_enough(browser, url):
    page = browser.new_page(locale="en-US")
    page.goto(url)
    playwright.expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("確定申告")
    page.keyboard.press("Enter")
    page.wait_for_url("**/?q=*")
    page.keyboard.press("/")
    playwright.expect(page.get_by_role("searchbox")).to_be_focused()
    second = titles(page)[1]
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "Tab", "Enter"):
        page.keyboard.press(key)
    assert "Why this rank?" in page.locator("#r2 .why[open]").inner_text()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    playwright.expect(page.locator("article h1")).to_have_text(second, timeout=30_000)


def test_a_phone_can_filter_and_never_scrolls_sideways(browser, url):
    phone = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True}
    page = browser.new_page(locale="en-US", **phone)
    page.goto(f"{url}/?q=散歩 確定申告")
    page.get_by_text("Filters").tap()
    page.get_by_label("Category").select_option("ペット")
    page.get_by_role("button", name="Apply").tap()
    page.wait_for_url("**/*category=*")
    facts = page.locator(".facts").all_inner_texts()
    assert facts and all("ペット > " in text for text in facts)
    page.get_by_role("link", name="日本語").tap()
    playwright.expect(page.get_by_label("カテゴリ")).to_have_value("ペット", timeout=30_000)
    for address in (page.url, f"{url}/?q=縞馬", f"{url}/question?id=q001", f"{url}/docs"):
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
