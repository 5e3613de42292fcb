import html
import json
import random
import re
import tomllib
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote_plus

import pandas as pd
import pytest

import ltr
from ltr.features.catalogue import list_features
from ltr.search.highlight import excerpt, pieces
from ltr.search.searcher import Searcher
from ltr.workspace import Workspace


def test_both_languages_have_every_word_and_name_every_group():
    wording = tomllib.loads((Path(ltr.__file__).parent / "serve/wording.toml").read_text("utf-8"))
    assert wording["ja"].keys() == wording["en"].keys()
    assert wording["ja"]["mistakes"].keys() == wording["en"]["mistakes"].keys()
    for words in wording.values():
        assert set(words["groups"]) >= set(list_features(semantic=True)["group"])


@pytest.mark.parametrize(
    ("address", "accepted", "language"),
    [
        ("/", "", "ja"),
        ("/", "fr, en-GB;q=0.8, ja;q=0.5", "en"),
        ("/?lang=ja", "en", "ja"),
        ("/?lang=xx", "de", "ja"),
        ("/no/such/page", "en", "en"),
    ],
)
def test_the_language_is_the_one_asked_for(client, address, accepted, language):
    page = client.get(address, headers={"accept-language": accepted})
    assert f'<html lang="{language}">' in page.text
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "set-cookie" not in page.headers


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ("after=soon", "日付が正しくありません"),
        ("depth=0", "1〜100件で"),
        ("after=2016-06-10&before=2015-01-01", "開始日より後"),
    ],
)
def test_a_mistake_is_explained_beside_the_form(client, parameters, message):
    page = client.get(f"/?q=犬の散歩&{parameters}")
    assert page.status_code == 422 and message in page.text and 'value="犬の散歩"' in page.text


def links(page, pattern):
    return [html.unescape(href).removeprefix(".") for href in re.findall(pattern, page)]


def test_every_result_can_be_reached_or_the_page_says_where_it_stops(client_of, tmp_path):
    titles = [f"{'umbrella' if n < 10 else 'ticket'} office {n}" for n in range(289)]
    table = pd.DataFrame({"id": range(289), "title": titles, "category": "city"})
    table.to_csv(tmp_path / "faq.csv", index=False)
    client = client_of(Workspace(tmp_path / "workspace", tmp_path / "faq.csv"))

    def follow(*addresses):
        seen, pages = set(), 0
        while addresses:
            page, pages = client.get(addresses[0]).text, pages + 1
            seen.update(re.findall(r'id=(\d+)">', page))
            addresses = links(page, r'href="([^"]*)">More results')
        return len(seen), pages, "The list stops at 100" in page

    assert follow("/?category=city") == (289, 8, False)
    assert follow("/?q=umbrella") == (10, 1, False)
    assert follow("/?q=office") == (100, 6, True)


def test_a_questions_page_leads_on_to_its_category_and_related_questions(client):
    page = client.get("/question?id=q116").text
    related = client.get("/api/questions/q116/similar?depth=5").json()["results"]
    assert 'role="search"' in page and related
    assert links(page, r'href="question\?id=([^"]*)') == [one["question_id"] for one in related]
    upper, _ = links(page, r'href="(\./\?category=[^"]*)')
    listed = client.get(upper).text
    assert listed.count('class="result"') == listed.count("<li>ペット &gt; ") == 10


def test_each_tag_is_offered_and_linked(client_of, tmp_path):
    rows = [{"id": 1, "title": "黒ビール", "answer": "冷暗所です。", "tags": ["保存", "温度"]}]
    (tmp_path / "faq.json").write_text(json.dumps(rows))
    client = client_of(Workspace(tmp_path / "workspace", tmp_path / "faq.json"))
    for page in ("/", "/question?id=1"):
        tags = links(client.get(page).text, r'href="(\./\?category=[^"]*)')
        assert len(tags) == 2 and all("黒ビール" in client.get(tag).text for tag in tags)


def test_a_doubt_comes_first_then_the_offer_and_the_sentence_that_fits(client, monkeypatch):
    search = Searcher.search

    def by_meaning(searcher, text, **options):
        found = search(searcher, text, **options | {"depth": 2})
        details = {"passage": ["<この文>が合います。", None]}
        return replace(found, match="weak", did_you_mean="犬 & 猫", details=details)

    monkeypatch.setattr(Searcher, "search", by_meaning)
    assert client.get("/api/search?q=犬").json()["did_you_mean"] == "犬 & 猫"
    for route in ("/", "/widget/results"):
        page = client.get(f"{route}?q=犬").text
        parts = "ぴったりの質問は", "もしかして", "質問 2件", "&lt;この文&gt;が合います。"
        assert sorted(parts, key=page.index) == list(parts) and "さらに表示" not in page
        assert links(page, 'もしかして： <a[^>]* href="([^"]*)') == [f"/?q={quote_plus('犬 & 猫')}"]


def test_a_long_query_is_not_repeated_in_every_link(client):
    page = client.get("/", params={"q": "犬 猫 料理 会社 " * 500, "depth": 100})
    assert page.text.count('class="result"') > 20 and len(page.content) < 400_000


def test_an_english_site_with_bodies_alone(client_of, tmp_path):
    filler = "Nothing of note happens here. " * 30
    bodies = [f"{filler}Visas are required. {filler}", "Trains", "Ferries", "Buses"]
    pd.DataFrame({"body": bodies}).to_csv(tmp_path / "questions.csv", index=False)
    client = client_of(Workspace(tmp_path / "workspace", tmp_path / "questions.csv"))
    page = client.get("/?q=visa+requirements").text
    assert '<html lang="en">' in page and "Filters" not in page
    assert re.search("<a [^>]*>….*<mark>Visas</mark> are <mark>required</mark>.*…</a>", page)
    link = html.unescape(re.search(r'href="(click\?[^"]*)', page)[1])
    question = client.get(link)
    assert "impression" not in str(question.url)
    assert filler in question.text and "<mark>Visas</mark>" in question.text
    assert client.get("/question?id=none").status_code == 404


def test_pieces_and_excerpts_keep_the_text():
    generator = random.Random(0)
    for _ in range(300):
        text = "".join(generator.choices("abc犬", k=generator.randrange(60)))
        marks = [match.span() for match in re.finditer("犬+", text)]
        whole = pieces(text, marks)
        assert "".join(piece for piece, _ in whole) == text
        assert all(("犬" in piece) == is_match for piece, is_match in whole)
        short = excerpt(text, marks, 20)
        shown = "".join(piece for piece, _ in short).strip("…")
        assert shown in text and len(shown) == min(len(text), 20)
        assert any(is_match for _, is_match in short) == bool(marks)
