from ltr.text.analyser import AnalyserSettings, analyser_for

analyser = analyser_for(AnalyserSettings("en"))


def test_words_are_folded_stemmed_and_stopped():
    analysis = analyser.analyse("The travellers’ VISAS are running out in the US")
    assert analysis == (["travel", "visa", "run", "out", "us"], [])


def test_accents_width_and_entities_do_not_matter():
    assert analyser.analyse("Zürich&nbsp;cafe\u0301s ＡＢＣ").words == ["zurich", "cafe", "abc"]


def test_programming_languages_stay_apart():
    assert analyser.analyse("C, C++ or C#? 1+1").words == ["c", "c++", "c#", "1", "1"]


def test_spans_and_views():
    assert analyser.spans("a &gt; Visas") == [(7, 12, "visa")]
    assert analyser.view_keys("visa") == ["gvis", "gisa"]
    assert analyser.view_keys("us") == ["gus"]
