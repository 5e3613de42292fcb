import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from ltr.errors import InputError
from ltr.online.methods.optimized import list_chances
from ltr.online.methods.pool import Rankings
from ltr.online.multileaving import METHODS, MultileavedList, method_named

CASES = [
    ["abcd", "bcda", "dabc"],
    ["abcde", "edcba", "cabed"],
    ["abcd", "abdc", "abcd"],
    ["abcdef", "fb", ""],
    ["ab", "cd", "ea"],
]


class OneQuery:
    """A method on rankings of letters."""

    def __init__(self, name, rankings, length):
        coded = Rankings.of_lists([rankings])
        self.method = method_named(name)(coded, length)
        self.letters = coded.ids[self.method.pool.questions].tolist()

    def draw(self, count):
        lists = self.method.make_lists(np.zeros(count, int), np.random.default_rng(0))
        return lists, ["".join(self.letters[e] for e in row if e >= 0) for row in lists.shown]

    def credit(self, shown, clicked):
        lists = self.method.blank_lists(np.zeros(1, int))
        lists.shown[0, : len(shown)] = [self.letters.index(letter) for letter in shown]
        clicks = np.isin(lists.shown, [self.letters.index(letter) for letter in clicked])
        return self.method.credit(lists, clicks)[0]


def assert_drawn_as(pages, chances):
    counts = Counter(pages)
    assert set(counts) <= set(chances)
    for page, chance in chances.items():
        expected = chance * len(pages)
        assert abs(counts[page] - expected) <= 4.5 * np.sqrt(expected) + 2


def test_runs_are_coded_in_blocks_without_changing_their_lists(world, monkeypatch):
    monkeypatch.setattr("ltr.online.methods.pool._IDS_A_BLOCK", 30)
    runs, qrels = world
    runs = [runs["good"][runs["good"]["score"] > 0], runs["poor"][:0], runs["best"][100:]]
    queries = pd.Index(qrels["query_id"].unique())
    coded = Rankings.of_runs(runs, queries)
    for run, starts, lengths in zip(runs, coded.starts, coded.lengths, strict=True):
        for query, start, length in zip(queries, starts, lengths, strict=True):
            expected = run[run["query_id"] == query].sort_values("score", ascending=False)
            found = coded.ids[coded.questions[start : start + length]]
            assert found.tolist() == expected["question_id"].tolist()


def test_ppm_gives_the_credits_of_the_worked_example():
    assert OneQuery("ppm", CASES[0], 4).credit("bacd", "ad").tolist() == [0, -5, 5]


@pytest.mark.parametrize("rankings", CASES)
def test_ppm_draws_lists_as_the_paper_says(rankings, plain_ppm):
    chances = {"".join(shown): p for shown, p in plain_ppm.all_lists(rankings, 4).items()}
    assert_drawn_as(OneQuery("ppm", rankings, 4).draw(8000)[1], chances)


@pytest.mark.parametrize("rankings", CASES)
def test_ppm_expects_no_difference_from_clicks_that_ignore_relevance(rankings, plain_ppm):
    ppm, by_place = OneQuery("ppm", rankings, 4), np.array([0.7, 0.45, 0.3, 0.1])
    expected, size = np.zeros(3), 0.0
    for shown, chance in plain_ppm.all_lists(rankings, 4).items():
        for clicks in itertools.product([False, True], repeat=4):
            credit = ppm.credit(shown, list(itertools.compress(shown, clicks)))
            expected += chance * np.where(clicks, by_place, 1 - by_place).prod() * credit
            size += np.ptp(credit)
    assert size > 0
    assert np.ptp(expected) < 1e-12


def ragged_cases():
    random = np.random.default_rng(1)
    for seed in range(25):
        sizes = random.integers(0, 25, random.integers(2, 7))
        yield (
            seed,
            {
                f"m{n}": [str(q) for q in random.permutation(25)[:size]]
                for n, size in enumerate(sizes)
            },
        )


