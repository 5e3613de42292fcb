"""The pages in a real Chromium, against a real server that runs an experiment."""

import json
import re
from contextlib import ExitStack
from urllib.parse import urlencode

import pytest

from ltr.online.live import read_impressions
from ltr.serve.app import create_app

expect = pytest.importorskip("playwright.sync_api", reason="playwright is not installed").expect

BOX = re.compile("知りたい|want to know")


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("browser") / "clicks.sqlite"


@pytest.fixture(scope="module")
def url(trained, log, listening):
    with listening(create_app(trained, ["bm25", "default"], log=log)) as address:
        yield address


@pytest.fixture
def new_page(chromium):
    """Pages that close with the test, or they would slow down the later ones."""
    with ExitStack() as pages:
        yield lambda **options: pages.enter_context(chromium.new_page(**options))


def titles(page):
    return page.locator("a.result").all_inner_texts()


def test_a_search_and_its_clicks_reach_the_report(new_page, url, log, cli):
    page, complaints, requested = new_page(locale="ja-JP"), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requested.append(request.url))
    page.goto(url)
    page.get_by_role("combobox", name=BOX).fill("犬の散歩")
    page.get_by_role("button", name="検索").click()
    page.wait_for_url("**/?q=*")
    shown = titles(page)
    assert len(shown) == 10 and "犬" in page.locator("mark").all_inner_texts()
    assert page.locator(".difficulty").count() == 10
    # Going back shows the same list, so these are two clicks and a repeat on one impression.
    for place, go_back in ((2, page.go_back), (0, page.locator("a.back").click), (2, page.go_back)):
        page.locator("a.result").nth(place).click()
        expect(page.locator("article h1")).to_have_text(shown[place])
        page.wait_for_load_state()
        go_back()
        expect(page.locator("a.result")).to_have_text(shown)
    assert not complaints and all(address.startswith(url) for address in requested)

    report = json.loads(cli("multileave", "--log", log, "--json").out)
    (row,) = (row for row in report["queries"]["frequent"] if row["query"] == "犬の散歩")
    assert (row["searches"], row["clicks"]) == (1, 2)
    assert set(report["credits"]) == {"bm25", "default"}


def test_markup_stays_text_on_every_page(new_page, url, log, markup, cli, tmp_path):
    # Without the content security policy, so that escaping alone is on trial.
    page, text = new_page(bypass_csp=True), markup["title"]

    def check():
        page.wait_for_load_state()
        assert page.evaluate("window.ran") is None
        assert page.locator("body script, img[src=x]").count() == 0
        assert "<script>window.ran=1</script>" in page.locator("body").inner_text()

    page.goto(f"{url}/?{urlencode({'q': text, 'category': text})}")
    check()
    assert page.get_by_role("combobox", name=BOX).input_value() == text
    assert titles(page) == [text]
    page.locator("a.result").click()
    page.wait_for_url("**/question?*")
    check()
    assert page.locator("h1, .post").all_inner_texts() == [
        text,
        markup["body"],
        "\"'>[image]縞馬",
    ]  # HTML.
    page.goto(
        f"{url}/?{urlencode({'q': text, 'status': text, 'after': '<script>window.ran=1</script>'})}"
    )
    assert page.evaluate("window.ran") is None and page.get_by_role("alert").count() == 1
    assert cli("multileave", "--log", log, "--report", tmp_path / "live.html").code == 0
    page.goto((tmp_path / "live.html").as_uri())
    check()


def test_the_keyboard_is_enough_and_back_returns_to_the_result(new_page, url, check_accessibility):
    page = new_page(locale="en-US")
    page.goto(f"{url}/?explain=true")
    expect(page.get_by_role("combobox", name=BOX)).to_be_focused()
    page.keyboard.type("確定申告")
    page.keyboard.press("Enter")
    page.wait_for_url("**/?q=*")
    page.keyboard.press("/")
    expect(page.get_by_role("combobox", name=BOX)).to_be_focused()
    second = titles(page)[1]
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "Tab", "Enter"):
        page.keyboard.press(key)
    assert "Why this rank?" in page.locator("#r2 .why[open]").inner_text()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("article h1")).to_have_text(second)
    expect(page.get_by_role("combobox", name=BOX)).to_have_value("確定申告")
    check_accessibility(page)
    page.go_back()
    expect(page.locator("#r2 a.result:focus-visible")).to_be_focused()
    page.get_by_text("Filters").click()
    check_accessibility(page)


