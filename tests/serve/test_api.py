import html
import re
from urllib.parse import quote

import pandas as pd
import pytest

from ltr.data.tables.source import MAX_QUERY_CHARACTERS
from ltr.errors import InputError
from ltr.learn.recipe import Recipe
from ltr.search.searcher import Searcher
from ltr.serve import workers
from ltr.serve.schemas import MAX_BODY_BYTES, MAX_CANDIDATES
from ltr.workspace import Workspace


def search(client, text, **options):
    response = client.get("/api/search", params={"q": text, **options})
    assert response.status_code == 200, response.text
    return response.json()["results"]


def ids(results):
    return [result["question_id"] for result in results]


def ranked_by_command(cli, workspace, folder, texts, *options):
    (folder / "q.tsv").write_text("".join(f"t{n}\t{t}\n" for n, t in enumerate(texts)), "utf-8")
    done = cli("rank", "--workspace", workspace.path, "--queries", folder / "q.tsv", *options)
    assert done.code == 0, done.err
    rows = [line.split("\t") for line in done.out.splitlines()[1:]]
    return [[row[1] for row in rows if row[0] == f"t{n}"] for n in range(len(texts))]


@pytest.mark.parametrize("model", ["default", "small"])
@pytest.mark.parametrize(
    "filters", [{}, {"category": "お金と制度", "status": "解決済み", "after": "2014年6月1日"}]
)
def test_search_equals_rank(cli, client_of, trained, queries, tmp_path, model, filters):
    client = client_of(trained, model, log=False)
    options = [part for name, value in filters.items() for part in (f"--{name}", value)]
    expected = ranked_by_command(cli, trained, tmp_path, queries, "--model", model, *options)
    assert sum(map(bool, expected)) > 5
    for text, ranking in zip(queries, expected, strict=True):
        if client.get("/api/search", params={"q": text, **filters}).json()["match"] == "weak":
            ranking = ranking[:3]
        assert ids(search(client, text, **filters)) == ranking[:10]
        assert ids(search(client, text, depth=100, **filters)) == ranking


def test_rerank_equals_rank(cli, client, trained, queries, tmp_path):
    candidates = ["gone", *(f"q{number:03}" for number in range(200, 100, -1)), "q150", "lost"]
    texts = queries[:4]
    lines = (f"t{n}\t{question}\n" for n in range(len(texts)) for question in candidates)
    (tmp_path / "c.tsv").write_text("".join(lines))
    expected = ranked_by_command(cli, trained, tmp_path, texts, "--candidates", tmp_path / "c.tsv")
    for text, ranking in zip(texts, expected, strict=True):
        body = {"q": text, "candidates": candidates}
        results = client.post("/api/rerank", json=body).json()["results"]
        assert ids(results) == ranking
        assert results[-1] == {"question_id": "lost", "rank": 102, "score": None}
        assert client.post("/api/rerank", json=body | {"depth": 3}).json()["results"] == results[:3]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"candidates": []}, []),
        ({"candidates": [7, "x"]}, ["7", "x"]),
        ({"candidates": ["q001", "q002"], "category": ["マナー"]}, ["q001"]),
        ({"candidates": ["q001"], "category": ["none"]}, []),
        ({"candidates": ["q001"], "q": ""}, ["q001"]),
    ],
)
def test_rerank_adds_no_candidate(client, body, expected):
    assert ids(client.post("/api/rerank", json={"q": "犬"} | body).json()["results"]) == expected


def test_results_hold_the_stored_questions_and_explanations(client, trained, queries):
    for text in [queries[0], "縞馬"]:
        served = pd.DataFrame(search(client, text, explain=True))
        expected = trained.search(text, explain=True).drop(columns=["asker_id", "answer_html"])
        assert "asker_id" not in served
        for column in ("created_at", "updated_at"):
            served[column] = pd.to_datetime(served[column])
        pd.testing.assert_frame_equal(served[expected.columns].astype(expected.dtypes), expected)


def test_a_corrected_query_is_said_and_offered_as_typed(client):
    answer = client.get("/api/search?q=kakuteishinkoku").json()
    assert (answer["corrected"], answer["match"]) == ("確定申告", "good")
    page = client.get("/?q=kakuteishinkoku").text
    assert "「確定申告」の検索結果です" in page
    link = html.unescape(re.search('href="([^"]*)">「kakuteishinkoku」のまま', page)[1])
    assert "該当する質問が見つかりませんでした" in client.get(link.removeprefix(".")).text
    assert client.get("/api/search?q=確定申告").json()["corrected"] is None


