"""From query text to terms."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ltr.index.reader import Index
from ltr.query.query import Query
from ltr.text.synonyms import Synonyms


def analyse(index: Index, queries: pd.DataFrame, synonyms: Synonyms | None = None) -> list[Query]:
    # In some BEIR sets the queries are documents too, and by BEIR's rule none finds itself.
    own_docs = np.where(index.source_kind == "beir", index.docs_of(queries["query_id"]), -1)
    columns = queries["query_id"], queries["text"], queries["before"].to_numpy(), own_docs.tolist()
    return [
        replace(
            analyse_one(index, text, synonyms, query_id, None if pd.isna(date) else date),
            own_doc=own_doc,
        )
        for query_id, text, date, own_doc in zip(*columns, strict=True)
    ]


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
