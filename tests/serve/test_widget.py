"""An owner's page on a second loopback origin embeds the widget, in Chromium and in Firefox."""

import json
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from eval.speed.served import Served, wait_for
from ltr.online.live import read_impressions

expect = pytest.importorskip("playwright.sync_api", reason="playwright is not installed").expect

PAGE = """<!doctype html><html lang="ja"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
<meta name="referrer" content="no-referrer">
<style>html {{ font-size: 40px }} * {{ color: red !important; letter-spacing: 9px }}
input, button {{ display: none }}</style>
<p class="card">市役所</p><script src="{server}/widget.js"></script>"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(faq, tmp_path_factory):
    """The owner's pages at 127.0.0.1, which is allowed, and at localhost, which is not."""
    folder = tmp_path_factory.mktemp("owner")
    handler = partial(QuietHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as pages:
        threading.Thread(target=pages.serve_forever, daemon=True).start()
        origin, log = f"http://127.0.0.1:{pages.server_port}", folder / "log.sqlite"
        (folder / "site.toml").write_text(f'origins = ["{origin}"]')
        options = "--workspace", faq.path, "--site", folder / "site.toml", "--log", log
        with Served(*options) as server:
            (folder / "index.html").write_text(PAGE.format(server=server.url), "utf-8")
            second = f'<script src="{server.url}/widget.js"></script>'
            (folder / "two.html").write_text(PAGE.format(server=server.url) + second, "utf-8")
            (folder / "faq").mkdir()
            for name in ("bulky", "fee"):
                (folder / "faq" / f"{name}.html").write_text("<h1>Our own page</h1>")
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
    page.get_by_role("link", name="粗大ごみの出し方").click()
    expect(page.locator("h1")).to_have_text("Our own page")
    assert page.url == f"{site.origin}/faq/bulky.html"
    page.evaluate("setTimeout(() => history.back(), 50)")  # The call must return before it leaves.
    expect(page.locator("a.result")).to_have_count(2)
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
    find("a.result", "出し方")
    check_one_search_and_one_click(site, cli)

    box = find("[role=combobox]")
    box.clear()
    box.send_keys("駐車場\ue007")  # WebDriver's code for Enter.
    find("a.result", "駐車場").click()
    find(".whole p", "駐車場").click()
    find(".whole a", "料金").click()
    assert firefox.execute_script("return window.ran", sandbox=None) is None

    firefox.navigate(f"{site.server.url}/?q=窓口")
    firefox.refresh()
    firefox.find_element("css selector", "a.result").click()
    assert [one.query for one in read_impressions(site.log)] == ["粗大ごみ", "駐車場", "窓口"]


def test_the_widget_and_its_page_keep_their_own_styles(page, site):
    page.goto(site.origin)
    box = page.get_by_role("combobox")
    expect(box).to_be_visible()
    for name, value in {"font-size": "16px", "color": "rgb(28, 36, 48)"}.items():
        expect(box).to_have_css(name, value)
    expect(page.locator(".widget")).to_have_css("letter-spacing", "normal")
    expect(page.locator("p.card")).to_have_css("border-top-width", "0px")


def test_more_results_follow_what_was_read(page, site):
    page.goto(site.origin)
    page.get_by_role("combobox").fill("窓口の場所")
    page.keyboard.press("Enter")
    results = page.locator("a.result")
    expect(results).to_have_count(10)
    read = results.all_inner_texts()
    page.get_by_role("link", name="さらに表示").click()
    expect(results.nth(10)).to_be_focused()
    assert results.all_inner_texts()[:10] == read


def test_two_boxes_each_remember_their_own_search(page, site):
    page.goto(f"{site.origin}/two.html")
    boxes, queries = page.get_by_role("combobox"), ["傘", "駐車場"]
    expect(boxes).to_have_count(2)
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
    assert page.evaluate(read, f"{site.server.url}/api/search?q=stranger") == "refused"
    assert not site.log.exists() or b"stranger" not in site.log.read_bytes()
