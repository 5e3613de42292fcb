import pytest

from ltr.text.analyser import AnalyserSettings, analyser_for

analyser = analyser_for(AnalyserSettings("en"))


def words(text):
    return analyser.analyse(text).words


def test_words_are_folded_stemmed_and_stopped():
    analysis = analyser.analyse("The travellers’ VISAS are running out in the US")
    assert analysis == (["travel", "visa", "run", "out", "us"], [])


def test_accents_width_and_entities_do_not_matter():
    assert words("Zürich&nbsp;cafe\u0301s ＡＢＣ 2,000") == ["zurich", "cafe", "abc", "2000"]


def test_programming_languages_and_versions_stay_apart():
    assert words("C, C++ or C#? 1+1") == ["c", "c++", "or", "c#", "1", "1"]
    assert words("Python 3.10, not 3.1.") == ["python", "3.10", "not", "3.1"]


@pytest.mark.parametrize(
    ("query", "text"),
    [("email", "e-mail"), ("USA", "the U.S.A."), ("nodejs", "(Node.js)"), ("wifi", "free Wi-Fi")],
)
def test_separators_do_not_prevent_a_match(query, text):
    assert set(words(query)) <= set(words(text))


def test_every_way_to_say_not_is_one_word():
    assert words("can't won’t cannot doesn't not") == ["not"] * 5


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("IT", "IT support hours"),
        ("will", "Making a will online"),
        ("A", "Is vitamin A safe"),
        ("The The", "Tickets for The The tonight"),
        ("to do", "What to do?"),
        ("on", "The light stays on"),
        ("AT", "AT commands"),
    ],
)
def test_a_query_of_stop_words_finds_them_as_names(query, text):
    assert set(analyser.analyse_query(query).words) & set(words(text))


def test_a_query_with_other_words_keeps_only_the_stop_words_in_capitals():
    assert analyser.analyse_query("Will it be open to me?").words == ["open"]
    assert analyser.analyse_query("Is IT support open?").words == ["it", "support", "open"]
    assert analyser.analyse_query("IS IT OPEN").words == ["open"]


def test_spans_and_views():
    assert analyser.spans("a &gt; Visas") == [(7, 12, "visa")]
    assert analyser.subfield_keys("visa") == ["gvis", "gisa"]
    assert analyser.subfield_keys("us") == ["gus"]
