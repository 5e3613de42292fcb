"""An owner's page on a second loopback origin embeds the widget, in Chromium and in Firefox."""

import json
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from eval.speed.served import wait_for
from ltr.online.live import read_impressions
from ltr.serve.app import create_app

expect = pytest.importorskip("playwright.sync_api", reason="playwright is not installed").expect

PAGE = """<!doctype html><html lang="ja"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
<meta name="referrer" content="no-referrer">
<style>html {{ font-size: 40px }} * {{ color: red !important; letter-spacing: 9px }}
input, button {{ display: none }}</style>
<p class="card">市役所</p><script src="{server}/widget.js"></script>"""
PLAIN = """<!doctype html><html lang="ja"><meta charset="utf-8"><title>みどり市</title>
<meta name="color-scheme" content="light dark"><link rel="icon" href="data:,">"""
PAGES = {
    "index": PAGE,
    "two": PAGE + '<script src="{server}/widget.js" data-category="ごみ" data-inline></script>',
    "sticky": PLAIN
    + """<header style="position: sticky; top: 0; overflow: hidden">
        <script src="{server}/widget.js"></script></header><main style="height: 300vh"></main>""",
    "ask": PLAIN
    + """<form><label>題名 <input id="title" autofocus></label>
        <label>本文 <textarea id="body"></textarea></label><button>投稿</button></form>
        <script src="{server}/widget.js" data-title="#title" data-body="#body"></script>""",
    "faq/bulky": PLAIN + "<h1>Our own page</h1>",
}


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(faq, tmp_path_factory, listening):
    """The owner's pages at 127.0.0.1, which is allowed, and at localhost, which is not."""
    folder = tmp_path_factory.mktemp("owner")
    handler = partial(QuietHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as pages:
        threading.Thread(target=pages.serve_forever, daemon=True).start()
        origin, log = f"http://127.0.0.1:{pages.server_port}", folder / "log.sqlite"
        (folder / "site.toml").write_text(f'origins = ["{origin}"]\ncontact = "/contact"')
        with listening(create_app(faq, log=log, site_file=folder / "site.toml")) as server:
            (folder / "faq").mkdir()
            for name, html in PAGES.items():
                (folder / f"{name}.html").write_text(html.format(server=server), "utf-8")
            yield SimpleNamespace(origin=origin, server=server, log=log)
        pages.shutdown()


@pytest.fixture
def page(chromium):
    with chromium.new_context(viewport={"width": 390, "height": 700}) as context:
        yield context.new_page()


@pytest.fixture
def firefox(tmp_path):
    """The system's own Firefox, which Playwright cannot drive. It can look up no other host."""
    driver = pytest.importorskip("marionette_driver.marionette", reason="it is not installed")
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("there is no firefox on PATH")
    preferences = {
        "marionette.port": 0,
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
        "services.settings.server": "data:,",
    }
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items())
    (tmp_path / "user.js").write_text("".join(lines))
    flags = ["--headless", "--marionette", "--remote-allow-system-access", "--profile", tmp_path]
    with subprocess.Popen([path, *flags], stderr=subprocess.DEVNULL) as process:
        try:
            port = tmp_path / "MarionetteActivePort"
            number = wait_for(lambda: port.exists() and port.read_text(), 60)
            browser = driver.Marionette("127.0.0.1", int(number))
            browser.start_session()
            yield browser
            browser.delete_session()
        finally:
            process.terminate()


def check_one_search_and_one_click(site, cli):
    wait_for(lambda: site.log.exists() and any(one.clicked for one in read_impressions(site.log)))
    report = json.loads(cli("log", "--log", site.log, "--json").out)
    assert (report["searches"], report["clicks"]) == (1, 1)
    (logged,) = read_impressions(site.log)
    assert (logged.query, logged.clicked) == ("粗大ごみ", ["bulky"])


def test_one_search_and_one_click_reach_the_report(page, site, cli):
    site.log.unlink(missing_ok=True)
    page.goto(site.origin)
    box = page.get_by_role("combobox")
    box.click()
    composition = {"text": "そだｉ", "selectionStart": 3, "selectionEnd": 3}
    page.context.new_cdp_session(page).send("Input.imeSetComposition", composition)
    option = page.get_by_role("option", name="粗大ごみ", exact=True)
    expect(option).to_be_visible()
    # The arrows and Enter are still the input method's.
    for key in ("ArrowDown", "Enter"):
        box.dispatch_event("keydown", {"key": key, "isComposing": True})
    assert page.locator("[aria-selected=true]").count() == 0
    option.click()
    expect(page.locator("a.result")).to_have_count(2)
    expect(box).to_have_value("粗大ごみ")
    expect(box).to_be_focused()
    page.get_by_role("link", name="粗大ごみの出し方").click()
    expect(page.locator("h1")).to_have_text("Our own page")
    assert page.url == f"{site.origin}/faq/bulky.html"
    page.evaluate("setTimeout(() => history.back(), 50)")  # The call must return before it leaves.
    # Playwright turns the back/forward cache off, so the widget builds its list again.
    expect(page.get_by_role("link", name="粗大ごみの出し方")).to_be_focused()
    page.reload()
    expect(page.locator("a.result")).to_have_count(2)
    check_one_search_and_one_click(site, cli)


