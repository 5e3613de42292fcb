import pytest

from ltr.errors import InputError
from ltr.text import languages
from ltr.text.analyser import (
    ANALYSIS_VERSION,
    AnalyserSettings,
    analyser_for,
    choose_language,
    dictionary_version,
    package_versions,
)

GREEK = """
import re
from ltr.text.analyser import Analyser, Token

class Greek(Analyser):
    language_name, packages = "Greek", ()

    @staticmethod
    def fit(sample):
        return 2.0 * ("α" in sample)

    def read_tokens(self, cleaned, near):
        words = re.finditer(r"\\w+", cleaned)
        return [Token(*word.span(), word[0], word[0].lower(), word[0], True) for word in words]

ANALYSER = Greek
"""


def language_of(sample, **settings):
    return choose_language(sample, AnalyserSettings(None, **settings)).language


def test_language_is_told_by_script():
    english = "Do I need a visa to change planes in Tokyo (東京) on my way home?"
    assert language_of("import numpy as np; np.zeros(3) がエラーになります") == "ja"
    assert language_of(english) == "en"
    assert language_of(english, user_dictionary="an entry") == "ja"
    with pytest.raises(InputError, match="en or ja"):
        AnalyserSettings("fr")


def test_a_new_language_is_one_file(tmp_path, monkeypatch):
    (tmp_path / "el.py").write_text(GREEK, encoding="utf-8")
    monkeypatch.setattr(languages, "__path__", [*languages.__path__, str(tmp_path)])
    greek = analyser_for(choose_language("Καλή μέρα", AnalyserSettings(None)))
    assert greek.analyse("Καλή μέρα").words == ["καλη", "μερα"]
    assert greek.spans("Καλή μέρα")[1] == (5, 9, "μερα")


def test_an_index_follows_the_rules_and_a_model_only_the_packages():
    assert dictionary_version("ja").endswith(f"analysis {ANALYSIS_VERSION}")
    assert "analysis" not in package_versions("ja")
