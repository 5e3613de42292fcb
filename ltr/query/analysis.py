"""From what was typed to a `Query`: the one way for ranking, searching and training."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ltr.index.reader import Index
from ltr.query.exact import exact_numbers, with_synonyms
from ltr.query.operators import Part, parse
from ltr.query.query import Query
from ltr.query.related import long_form_terms, related_words
from ltr.query.spelling.correction import GUESS, Correction, correct
from ltr.query.spelling.kana import HIRAGANA
from ltr.query.vocabulary import Vocabulary
from ltr.text.synonyms import Synonyms

_LONGEST_CORRECTED = 200  # A longer text was pasted, not typed.
_MOST_WORDS = 128


@dataclass(frozen=True, eq=False)
class QueryAnalyser:
    """Keep one for many queries: it remembers how the collection spells its words."""

    index: Index
    synonyms: Synonyms | None = None

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.index)

    def plain(self, text: str) -> Query:
        """The typed words and the site's synonyms, and nothing else."""
        analysis = self.index.analyser.analyse_query(text)
        terms = np.array(self.vocabulary.term_ids(analysis.words), np.int32)
        query = Query("", text, analysis.words, terms, analysis.compounds)
        return with_synonyms(self.vocabulary, query, self.synonyms) if self.synonyms else query

    def analyse(
        self, text: str, *, operators: bool = False, widen: bool = True, corrections: bool = True
    ) -> Query:
        """Without `widen`, nothing is corrected and no related words are added."""
        parts = parse(text) if operators else [Part("text", text, text)]
        corrections &= widen and len(text) <= _LONGEST_CORRECTED and self.index.term_count > 0
        read, searched, shown, offer = [], [], "", ""
        for part in parts:
            correction = Correction(part.text, part.text)
            if corrections and part.role == "text" and part.text.strip():
                read.append(correction := correct(self.vocabulary, part.text, self.synonyms))
            shown += correction.text if part.role == "text" else part.typed
            offer += correction.offer if part.role == "text" else part.typed
            if part.role != "excluded" and correction.text.strip():
                searched.append(correction.text)
        query = self.plain(" ".join(searched))
        if shown != text:
            typed = self.plain(text)
            weights = {word: GUESS for word in query.words if word not in typed.words}
            lighter = {**weights, **query.lighter}
            query = replace(query, uncorrected=typed, corrected=shown, lighter=lighter)
        if offer != shown:
            query = replace(query, did_you_mean=offer)
        if len(parts) > 1:
            phrases = [part.text for part in parts if part.role == "phrase"]
            excluded = [part.text for part in parts if part.role == "excluded"]
            # Kana exclude the word that they spell too, but no slip is guessed.
            for kana in list(filter(HIRAGANA.fullmatch, excluded)) if corrections else ():
                excluded.append(correct(self.vocabulary, kana, None, mistakes=False).text)
            query = replace(query, phrases=phrases, excluded=list(dict.fromkeys(excluded)))
        return self._widened(self._shortened(query), read) if widen else query

    def analyse_all(
        self, queries: pd.DataFrame, *, operators: bool = False, widen: bool = True
    ) -> list[Query]:
        # In some BEIR sets the queries are documents too, and by BEIR's rule none finds itself.
        ids, dates = queries["query_id"], queries["before"].to_numpy()
        own_docs = np.where(self.index.source_kind == "beir", self.index.docs_of(ids), -1).tolist()
        analysed = (
            self.analyse(text, operators=operators, widen=widen) for text in queries["text"]
        )
        return [
            replace(query, query_id=name, before=None if pd.isna(date) else date, own_doc=own_doc)
            for query, name, date, own_doc in zip(analysed, ids, dates, own_docs, strict=True)
        ]

    def _shortened(self, query: Query) -> Query:
        """A very long query keeps only its rarest words, so that its cost is bounded."""
        known = sorted(set(query.terms.tolist()))[-_MOST_WORDS:]  # Commoner terms have smaller ids.
        if len(known) < _MOST_WORDS:
            return query
        kept = np.flatnonzero(query.terms >= known[0]).tolist()
        words, compounds = [query.words[at] for at in kept], query.compounds[:_MOST_WORDS]
        return replace(query, words=words, terms=query.terms[kept], compounds=compounds)

    def _widened(self, query: Query, read: list[Correction]) -> Query:
        """The query with the terms that are related to it."""
        vocabulary = self.vocabulary
        related = long_form_terms(self.index, query.words, query.terms)
        near = related_words(vocabulary, query.text, query.words)
        related |= zip(vocabulary.term_ids(near), near.values(), strict=True)
        for part in read:
            related |= part.others
        return replace(
            query,
            exact=[*query.exact, *exact_numbers(vocabulary, query)],
            text=query.text + "".join(part.homophones for part in read),
            # A long unit is a term too, but no question is found by one.
            related={term: weight for term, weight in related.items() if vocabulary.word_df(term)},
        )


def analyse(index: Index, queries: pd.DataFrame, synonyms: Synonyms | None = None) -> list[Query]:
    """The queries of a frame, corrected and widened as they are for any trained model."""
    return QueryAnalyser(index, synonyms).analyse_all(queries)