def test_a_visit_in_firefox(firefox, site, cli):
    def find(selector, text=""):
        script = """const root = document.querySelector("ltr-search")?.shadowRoot;
            const found = [...(root?.querySelectorAll(arguments[0]) ?? [])];
            return found.find(one => one.checkVisibility() && one.innerText.match(arguments[1]))"""
        return wait_for(lambda: firefox.execute_script(script, [selector, text]))

    site.log.unlink(missing_ok=True)
    firefox.navigate(site.origin)
    find("[role=combobox]").click()
    with firefox.using_context("chrome"):  # This is the interface that input methods use.
        firefox.execute_script(
            """const method = Cc["@mozilla.org/text-input-processor;1"]
                .createInstance(Ci.nsITextInputProcessor);
            method.beginInputTransactionForTests(window);
            method.setPendingCompositionString("そだｉ");
            method.appendClauseToPendingComposition(3, method.ATTR_RAW_CLAUSE);
            method.flushPendingComposition();
            window.inputMethod = method;"""
        )
    find("[role=option]", "^粗大ごみ$").click()
    find("a.result", "出し方").click()
    wait_for(lambda: firefox.get_url() == f"{site.origin}/faq/bulky.html")
    firefox.go_back()
    find("a.result:focus", "出し方")
    check_one_search_and_one_click(site, cli)

    box = find("[role=combobox]")
    box.clear()
    box.send_keys("駐車場\ue007")  # WebDriver's code for Enter.
    find("a.result", "駐車場").click()
    find(".whole p", "駐車場").click()
    find(".whole a", "料金").click()
    assert firefox.execute_script("return window.ran", sandbox=None) is None

    firefox.navigate(f"{site.server}/?q=窓口")
    firefox.refresh()
    firefox.find_element("css selector", "a.result").click()
    assert [one.query for one in read_impressions(site.log)] == ["粗大ごみ", "駐車場", "窓口"]


def search(page, text):
    page.get_by_role("combobox").first.fill(text)
    page.keyboard.press("Enter")


def test_a_visitor_writes_a_question_and_opens_its_duplicate_by_keyboard(
    page, site, check_accessibility
):
    site.log.unlink(missing_ok=True)
    page.goto(f"{site.origin}/ask.html")
    with page.expect_response("**/widget/similar*"):
        page.keyboard.insert_text("zzzzqqq")
    expect(page.locator(".output")).to_be_hidden()
    page.keyboard.press("Control+A")
    page.keyboard.insert_text("粗大ごみの出し方")
    page.keyboard.press("Tab")
    page.keyboard.insert_text('"粗大ごみ" -申し込み')
    expect(page.locator("a.result").first).to_have_text("粗大ごみの出し方")
    expect(page.get_by_role("status")).to_contain_text("似た質問が")
    check_accessibility(page, "ltr-search")
    page.keyboard.press("Tab")
    with page.context.expect_page() as opened:
        page.keyboard.press("Enter")
    expect(opened.value.locator("h1")).to_have_text("Our own page")
    expect(page.locator("#title")).to_have_value("粗大ごみの出し方")
    assert not site.log.exists() and page.evaluate("sessionStorage.length") == 0


def test_back_returns_to_the_result_from_the_back_forward_cache_too(launch, site):
    with launch(ignore_default_args=["--disable-back-forward-cache"]) as browser:
        for address in (f"{site.origin}/sticky.html", site.server):
            page = browser.new_page()
            page.goto(address)
            search(page, "粗大ごみの出し方")
            page.get_by_role("link", name="粗大ごみの出し方").focus()
            page.evaluate("window.wasKept = true")
            page.keyboard.press("Enter")
            page.wait_for_url("**/bulky.html")
            # Playwright loses track of a page that comes back from the cache.
            send = partial(page.context.new_cdp_session(page).send, "Runtime.evaluate")
            send({"expression": "setTimeout(() => history.back())"})
            root = 'document.querySelector("ltr-search")?.shadowRoot ?? document'
            focused = {"expression": f"window.wasKept && ({root}).activeElement?.textContent"}
            wait_for(lambda: send(focused)["result"].get("value") == "粗大ごみの出し方")  # noqa: B023