def test_a_phone_can_filter_and_never_scrolls_sideways(new_page, url):
    phone = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True}
    page = new_page(locale="en-US", **phone)
    page.goto(f"{url}/?q=散歩 確定申告")
    page.get_by_text("Filters").tap()
    page.get_by_label("Category").select_option("ペット")
    page.get_by_role("button", name="Apply").tap()
    page.wait_for_url("**/*category=*")
    facts = page.locator(".facts").all_inner_texts()
    assert facts and all("ペット > " in text for text in facts)
    page.get_by_role("link", name="日本語").tap()
    expect(page.get_by_label("カテゴリ")).to_have_value("ペット")
    for address in (page.url, f"{url}/?q=縞馬", f"{url}/question?id=q001", f"{url}/docs"):
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_a_suggestion_can_be_chosen_with_the_keyboard(new_page, url):
    page = new_page(locale="ja-JP")
    page.goto(url)
    box, first = page.get_by_role("combobox", name=BOX), page.locator("[role=option]").first
    box.fill("かくていし")
    expect(box).to_have_attribute("aria-expanded", "true")
    page.keyboard.press("Escape")
    expect(first).to_be_hidden()
    page.keyboard.press("ArrowDown")
    suggested = first.inner_text()
    expect(box).to_have_attribute("aria-activedescendant", first.get_attribute("id"))
    page.keyboard.press("Enter")
    page.wait_for_url("**/?q=*")
    assert box.input_value() == suggested and suggested.startswith("確定")


def test_more_results_a_reload_and_another_language_are_one_search(new_page, url, log):
    page, text = new_page(locale="ja-JP"), "犬 猫 料理 保険 会社"
    page.goto(f"{url}/?q={text}")
    read = titles(page)
    page.route("**", lambda route: route.continue_())  # This turns the browser's cache off.
    page.reload()
    page.unroute("**")
    assert titles(page) == read
    page.get_by_role("link", name="さらに表示").click()
    expect(page.locator("#r11 a.result:focus-visible")).to_be_focused()
    assert titles(page)[:10] == read
    page.keyboard.press("ArrowDown")
    expect(page.locator("#r12 a.result")).to_be_focused()
    page.get_by_role("link", name="English").click()
    expect(page.locator("html")).to_have_attribute("lang", "en")
    page.wait_for_load_state()
    assert titles(page)[:10] == read
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#r1 a.result:focus-visible")).to_be_focused()
    # Going back waits a moment, or it would destroy the page before this call has returned.
    page.evaluate("document.documentElement.className = 'left'")
    page.evaluate("setTimeout(() => history.back(), 300)")
    expect(page.locator("html:not(.left)")).to_have_attribute("lang", "en")
    page.locator("#r15 a.result").click()
    page.wait_for_url("**/question?*")
    (logged,) = (one for one in read_impressions(log) if one.query == text)
    assert logged.clicked_ranks == [15]
    page.goto(url)
    expect(page.locator("html")).to_have_attribute("lang", "en")
    # A language in the address comes before that choice, after Back too.
    page.goto(f"{url}/?lang=ja&q=犬")
    page.locator("#r1 a.result").click()
    page.wait_for_url("**/question?*")
    page.go_back()
    expect(page.locator("html[lang=ja] #r1 a.result")).to_be_focused()


def test_a_reload_without_javascript_is_the_same_search(new_page, url, log):
    page = new_page(java_script_enabled=False)
    page.goto(f"{url}/?q=猫 料理")
    page.reload()
    page.locator("a.result").first.click()
    page.wait_for_url("**/question?*")
    assert [one.clicked_ranks for one in read_impressions(log) if one.query == "猫 料理"] == [[1]]


def test_after_back_the_form_matches_the_list(new_page, url):
    page = new_page(locale="en-US")
    page.goto(f"{url}/?q=散歩")
    page.get_by_text("Filters").click()
    page.get_by_label("Category").select_option("ペット")
    page.get_by_role("combobox", name=BOX).fill("zzz")
    page.get_by_role("button", name="Apply").click()
    page.wait_for_url("**/*category=*")
    page.go_back()
    expect(page.get_by_role("combobox", name=BOX)).to_have_value("散歩")
    expect(page.get_by_label("Category")).to_have_value("")


def test_the_reference_can_try_a_search_its_click_and_a_rerank(new_page, url):
    page = new_page()
    page.goto(f"{url}/docs")
    page.locator("[name=log]").select_option("true")
    answers = {"search": "title", "click": '"counted": true', "rerank": "score", "{id}": "accepted"}
    for path, answer in answers.items():
        form = page.locator(f"form[data-path$='{path}']")
        form.get_by_role("button").click()
        expect(form.locator("output")).to_contain_text(answer)
