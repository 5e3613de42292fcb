"""What every group must do, and what each is for."""

from collections import Counter
from dataclasses import replace
from math import sqrt

import numpy as np
import pandas as pd
import pytest

import ltr
from ltr.features.batch import Batch, Labelled
from ltr.features.catalogue import DEFAULT_GROUPS
from ltr.features.cooccurrence import TranslationGroup
from ltr.features.feedback import FeedbackGroup
from ltr.features.lexical import LexicalGroup
from ltr.features.matrix import FeatureSet
from ltr.index.format.words import FIELDS
from ltr.index.scoring.search import idf
from ltr.query.analysis import QueryAnalyser, analyse
from ltr.retrieve.retrieval import retrieval_for


@pytest.fixture(scope="module")
def setting(openliveq, tmp_path_factory):
    space = ltr.Workspace(tmp_path_factory.mktemp("groups"), openliveq)
    index, random = space.index(), np.random.default_rng(0)
    queries = analyse(index, space.data.queries()[:30])
    queries += [QueryAnalyser(index).analyse(text) for text in ("の", "zzzz")]
    found, _ = retrieval_for(index, "blend", FeatureSet([], {})).find(queries, 25)
    gains = (random.random(len(found.docs)) < 0.2).astype(np.float32)
    shares = random.random((len(gains), 9))
    return space, Labelled(found, gains, np.ones_like(gains), "clicks", shares)


@pytest.mark.parametrize(
    "group", [*DEFAULT_GROUPS, FeedbackGroup, TranslationGroup], ids=lambda group: group.name
)
def test_a_pair_does_not_depend_on_other_queries_or_on_the_order_of_candidates(group, setting):
    space, labelled = setting
    features = FeatureSet.prepare([group(space.index())], space.data).learn(labelled)
    batch = labelled.batch
    whole = features.compute(batch)
    assert not np.isinf(whole).any()
    assert len(np.unique(whole[~np.isnan(whole)])) > 2
    for position, (query, pairs) in list(enumerate(batch.spans()))[::3]:
        alone = Batch([query], batch.take(np.array([position])).offsets, batch.docs[pairs][::-1])
        np.testing.assert_allclose(features.compute(alone)[::-1], whole[pairs], 1e-5, 1e-5)
    unmatched = Batch(batch.queries[-2:], np.array([0, 3, 6]), batch.docs[:6])
    assert not np.isinf(features.compute(unmatched)).any()


def test_views_equal_a_plain_bm25f_over_their_keys(setting):
    space, labelled = setting
    index, batch = space.index(), labelled.batch.take(np.arange(5))
    batch = replace(batch, queries=[query.plain for query in batch.queries])
    features = FeatureSet.prepare([LexicalGroup(index)], space.data)
    table = pd.DataFrame(features.compute(batch), columns=[f.name for _, f in features.columns])
    mean_lengths = index.field_totals / index.size
    for query, pairs in batch.spans():
        expected = []
        for doc in batch.docs[pairs]:
            fields = [index.analyser.analyse(index.rows([doc])[0][f]).words for f in FIELDS]
            score = 0
            for word, count in Counter(query.words).items():
                tf = sum(
                    boost * words.count(word) / (0.2 + 0.8 * len(words) / mean)
                    for boost, words, mean in zip((2.3, 1, 1), fields, mean_lengths, strict=True)
                )
                score += sqrt(count) * idf(index, index.term_ids([word]))[0] * tf / (2.5 + tf)
            expected.append(score)
        np.testing.assert_allclose(
            table["word_bm25f"][pairs], np.array(expected) / max(expected), 1e-4
        )


def features_of(tmp_path, titles, query, groups, **columns):
    questions = pd.DataFrame({"question_id": range(len(titles)), "title": titles, **columns})
    questions.to_csv(tmp_path / "questions.csv", index=False)
    candidates = pd.DataFrame({"query_id": "1", "question_id": questions["question_id"]})
    space = ltr.Workspace(tmp_path / ".ltr", tmp_path)
    return space.features(ltr.Recipe(features=groups), queries=[query], candidates=candidates)