def test_suggestions_come_from_the_collection_and_never_from_visitors(client):
    search(client, "確定zzzzqqq")
    suggestions = client.get("/api/suggest?q=確定&limit=3").json()["suggestions"]
    assert "確定申告" in suggestions and len(suggestions) <= 3
    for text in ("確定zzzz", "", "\0", "あ" * 5000):
        answer = client.get("/api/suggest", params={"q": text})
        assert answer.is_success and "zzzzqqq" not in answer.text


def test_highlights_follow_other_spellings(client):
    results = search(client, "犬　躾", highlight=True)
    marked = {
        result[field][start:end]
        for result in results
        for field, marks in result["highlights"].items()
        for start, end in marks
    }
    assert {"犬", "しつけ"} <= marked
    assert all(len(text) <= 4 for text in marked)


@pytest.mark.parametrize(
    "text", ["", "  ", "の", "\0", "😀", "zzzzqqq", "㍿" * 3000, "%", "' OR 1"]
)
def test_odd_queries_are_answered(client, text):
    assert isinstance(search(client, text, explain=True, highlight=True), list)
    assert client.get("/", params={"q": text}).status_code == 200


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({}, "q: "),
        ({"q": "a" * (MAX_QUERY_CHARACTERS + 1)}, "10000"),
        ({"q": "犬", "depth": 0}, "depth"),
        ({"q": "犬", "depth": 101}, "100"),
        ({"q": "犬", "depth": "ten"}, "depth"),
        ({"q": "犬", "after": "soon"}, "not a date"),
        ({"q": "犬", "before": "2016-13-45"}, "not a date"),
        ({"q": "犬", "after": "2016-06-10", "before": "2015-01-01"}, "later date"),
        ({"q": "犬", "category": ["a"] * 51}, "50"),
    ],
)
def test_bad_searches_are_refused(client, options, named):
    response = client.get("/api/search", params=options)
    assert response.status_code == 422
    assert named in response.json()["detail"]
    assert len(response.text) < 200
    assert not options or client.get("/", params=options).status_code == 422


@pytest.mark.parametrize("day", ["0001-01-01", "9999-12-31", "1e400", "-1", "NaT", "\0", "2016"])
def test_extreme_dates_are_no_crash(client, day):
    assert client.get("/api/search", params={"q": "犬", "after": day}).status_code in (200, 422)


