"""An owner's own site: its settings, who may ask, pinned results, and its table's columns."""

import html
import itertools
import re

import pandas as pd
import pytest

from ltr.errors import InputError
from ltr.online.live import read_impressions, read_live_log
from ltr.serve.rendering import colours
from ltr.serve.settings import read_settings
from ltr.workspace import Workspace

ORIGIN = "https://www.example.jp"
PIN = '[[pinned]]\nwords = ["犬 しつけ", "zzzzqqq"]\nquestions = ["q001", "gone", "q116"]\n'


@pytest.fixture
def site_of(client_of, trained, tmp_path):
    def make(settings, *models, workspace=trained):
        (tmp_path / "site.toml").write_text(settings, "utf-8")
        files = {"site_file": tmp_path / "site.toml", "log": tmp_path / "log.sqlite"}
        return client_of(workspace, *(models or ["bm25"]), **files)

    return make


def search(client, text, **options):
    return client.get("/api/search", params={"q": text, **options}).json()


def ids(answer):
    return [result["question_id"] for result in answer["results"]]


def logged(client):
    client.app.state.site.log.flush()
    return list(read_impressions(client.app.state.site.log.path))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('nmae = "x"', "nmae is not a setting; use name, "),
        ("name = x", "line 1"),
        ('colour = "red;}body{display:none"', "#1f5fbf"),
        ('contact = "javascript:alert(1)"', "must start with https://"),
        ('origins = ["*"]', "origins #1 is '*'"),
        ('origins = ["https://example.jp/faq"]', "without a path"),
        ('origins = ["https://example.jp:port"]', "origins #1"),
        ('hosts = ["https://example.jp"]', "a name alone"),
        ('hosts = ["example.jp:8000"]', "a name alone"),
        ('[[pinned]]\nwords = ["a"]', "pinned #1 questions"),
        ('[[pinned]]\nwords = [" "]\nquestions = ["a"]', "pinned #1 words #1"),
        (PIN + 'name = "x"', "move it above"),
    ],
)
def test_a_mistake_in_the_settings_is_named(tmp_path, text, named):
    (tmp_path / "site.toml").write_text(text, "utf-8")
    with pytest.raises(InputError, match=rf"site\.toml: .*{re.escape(named)}"):
        read_settings(tmp_path / "site.toml")


def test_settings_are_read_as_a_browser_would_send_them(tmp_path):
    text = 'color = "#F80"\norigins = ["HTTPS://Example.JP:443/", "http://[::1]:81"]\n'
    text += 'hosts = "日本語.jp"\n[[pinned]]\nwords = "ごみ"\nquestions = [12]\n'
    (tmp_path / "site.toml").write_text(text, "utf-8-sig", newline="\r\n")
    settings = read_settings(tmp_path / "site.toml")
    assert settings.origins == ("https://example.jp", "http://[::1]:81")
    assert (settings.colour, settings.hosts) == ("#FF8800", ("xn--wgv71a119e.jp",))
    assert (settings.pinned[0].words, settings.pinned[0].questions) == (("ごみ",), ("12",))


def luminance(colour):
    """As WCAG 2 defines it."""
    parts = (part / 255 for part in bytes.fromhex(colour[1:]))
    red, green, blue = (p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_any_colour_is_made_readable_and_a_readable_one_is_kept():
    assert "--on-light: #1f5fbf" in colours("#1f5fbf")
    for parts in itertools.product(range(0, 256, 15), repeat=3):
        on_light, on_dark = map(luminance, re.findall("#.{6}", colours("#" + bytes(parts).hex())))
        assert 1.05 / (on_light + 0.05) >= 5
        assert (on_dark + 0.05) / (luminance("#1d232b") + 0.05) >= 4.9


def test_edited_settings_apply_at_once_unless_they_are_wrong(site_of, tmp_path):
    client = site_of('name = "Before"')
    (tmp_path / "site.toml").write_text('name = "After <b>"')
    assert "<title>After &lt;b&gt;</title>" in client.get("/").text
    (tmp_path / "site.toml").write_text("name = ")
    assert "After" in client.get("/").text
    assert client.get("/api/health").json()["status"] == "degraded"


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("[::1]:8000", 200),
        ("Search.Example.jp", 200),
        ("other.example", 400),
        ("localhost.other.example", 400),
    ],
)
def test_only_our_own_hosts_and_the_listed_ones_are_served(site_of, host, status):
    response = site_of('hosts = ["search.example.jp"]').get("/", headers={"host": host})
    assert response.status_code == status
    assert status == 200 or "hosts in site.toml" in response.text