def test_results_float_under_a_sticky_header_and_can_be_closed(page, site, check_accessibility):
    page.goto(f"{site.origin}/sticky.html")
    box, results = page.get_by_role("combobox"), page.locator("a.result")
    expect(box).to_be_visible()
    before = page.locator("header").bounding_box()
    search(page, "窓口の場所")
    expect(results).to_have_count(10)
    assert page.locator("header").bounding_box() == before
    page.keyboard.press("Escape")
    expect(results.first).to_be_hidden()
    page.keyboard.press("ArrowDown")
    expect(results.first).to_be_focused()
    results.first.dblclick()
    expect(page.locator(".open .whole").get_by_role("link", name="お問い合わせ")).to_be_visible()
    check_accessibility(page, "ltr-search")

    read = results.all_inner_texts()
    page.get_by_role("link", name="さらに表示").click()
    expect(results.nth(10)).to_be_focused()
    assert results.all_inner_texts()[:10] == read and not page.locator(".more").count()
    results.nth(12).click()
    expect(page.locator(".open")).to_have_count(2)
    place = results.nth(12).bounding_box()
    page.goto(f"{site.origin}/faq/bulky.html")
    page.go_back()
    expect(results.nth(12)).to_be_focused()
    assert results.nth(12).bounding_box() == place
    page.mouse.click(1, 699)
    expect(results.first).to_be_hidden()


def test_all_that_is_said_is_announced_and_a_failure_stays_in_the_widget(page, site):
    page.goto(site.origin)
    box, said = page.get_by_role("combobox"), page.locator(".announcement")
    for name, value in {"font-size": "16px", "color": "rgb(28, 36, 48)"}.items():
        expect(box).to_have_css(name, value)  # The styles of the page and the widget stay apart.
    expect(page.locator(".widget")).to_have_css("letter-spacing", "normal")
    expect(page.locator("p.card")).to_have_css("border-top-width", "0px")
    search(page, "madoguchi")
    expect(said).to_contain_text("「窓口」の検索結果です。 上位10件")
    for refuse, words in (
        (lambda route: route.abort(), "ただいま検索できません"),
        (
            lambda route: route.continue_(url=f"{site.server}/widget/question?id=x"),
            "見つかりません",
        ),
    ):
        page.route("**/widget/question*", refuse, times=1)
        page.locator("a.result").first.click()
        expect(page.locator(".card .mistake")).to_contain_text(words)
        expect(said).to_contain_text(words)
    # The server never answers, and the widget's patience is shortened.
    page.route("**/widget/results*", lambda route: None)
    page.evaluate("void (AbortSignal.timeout = AbortSignal.timeout.bind(AbortSignal, 50))")
    search(page, "傘")
    expect(page.locator(".output")).to_have_text(re.compile("^ただいま検索できません"))
    assert page.url == f"{site.origin}/"


def test_two_boxes_each_keep_their_own_search_and_category(page, site):
    page.goto(f"{site.origin}/two.html")
    boxes, queries = page.get_by_role("combobox"), ["傘", "粗大ごみ"]
    expect(boxes).to_have_count(2)
    for text, suggested in (("そだ", True), ("まど", False)):
        with page.expect_response("**/api/suggest*") as answer:
            boxes.last.fill(text)
        assert bool(answer.value.json()["suggestions"]) == suggested
    for box, widget, query in zip(
        boxes.all(), page.locator("ltr-search").all(), queries, strict=True
    ):
        box.fill(query)
        page.keyboard.press("Enter")
        expect(widget.locator("a.result").first).to_contain_text(query)
    page.reload()
    for number, query in enumerate(queries):
        expect(boxes.nth(number)).to_have_value(query)


def test_nothing_in_an_answer_or_an_address_runs(page, site):
    """The owner's page has no content security policy, so the sanitiser alone is on trial."""
    page.goto(site.origin)
    page.get_by_role("combobox").fill("駐車場")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="駐車場はありますか").click()
    for text in ("駐車場は二つあります。", "料金"):
        page.locator(".whole").get_by_text(text, exact=True).click()
    assert page.evaluate("window.ran") is None and page.url == f"{site.origin}/"
    dead_link = page.locator(".whole").get_by_text("料金", exact=True)
    expect(dead_link).to_have_css("text-decoration-line", "none")
    assert page.locator(".whole :is(script, img)").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_an_origin_that_is_not_allowed_gets_nothing(page, site):
    with page.expect_console_message(lambda message: "origins in site.toml" in message.text):
        page.goto(site.origin.replace("127.0.0.1", "localhost"))
    assert page.locator("ltr-search").count() == 0
    read = "url => fetch(url).then(answer => answer.text(), () => 'refused')"
    assert page.evaluate(read, f"{site.server}/api/search?q=stranger") == "refused"
    assert not site.log.exists() or b"stranger" not in site.log.read_bytes()
