"""From query text to terms."""

import numpy as np
import pandas as pd

from ltr.index.reader import Index
from ltr.query.query import Query
from ltr.text.synonyms import Synonyms


def analyse(index: Index, queries: pd.DataFrame, synonyms: Synonyms | None = None) -> list[Query]:
    analysed = []
    dates = queries["before"].to_numpy()
    for query_id, text, date in zip(queries["query_id"], queries["text"], dates, strict=True):
        analysed.append(
            analyse_one(index, text, synonyms, query_id, None if pd.isna(date) else date)
        )
    return analysed


def analyse_one(
    index: Index,
    text: str,
    synonyms: Synonyms | None = None,
    query_id: str = "",
    before: np.datetime64 | None = None,
) -> Query:
    analysis = index.analyser.analyse(text)
    words = [*analysis.words, *(synonyms.expand(analysis.words) if synonyms else ())]
    return Query(query_id, text, words, index.term_ids(words), analysis.compounds, before)