@pytest.mark.parametrize(
    ("content", "status", "named"),
    [
        (b"", 422, "JSON object"),
        (b"{", 422, "JSON object"),
        (b"[]", 422, "JSON object"),
        (b"\xff\xfe\xfd", 400, "body"),
        (b'{"q": "a"}', 422, "candidates"),
        (b'{"q": "a", "candidates": [null]}', 422, "candidates.0"),
        (b'{"q": "\\ud800", "candidates": []}', 422, "q: "),
        (b'{"q": "a", "candidates": [], "\\ud800": 1}', 422, ""),
        (b'{"q": "a", "candidates": [], "dept": 1}', 422, "dept"),
        (b'{"q": "a", "candidates": [' + b"1," * MAX_CANDIDATES + b"1]}", 422, "10000"),
        (b" " * (MAX_BODY_BYTES + 1), 413, "bytes"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_bad_bodies_are_refused(client, content, status, named):
    headers = {"content-type": "application/json"}
    response = client.post("/api/rerank", content=content, headers=headers)
    assert (response.status_code, named in response.json()["detail"]) == (status, True)


def test_a_full_queue_refuses_searches_but_not_the_health_check(client, monkeypatch):
    monkeypatch.setattr(workers, "MAX_WAITING", 0)
    response = client.get("/api/search?q=a")
    assert (response.status_code, response.headers["retry-after"]) == (429, "1")
    assert client.get("/api/health").json()["status"] == "ok"


def test_a_failed_read_names_no_path(client, monkeypatch):
    def fail(*_, **__):
        raise OSError("/home/owner/.ltr/index: input/output error")

    monkeypatch.setattr(Searcher, "search", fail)
    for path in ("/api/search", "/"):
        response = client.get(path, params={"q": "犬"})
        assert response.status_code == 503 and "owner" not in response.text


def test_a_question_is_found_by_any_id_and_names_no_user(client, markup):
    response = client.get("/api/questions/q116")
    assert response.json()["answers"][0]["body"] == response.json()["best_answer"]
    assert not re.search('user_id|asker_id|answer_facts|"rank"', response.text)
    odd = client.get(f"/api/questions/{quote(markup['question_id'], safe='')}")
    assert odd.json()["title"] == markup["title"]
    for path in ("absent", "absent/similar"):
        assert client.get(f"/api/questions/{path}").status_code == 404


def test_similar_and_related_questions_are_those_of_the_searcher(client, trained):
    searcher, question = trained.searcher(), client.get("/api/questions/q116").json()
    draft = {"title": f'"{question["title"]}" -犬', "body": question["body"] * 200}
    found = client.post("/api/similar", json=draft).json()
    assert ids(found["results"]) == searcher.similar(*draft.values(), depth=10).question_ids
    assert (ids(found["results"])[0], found["match"]) == ("q116", "good")
    related = ids(client.get("/api/questions/q116/similar?depth=3").json()["results"])
    assert related == searcher.related("q116", depth=3).question_ids and "q116" not in related
    assert client.post("/api/similar", json={}).json() == {"results": [], "match": "none"}
    filtered = client.post("/api/similar", json=draft | {"category": ["none"]})
    assert filtered.json()["results"] == []


@pytest.mark.parametrize("error", [None, InputError, KeyError])
def test_a_draft_is_neither_logged_nor_sent_back(client, monkeypatch, caplog, error):
    def fail(_, title, *__, **___):
        raise error(title)

    if error:
        monkeypatch.setattr(Searcher, "similar", fail)
    caplog.set_level("DEBUG")
    drafts = [{"title": "Telltale 犬"}, {"body": ["Telltale"]}, {"title": "Telltale" * 2000}]
    for route in ("/api/similar", "/widget/similar"):
        answers = [client.post(route, json=draft) for draft in drafts]
        assert [one.status_code for one in answers] == [503 if error else 200, 422, 422]
        assert not any("Telltale" in one.text for one in answers)
    log = client.app.state.site.log
    log.flush()
    assert "Telltale" not in caplog.text and b"Telltale" not in log.path.read_bytes()


def test_the_reference_is_whole_and_needs_no_other_site(client):
    document, page = client.get("/openapi.json").json(), client.get("/docs").text
    routes = "search suggest click rerank health similar questions/{id} questions/{id}/similar"
    assert set(document["paths"]) == {f"/api/{name}" for name in routes.split()}
    fields = [name for s in document["components"]["schemas"].values() for name in s["properties"]]
    assert all(f"<code>{name}</code>" in page for name in [*document["paths"], *fields])
    for address in re.findall(r'(?:href|src|action)="([^#"]+)"', page):
        assert "//" not in address
        assert client.get("/" + address.removeprefix("./")).status_code in (200, 405, 422)


def test_openliveq_queries_are_reranked_with_their_snippets(client_of, trained, tmp_path):
    """Only the snippets tell which questions were clicked, so ranking without them shows."""
    posts, rows = trained.data.questions().head(8), {}
    for number in range(30):
        query = f"OLQ-{number}"
        rows.setdefault("queries-train", []).append([query, f"縞馬 {number}"])
        for rank, post in enumerate(posts.itertuples(), 1):
            pair, liked = [query, post.question_id], rank == 1 + number % 8
            listing = [query, rank, post.question_id, post.title, "縞馬" if liked else "麒麟"]
            listing += ["解決済み", "2016/11/13 03:35:34", 1, 1, "動物", post.body, "答え"]
            rows.setdefault("questions-train", []).append(pair)
            rows.setdefault("question-data", []).append(listing)
            rows.setdefault("clickthrough", []).append([*pair, rank, 0.5 * liked, *[0] * 9])
    (tmp_path / "data").mkdir()
    for name, table in rows.items():
        path = tmp_path / "data" / f"OpenLiveQ-{name}.tsv"
        pd.DataFrame(table).to_csv(path, sep="\t", header=False, index=False)
    workspace = Workspace(tmp_path / "workspace", tmp_path / "data")
    workspace.train(Recipe(features=["letor"]))
    client = client_of(workspace)

    def scores(**body):
        body |= {"q": "縞馬 29", "candidates": posts["question_id"].tolist()}
        return [one["score"] for one in client.post("/api/rerank", json=body).json()["results"]]

    expected = workspace.rank(workspace.data.queries().tail(1))["score"].tolist()
    assert scores(query_id="OLQ-29") == expected != scores()