def test_proximity_tells_a_phrase_from_scattered_words(tmp_path):
    filler = " ".join(f"w{number}" for number in range(9))
    titles = ["red apple pie", "pie apple red", f"red {filler} apple {filler} pie", "plum"]
    table = features_of(tmp_path, titles, "red apple pie", ["proximity"])
    assert table["title_coverage"].tolist() == pytest.approx([1, 1, 1, 0])
    assert table["title_window"].tolist() == pytest.approx([1, 1, 1 / 3, 0])
    assert table["title_phrase"].tolist() == pytest.approx([1, 1 / 3, 1 / 3, 0])
    assert table["title_pairs"].tolist() == pytest.approx([1, 0, 0, 0])


def test_views_match_synonyms_and_kanji_without_a_shared_word(tmp_path):
    table = features_of(
        tmp_path, ["空港の場所", "納税の期限", "猫の餌"], "エアポート 税金", ["lexical"]
    )
    assert table["word_bm25f"].tolist() == [0, 0, 0]
    assert table["synonym_bm25f"][0] > 0
    assert table["kanji_bm25f"].tolist() == [0, 1, 0]


def test_translation_links_the_words_of_questions_to_those_of_their_answers(tmp_path):
    titles = ["fever"] * 4 + ["flight"] * 4 + ["other", "more"]
    answers = ["aspirin"] * 4 + ["airport"] * 4 + ["aspirin", "airport"]
    table = features_of(tmp_path, titles, "fever", ["translation"], best_answer=answers)
    assert table["translation"][8] > table["translation"][9] == 0


def test_feedback_and_category_follow_the_best_matches(tmp_path):
    titles, categories = ["visa embassy", "embassy hours", "beach hours"], ["a > b", "a > c", "d"]
    table = features_of(tmp_path, titles, "visa", ["feedback", "category"], category=categories)
    assert table["feedback"][1] > table["feedback"][2] == 0
    assert table["category_agreement"].tolist() == [1, 0, 0]
    assert table["branch_agreement"].tolist() == [1, 1, 0]


def test_memory_holds_what_other_queries_found_and_never_a_querys_own_labels(tmp_path):
    (tmp_path / "queries.tsv").write_text(
        "1\tcheap flight\n2\tcheap flight deal\n3\thotel\n4\thotel\n"
    )
    (tmp_path / "qrels.tsv").write_text("1\t0\t1\n2\t1\t1\n3\t2\t1\n4\t2\t1\n")
    features_of(tmp_path, ["flight fares", "flight food", "hotel bed", "hotel bar"], "x", ["bm25"])
    table = ltr.Workspace(tmp_path / ".ltr").features(ltr.Recipe(features=["memory"]))
    served = table[table["memory_served"] > 0]
    # Queries 3 and 4 have the same words, so neither may learn from the other.
    assert served[["query_id", "question_id"]].values.tolist() == [["1", "1"], ["2", "0"]]


def test_audience_is_learned_from_the_clickers_of_other_queries(openliveq, tmp_path):
    space = ltr.Workspace(tmp_path, openliveq)
    table = space.features(ltr.Recipe(features=["audience"])).merge(space.data.questions())
    shares = table.groupby(table["category"].str.contains("料理"))["category_female"].mean()
    assert shares.tolist() == pytest.approx([0.4, 0.8], abs=0.07)


def test_bm25_follows_the_recipes_k1_and_b(tmp_path):
    features_of(tmp_path, ["visa visa fee for a long stay", "visa", "beach"], "visa", ["bm25"])
    recipe = ltr.Recipe(features=["bm25"], k1=2.0, b=0.0)
    table = ltr.Workspace(tmp_path / ".ltr").features(recipe, queries=["visa"])
    once, twice = table.set_index("question_id")["bm25"][["1", "0"]]
    assert twice / once == pytest.approx((2 / (2 + 2.0)) / (1 / (1 + 2.0)))