def test_only_a_listed_origin_gets_anything(site_of):
    client, image = site_of(f'origins = ["{ORIGIN}"]'), {"sec-fetch-dest": "image"}
    strangers = [{"origin": origin} for origin in ("https://other.example", f"{ORIGIN}.x", "null")]
    for headers in (*strangers, image | {"sec-fetch-site": "cross-site"}):
        for path in ("/", "/api/search", "/api/suggest", "/widget/results"):
            response = client.get(path, params={"q": "犬"}, headers=headers)
            assert response.status_code == 403
            assert "access-control-allow-origin" not in response.headers
    assert not logged(client)
    for method in ("GET", "OPTIONS"):
        response = client.request(method, "/api/search?q=犬", headers={"origin": ORIGIN})
        assert response.is_success and response.headers["access-control-allow-origin"] == ORIGIN
    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert client.get("/?q=犬", headers=link).is_success


@pytest.mark.parametrize("models", [["default"], ["bm25", "default"]])
def test_pinned_results_go_first_and_neither_earn_nor_teach(site_of, trained, models):
    client = site_of(PIN, *models)
    answer = search(client, "しつけ を 犬 に")
    assert ids(answer)[:2] == ["q001", "q116"] and len(set(ids(answer))) == 10
    assert [result["pinned"] for result in answer["results"]] == [True] * 2 + [False] * 8
    assert [result["rank"] for result in answer["results"]] == list(range(1, 11))
    body = {"impression_id": answer["impression_id"], "question_id": "q116"}
    assert client.post("/api/click", json=body).json()["counted"]
    (one,) = logged(client)
    assert (one.clicked, one.clicked_ranks, one.shown) == (["q116"], [], ids(answer)[2:])
    assert read_live_log(client.app.state.site.log.path)[1].empty
    assert ids(search(client, "zzzzqqq")) == ["q001", "q116"]
    assert ids(search(client, "犬 しつけ", depth=1)) == ["q001"]
    assert "q001" not in ids(search(client, "犬 しつけ", category="ペット"))
    for text in ("犬", "犬 -しつけ", "犬 －しつけ"):
        assert not any(result["pinned"] for result in search(client, text)["results"])


def test_a_pin_of_an_unknown_id_degrades_the_health_until_it_is_mended(site_of, tmp_path, caplog):
    client = site_of("")
    for pins, status in ((PIN, "degraded"), (PIN.replace('"gone", ', ""), "ok")):
        (tmp_path / "site.toml").write_text(pins, "utf-8")
        assert [client.get("/api/health").json()["status"] for _ in "12"] == [status] * 2
    assert caplog.text.count("pin 'gone'") == 1


def test_a_relative_link_starts_from_the_questions_page_or_the_site(site_of, tmp_path):
    answer = '<p><a href="fee.pdf?a&amp;b">傘</a> <a href="/map">地図</a></p>'
    pages = ["https://shop.example/faq/a.html", "/faq/b.html", ""]
    table = pd.DataFrame({"id": range(3), "質問": list("傘杖靴"), "回答": answer, "url": pages})
    table.to_csv(tmp_path / "faq.csv", index=False)
    workspace = Workspace(tmp_path / "workspace", tmp_path / "faq.csv")
    client = site_of(f'origins = ["{ORIGIN}"]', workspace=workspace)
    places = [("https://shop.example", "/faq/"), (ORIGIN, "/faq/"), (ORIGIN, "/")]
    for number, (site, folder) in enumerate(places):
        page = client.get(f"/question?id={number}").text
        assert f'href="{site}{folder}fee.pdf?a&amp;b"' in page and f'href="{site}/map"' in page


def test_a_pin_holds_in_either_kana(site_of, faq):
    client = site_of('[[pinned]]\nwords = "粗大ごみ"\nquestions = "n1"', workspace=faq)
    assert [ids(search(client, text))[0] for text in ("粗大ゴミ", "そだいごみ")] == ["n1", "n1"]


