"""Make an OpenLiveQ-shaped folder of any size from a table of real Japanese questions.

    python -m eval.data.make_openliveq DATA/chiebukuro-text/questions.jsonl.gz OUT --queries 2000

2,000 queries of 1,000 candidates are the task's size. Questions are pieced together from the
table's posts, and ranks, views and clicks are simulated: the folder is for timing, not quality.
"""

import argparse
import re
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.data.folder import open_folder
from ltr.text.analyser import AnalyserSettings, analyser_for

WORDS_PER_ROW = 127.5  # OpenLiveQ's body and best answer: 250.9M content words in 1.97M rows.
CLICKED_SHARE = 0.22  # 440,163 clickthrough rows.
NEW_WORD_SHARE = 0.5  # Rows given an invented word, so that the vocabulary reaches 1.1M.
RECURRING_SHARE = 0.05  # Candidates that the previous query lists too.
STATUSES = ["解決済み", "投票受付中", "回答受付中"]

KEYWORD = re.compile("[一-鿿]{2,6}|[ァ-ー]{3,10}")
SENTENCE = re.compile("[^。？！]+[。？！]*")
KATAKANA = np.array(list("ァィゥェォザジズゼゾヂヅヌネパピプペポヮヰヱヴ"))


class Source:
    """The table's posts, and the sentences in which each keyword occurs."""

    def __init__(self, path: Path) -> None:
        posts = open_folder(path).questions()
        self.bodies, self.answers, self.categories = (
            [" ".join(text.split()) for text in column]
            for column in (posts.title + posts.body, posts.best_answer, posts.category)
        )
        self.sentences = [s.strip() for body in self.bodies for s in SENTENCE.findall(body)]
        self.sentences_with = defaultdict(list)
        for sentence in self.sentences:
            for keyword in KEYWORD.findall(sentence):
                self.sentences_with[keyword].append(sentence)
        if not self.sentences_with:
            raise SystemExit(f"{path} holds no Japanese questions")

    def query(self, style: str, random: np.random.Generator) -> str:
        """One to three keywords of a sentence (`short`), or a whole sentence (`long`)."""
        for _ in range(10_000):
            sentence = self.sentences[random.integers(len(self.sentences))]
            keywords = list(dict.fromkeys(KEYWORD.findall(sentence)))
            count = random.choice([1, 2, 3], p=[0.4, 0.45, 0.15])
            if style == "short" and len(keywords) >= count:
                return " ".join(random.choice(keywords, count, replace=False))
            if style == "long" and keywords and 30 <= len(sentence) <= 100:
                return sentence
        raise SystemExit(f"the table has too few sentences that could be a {style} query")


