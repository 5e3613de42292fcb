import gzip
import json

import pandas as pd
import pytest

from ltr.data.formats.ubi import is_ubi, read_ubi
from ltr.errors import InputError
from ltr.online.live import read_live_log

PRIVATE = {"client_id": "client-7", "session_id": "session-7"}


def query(search, text, **more):
    return {"query_id": search, "user_query": text, "timestamp": "2024-04-01T09:00:00+09:00"} | more


def event(action, search, question, position):
    attributes = {"object": {"object_id": question}, "position": {"ordinal": position}}
    return {"action_name": action, "query_id": search, "event_attributes": attributes} | PRIVATE


def records(first=0):
    return [
        event("click", "a", "007", first + 1),
        query("a", " 年金　手続き", **PRIVATE),
        event("impression", "a", "007", first + 1),
        event("impression", "a", 12, first),
        event("click", "a", "007", first + 1),
        event("add_to_cart", "a", 12, first),
        {"action_name": "page_view"},
        query("b", "か\u3099", query_response_hit_ids=["x", "y"]),
        event("click", "b", "x", None),
        query("c", "何もない"),
    ]


def written(tmp_path, lines, name="log.ndjson"):
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode()
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    return tmp_path / name


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("form", ["plain", "bulk", "hits"])
def test_every_form_gives_the_same_clicks(tmp_path, first, form):
    lines = {
        "plain": records(first),
        "bulk": [line for one in records(first) for line in ({"index": {"_id": "1"}}, one)],
        "hits": [{"_index": "ubi", "_source": one} for one in records(first)],
    }[form]
    queries, clicks = read_live_log(written(tmp_path, lines, "export.gz"))
    table = clicks.merge(queries)
    assert table[["text", "question_id", "rank", "clicked"]].to_numpy().tolist() == [
        ["年金 手続き", "12", 1, False],
        ["年金 手続き", "007", 2, True],
        ["が", "x", 1, True],
        ["が", "y", 2, False],
    ]
    assert (table["time"] == pd.Timestamp("2024-04-01")).all()
    assert table["impression_id"].tolist() == ["1", "1", "2", "2"]
    assert "client-7" not in table.to_csv() and "session-7" not in table.to_csv()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ([1], "JSON object"),
        ({"query": "年金"}, "no UBI record"),
        (query("a", "年金", event_attributes={}), "action_name"),
        (event("impression", "a", "z", -1), "not a position"),
        (event("impression", "a", "z", 1.5), "not a position"),
        (query("a", ["年金"]), "user_query"),
        (query("a", "年金", timestamp="01/02/2024"), "not a timestamp"),
        (query("a", "年金", query_response_hit_ids="x,y"), "not a list"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, words):
    with pytest.raises(InputError, match=rf"log\.ndjson:3: .*{words}"):
        read_ubi(written(tmp_path, [*records()[:2], line]))


def test_clicks_without_what_was_shown_are_not_taken_for_perfect_results(tmp_path, caplog):
    only_clicks = [query("z", "犬"), event("click", "z", "dog", 3)]
    with pytest.raises(InputError, match="impression events"):
        read_ubi(written(tmp_path, only_clicks))
    assert len(read_ubi(written(tmp_path, records() + only_clicks))[1]) == 4
    assert "searches without their text or results (1)" in caplog.text
    assert "'add_to_cart' events (1)" in caplog.text


def test_records_that_cannot_be_used_are_counted_and_change_nothing(tmp_path, caplog):
    unusable = [
        {"action_name": "click", "query_id": "a", "event_attributes": {"position": {"ordinal": 0}}},
        {"user_query": "犬"},
        {"query_id": "b", "query_response_id": "r", "query_response_hit_ids": ["y", "z"]},
    ]
    expected = read_ubi(written(tmp_path, records()))[1]
    pd.testing.assert_frame_equal(read_ubi(written(tmp_path, records() + unusable))[1], expected)
    for kind in ("events without an object", "queries without a query_id", "response records"):
        assert f"{kind} (1)" in caplog.text


@pytest.mark.parametrize("hits", ["query_response_hit_ids", "query_response_objects_ids"])
@pytest.mark.parametrize("order", [1, -1])
def test_the_pages_of_one_search_are_joined(tmp_path, hits, order):
    lines = [
        query("a", "犬", **{hits: ["1", "2"]}),
        event("click", "a", "2", 2),
        query("a", "犬", timestamp="2024-04-01T00:00:09Z", **{hits: ["3", "4"]}),
        event("click", "a", "3", 1),
    ]
    clicks = read_ubi(written(tmp_path, lines[::order]))[1]
    assert clicks["question_id"].tolist() == ["1", "2", "3", "4"]
    assert clicks["rank"][clicks["clicked"]].tolist() == [2, 3]


def test_a_response_gives_the_results_where_nothing_else_does(tmp_path):
    response = {"query_id": "a", "query_response_hit_ids": ["1", "2"]}
    lines = [query("a", "犬"), response, event("click", "a", "2", 2)]
    assert read_ubi(written(tmp_path, lines))[1]["clicked"].tolist() == [False, True]


def test_other_click_files_are_not_ubi(tmp_path):
    assert not is_ubi(written(tmp_path, [{"query_id": "1", "question_id": "a", "clicked": 1}]))
    assert not is_ubi(tmp_path / "absent")


def test_the_public_sample(public_data):
    _, clicks = read_ubi(public_data("ubi") / "ubi_queries_events.ndjson.gz")
    assert clicks["rank"].value_counts().to_dict() == dict.fromkeys(range(1, 6), 200)
    assert clicks["clicked"].sum() == 60