def test_a_status_that_every_question_has_is_not_shown(client_of, tmp_path):
    (tmp_path / "faq.csv").write_text("質問,回答,状態\n傘,あります,公開\n杖,未定,下書き\n", "utf-8")
    client = client_of(Workspace(tmp_path / "workspace", tmp_path / "faq.csv"))
    page = client.get("/?q=傘").text
    assert "1件を表示" in page and "公開" not in page


def test_a_sites_own_status_stays_text(client_of, tmp_path):
    (tmp_path / "faq.csv").write_text("質問,回答,状態\n傘,あります,<新>\n杖,未定,旧\n", "utf-8")
    columns = {"状態": "published:<新>|旧"}
    client = client_of(Workspace(tmp_path / "workspace", tmp_path / "faq.csv", columns=columns))
    page = client.get("/?q=傘").text
    assert '"tag">&lt;新&gt;' in page and "<新>" not in page


def test_the_table_of_scores_is_shown_only_when_asked_for(site_of):
    client = site_of("", "default")
    assert "<progress" not in client.get("/?q=犬").text
    assert "<progress" in client.get("/?q=犬&explain=true").text
    assert "<progress" in site_of("scores = true", "default").get("/?q=犬").text


def test_the_contact_link_is_offered_only_when_nothing_fits(site_of):
    client = site_of('contact = "mailto:help@example.jp"')
    for text, match in (("犬 しつけ", "good"), ("犬 zzzzqqq xxxxwww", "weak"), ("zzzzqqq", "none")):
        page = client.get("/", params={"q": text, "lang": "en"}).text
        assert search(client, text)["match"] == match
        assert ("mailto:help@example.jp" in page) == (match != "good")
        assert ("No question contains “zzzzqqq”" in page) == (match != "good")
        assert ("No question fits" in page.partition("<ol")[0]) == (match == "weak")


def test_a_tables_own_columns_reach_the_results(site_of, faq):
    client = site_of(f'origins = ["{ORIGIN}"]', workspace=faq)
    (result,) = search(client, "雨具")["results"]
    assert (result["url"], result["担当課"]) == ("/faq/umbrella.html", "総務課")
    assert "keywords" not in result and "asker_id" not in result
    page = client.get("/?q=傘").text
    assert f'href="{ORIGIN}/faq/umbrella.html"' in page and "担当課：総務課" in page
    assert "雨具" not in page + client.get("/question?id=umbrella").text


def test_answers_are_safe_html_with_links(site_of, faq):
    client = site_of(f'origins = ["{ORIGIN}"]', workspace=faq)
    result = search(client, "駐車場")["results"][0]
    page = client.get("/question?id=parking").text
    for text in (result["answer_html"], result["url"], page.partition("<article")[2]):
        assert not re.search("<script|onerror|onclick|javascript:|window.ran", text)
    assert "<li>地下</li>" in page and f'<a href="{ORIGIN}/map"' in page
    plain = client.get("/question?id=bulky&q=粗大ごみ").text
    link = re.search('<a href="(https://example.jp/[^"]*)"[^>]*>[^<]*</a>から', plain)[1]
    assert html.unescape(link) == "https://example.jp/gomi?a=1&b=2"


def test_every_answer_is_shown_with_the_best_first(client_of, tmp_path):
    question = {"question_id": "1", "title": "Which train?", "answer_count": 4}
    answers = {"body": ["Worst", "Chosen", "Second"], "score": [0, 1, 5], "is_best": [0, 1, 0]}
    pd.DataFrame([question]).to_csv(tmp_path / "questions.csv", index=False)
    table = pd.DataFrame(answers | {"question_id": "1", "user_id": list("abc")})
    table.to_csv(tmp_path / "answers.csv", index=False)
    client = client_of(Workspace(tmp_path / "workspace", tmp_path))
    given = client.get("/api/questions/1").json()["answers"]
    facts = [(one["body"], one["score"], one["accepted"]) for one in given]
    assert facts == [("Chosen", 1, True), ("Second", 5, False), ("Worst", 0, False)]
    page = client.get("/question?id=1").text
    shown = re.findall(r'<h2>(.*)</h2>\s*<p class="post"[^>]*>(.*)</p>', page)
    assert shown == [("Best answer", "Chosen"), ("Answer 2", "Second"), ("Answer 3", "Worst")]
    assert "3 of its 4 answers" in page