def words_per(texts: list[str]) -> float:
    sample = texts[:: len(texts) // 2000 or 1]
    analyser = analyser_for(AnalyserSettings())
    return float(np.mean([len(analyser.analyse(text).words) for text in sample]))


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "..."


def new_questions(source, query, first_id, count, extra_answers, random):
    """Rows of (question id, title, ..., best answer), and how attractive each is."""
    pools = [source.sentences_with[word] for word in KEYWORD.findall(query)[:3]]
    holds = random.random((count, len(pools))) < 0.92
    picks = random.integers(1 << 30, size=(count, len(pools))).tolist()
    posts = random.integers(len(source.bodies), size=(count, 2 + int(extra_answers))).tolist()
    extras = (extra_answers + random.random(count)).astype(int)
    invented = random.choice(KATAKANA, (count, 7)).view("U7")[:, 0]
    invented[random.random(count) > NEW_WORD_SHARE] = ""
    views = random.lognormal(5.5, 1.5, count).astype(int)
    answers = 1 + random.poisson(1.4, count)
    statuses = random.choice(STATUSES, count, p=[0.97, 0.01, 0.02])
    times = pd.to_datetime(random.integers(1.1e9, 1.48e9, count), unit="s")
    rows = []
    for n, updated in enumerate(times.strftime("%Y/%m/%d %H:%M:%S")):
        post, *others = posts[n]
        matching = zip(pools, picks[n], holds[n], strict=True)
        body = "".join(pool[pick % len(pool)] for pool, pick, held in matching if held)
        body += f"{source.bodies[post]} {invented[n]}".rstrip()
        answer = " ".join(source.answers[other] for other in [post, *others[: extras[n]]])
        snippet = shortened(body if n % 5 else answer, 100)
        rows.append(
            f"q{first_id + n}\t{shortened(body, 35)}\t{snippet}\t{statuses[n]}\t{updated}\t"
            f"{answers[n]}\t{views[n]}\t{source.categories[post]}\t{body}\t{answer}"
        )
    appeal = 2 * holds.mean(axis=1) + 0.4 * np.log1p(views) + random.normal(0, 0.7, count) - 6
    return rows, 1 / (1 + np.exp(-appeal))


def clickthrough_lines(query_id, ids, attraction, random):
    """Mostly high ranks are shown, and rank r is examined in proportion to 1 / sqrt(r)."""
    ranks = np.arange(1, len(ids) + 1)
    count = max(1, round(CLICKED_SHARE * len(ids)))
    shown = np.sort(np.argsort(ranks * random.lognormal(0, 0.5, len(ids)))[:count])
    impressions = 20 + 2000 // ranks[shown]
    rates = random.binomial(impressions, attraction[shown] / np.sqrt(ranks[shown])) / impressions
    shares = np.hstack([random.dirichlet(np.ones(groups), count) for groups in (2, 7)])
    values = np.column_stack([rates, shares * (rates > 0)[:, None]]).round(3).tolist()
    for position, numbers in zip(shown, values, strict=True):
        yield "\t".join([query_id, ids[position], str(position + 1), *map(str, numbers)]) + "\n"


def extra_answers_for(source, style):
    """How many more answers a row needs on average to be as long as OpenLiveQ's."""
    random = np.random.default_rng(0)
    queries = [source.query(style, random) for _ in range(100)]
    rows = [row for query in queries for row in new_questions(source, query, 0, 20, 0, random)[0]]
    missing = WORDS_PER_ROW - words_per([row.split("\t", 8)[-1] for row in rows])
    return max(missing, 0) / max(words_per(source.answers), 1)


def make_folder(source, folder, queries, candidates=1000, style="short", seed=0):
    random = np.random.default_rng(seed)
    extra_answers = extra_answers_for(source, style)
    folder.mkdir(parents=True, exist_ok=True)
    names = ["question-data", "clickthrough"]
    names += [f"{kind}-{split}" for kind in ("queries", "questions") for split in ("train", "test")]
    with ExitStack() as stack:
        files = {
            name: stack.enter_context(
                (folder / f"OpenLiveQ-{name}.tsv").open("w", encoding="utf-8", newline="\n")
            )
            for name in names
        }
        recurring = []
        for number in range(queries):
            query_id, query = f"OLQ-{number + 1:04}", source.query(style, random)
            first_id, count = 10**10 + number * candidates, candidates - len(recurring)
            fresh, attraction = new_questions(source, query, first_id, count, extra_answers, random)
            attraction = np.append(attraction, np.full(len(recurring), 0.02))
            order = np.argsort(-attraction * random.lognormal(0, 1, candidates))
            listed = fresh + recurring
            rows, recurring = [listed[n] for n in order], fresh[: int(RECURRING_SHARE * candidates)]
            ids = [row[: row.index("\t")] for row in rows]

            split = "train" if number < (queries + 1) // 2 else "test"
            files[f"queries-{split}"].write(f"{query_id}\t{query}\n")
            files[f"questions-{split}"].writelines(f"{query_id}\t{key}\n" for key in ids)
            lines = (f"{query_id}\t{rank}\t{row}\n" for rank, row in enumerate(rows, 1))
            files["question-data"].writelines(lines)
            clicks = clickthrough_lines(query_id, ids, attraction[order], random)
            files["clickthrough"].writelines(clicks)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", type=Path, help="a table of questions: body, best_answer")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=int, default=200, help="half train, half test")
    parser.add_argument("--candidates", type=int, default=1000)
    parser.add_argument("--style", choices=["short", "long"], default="short")
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    make_folder(Source(options.pop("text")), **options)
    size = sum(path.stat().st_size for path in options["folder"].glob("OpenLiveQ-*"))
    print(f"{options['folder']}: {options['queries']:,} queries, {size / 1e6:,.0f} MB")


if __name__ == "__main__":
    main()
