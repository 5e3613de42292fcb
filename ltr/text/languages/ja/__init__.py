"""Japanese, analysed with Sudachi."""

from ltr.text.languages.ja.analyser import JapaneseAnalyser

ANALYSER = JapaneseAnalyser
