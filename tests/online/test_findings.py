from datetime import date

from ltr.online.log.file import Impression
from ltr.online.log.findings import Usage, find, same_spellings


def findings_of(searches, seconds_apart=600):
    usage = Usage()
    for number, (query, fields) in enumerate(searches):
        usage.add(Impression(number * seconds_apart, query, (), **fields), date.min)
    return find(usage)


def nothing(*missing):
    return {"match": "none", "missing_words": missing}


def opened(question):
    return {"shown": [question, "other"], "clicked": [question]}


def test_spellings_of_one_query_are_one_row():
    queries = ["ゴミ 分別", "分別 ごみ", "ｺﾞﾐ 分別", "ゴミ", "Wi-Fi", "ｗｉ-ｆｉ"]
    assert same_spellings(queries) == [queries[:3], ["ゴミ"], queries[4:]]


def test_failures_become_synonyms_or_questions_to_add():
    found = findings_of(
        [("チャリ 撤去", opened("bicycle") | {"match": "weak", "missing_words": ["チャリ"]})] * 3
        + [("ドローン", nothing("ドローン"))] * 4
        + [("どろーん 許可", nothing("どろーん"))]
        + [("年金", nothing() | {"filtered": True})] * 9
        + [("休日", {"match": "none", "pinned": ["hours"]})] * 2
    )
    assert [(t.missing_words, t.most_opened) for t in found.synonyms_to_add] == [
        (["チャリ"], "bicycle")
    ]
    assert [(t.queries, t.no_hit) for t in found.questions_to_add] == [
        (["ドローン", "どろーん 許可"], 5),
        (["チャリ 撤去"], 0),
    ]
    assert found.synonyms_to_add[0].synonym_line("放置自転車、#1") == "チャリ,放置自転車 1"


def test_one_click_counts_once_and_no_synonym_hides_a_missing_faq():
    failures = [(query, nothing("定期購入")) for query in ("定期購入", "定期購入 方法")]
    visit = [*failures, ("キャンセル 方法", opened("cancel"))]
    for visits, synonyms in ((1, []), (3, ["定期購入,キャンセル 方法"])):
        found = findings_of(visit * visits, seconds_apart=20)
        assert [topic.synonym_line("") for topic in found.synonyms_to_add] == synonyms
        assert [topic.queries[0] for topic in found.questions_to_add] == ["定期購入"]


def test_a_failure_is_retyped_only_once_however_many_successes_follow():
    visits = [("ピザ", nothing("ピザ"))] * 3 + [("断捨離", nothing()), ("ごみ", opened("x"))] * 3
    found = findings_of(visits, seconds_apart=5)
    assert [topic.synonym_line("") for topic in found.synonyms_to_add] == ["断捨離,ごみ"]


def test_a_search_that_has_since_been_pinned_needs_no_faq():
    found = findings_of([("休日", nothing()), ("休日", {"match": "none", "pinned": ["hours"]})])
    assert len(found.not_found) == 1 and not found.questions_to_add


def test_a_retyped_query_is_told_from_one_that_is_merely_popular():
    popular = [("住民票", opened("residence"))] * 5
    retyping = [("旅券", nothing("旅券")), ("パスポート", opened("passport")), *popular * 4]
    found = findings_of([*retyping, ("ドローン", nothing()), *popular * 4] * 4, seconds_apart=20)
    assert {t.queries[0]: t.retyped_as for t in found.not_found} == {
        "旅券": "パスポート",
        "ドローン": None,
    }


def test_what_is_shown_and_never_opened():
    found = findings_of(
        [("税", opened("tax"))] * 5
        + [("駐車場", {"shown": ["parking", "tax"]})] * 3
        + [("一度だけ", {"shown": ["rare"]})]
    )
    assert found.never_opened == {"other": 5}
    assert [topic.queries for topic in found.no_click] == [["駐車場"]]