def test_ppm_equals_the_plain_statement_on_ragged_rankings(plain_ppm):
    for seed, rankings in ragged_cases():
        page = MultileavedList(rankings, seed=seed)
        clicked = page.question_ids[seed % 4 :: 3]
        expected = plain_ppm.credits(list(rankings.values()), page.question_ids, clicked)
        assert list(page.credit(clicked).values()) == pytest.approx(expected)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_fills_a_page_without_repeats_and_credits_it(method):
    for seed, rankings in ragged_cases():
        page, known = (
            MultileavedList(rankings, method=method, seed=seed),
            set().union(*rankings.values()),
        )
        assert len(set(page.question_ids) & known) == len(page.question_ids) == min(10, len(known))
        assert not any(page.credit(["never shown"]).values())
        assert np.isfinite(list(page.credit(page.question_ids[1::2]).values())).all()
    nothing = MultileavedList({"a": [], "b": []}, method=method)
    assert (nothing.question_ids, nothing.credit([])) == ([], {"a": 0, "b": 0})


def test_team_draft_picks_in_rounds_and_leaves_a_shared_prefix_unowned():
    draft = OneQuery("tdm", ["xabcd", "xbadc"], 5)
    lists, pages = draft.draw(2000)
    assert_drawn_as(pages, dict.fromkeys(["xabcd", "xbacd", "xabdc", "xbadc"], 0.25))
    credits = draft.method.credit(lists, np.array([[q in "xacd" for q in page] for page in pages]))
    assert (credits == [2, 1]).all()


def test_sample_only_scores_ranks_among_the_shown():
    credits = OneQuery("sosm", ["abcd", "dcba", "d"], 3).credit("adb", "b")
    assert credits == pytest.approx([1 / 8, 1 / 8, 1 / 27])


def drawing_chances(rankings, shown, question):
    """Each run's chance of drawing `question` next, in probabilistic multileaving."""
    left = [{q: rank**-3 for rank, q in enumerate(ids, 1) if q not in shown} for ids in rankings]
    return np.array([run.get(question, 0) / sum(run.values()) if run else np.nan for run in left])


def test_probabilistic_draws_and_credits_by_inverse_cubes():
    rankings = ["abcd", "cba", "d"]
    method = OneQuery("pm", rankings, 3)
    chances = {
        "".join(page): np.prod(
            [np.nanmean(drawing_chances(rankings, page[:n], page[n])) for n in range(3)]
        )
        for page in itertools.permutations("abcd", 3)
    }
    assert_drawn_as(method.draw(20_000)[1], chances)
    owners = [np.nan_to_num(drawing_chances(rankings, "dba"[:n], "dba"[n])) for n in (0, 2)]
    assert method.credit("dba", "da") == pytest.approx(sum(o / o.sum() for o in owners))


def test_optimized_credits_inverse_ranks_and_balances_every_prefix():
    method = OneQuery("om", ["abc", "bac"], 3)
    assert method.credit("abc", "ac") == pytest.approx([1 + 1 / 3, 1 / 2 + 1 / 3])
    assert_drawn_as(method.draw(4000)[1], {"abc": 0.5, "bac": 0.5})


def test_optimized_reaches_the_optimum_where_no_mixture_is_unbiased():
    worth = np.random.default_rng(0).random((3, 4, 2, 5))
    for chances, query in zip(list_chances(worth), worth, strict=True):
        outcome = query[:, 0] + query[:, 1] / 2
        cost = ((outcome - outcome.mean(axis=1, keepdims=True)) ** 2).sum(axis=1)
        prefixes = query.cumsum(axis=1)
        gaps = [
            [*(prefixes[:, k, i] - prefixes[:, k, j]), -(k == 0), -(k == 1)]
            for k in range(2)
            for i, j in itertools.permutations(range(5), 2)
        ]
        best = linprog([*cost, 1, 1], gaps, np.zeros(len(gaps)), [[1, 1, 1, 1, 0, 0]], [1])
        slack = np.ptp(np.tensordot(chances, prefixes, 1), axis=1).sum()
        assert chances @ cost + slack == pytest.approx(best.fun)


def test_an_unknown_method_is_refused():
    with pytest.raises(InputError, match="team-draft"):
        method_named("balanced")
