"""Candidates that another engine chose."""

import pandas as pd


def test_each_querys_operators_apply_to_its_own_candidates(workspace_of):
    titles = {"bus": "児童のバス", "train": "児童の電車", "both": "バスと電車"}
    space = workspace_of([{"question_id": name, "title": text} for name, text in titles.items()])
    texts = {"a": "児童 -バス", "b": "児童", "c": '児童 "バス"'}
    queries = pd.DataFrame({"query_id": list(texts), "text": list(texts.values())})
    pairs = [(query, question) for question in titles for query in "cab"]
    candidates = pd.DataFrame(pairs, columns=["query_id", "question_id"])
    run = space.rank(queries, candidates=candidates, model="bm25", operators=True)
    kept = run.groupby("query_id")["question_id"].agg(set).to_dict()
    assert kept == {"a": {"train"}, "b": set(titles), "c": {"bus", "both"}}
