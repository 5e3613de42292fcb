"""The 77 features as docs/features.md states them, in plain Python on lists of words."""

from collections import Counter
from math import log, nan

FIELDS = ("title", "snippet", "body", "best_answer")


class Statistics:
    """`questions` map title, body and best_answer to words; `snippets` are lists of words."""

    def __init__(self, questions, snippets, vocabulary):
        self.size, self.vocabulary = len(questions), vocabulary
        self.df, self.cf = Counter(), Counter()
        for question in questions:
            words = question["title"] + question["body"] + question["best_answer"]
            self.cf.update(words)
            self.df.update(set(words))
        self.tokens = sum(self.cf.values())
        self.mean_length = {
            field: sum(len(question[field]) for question in questions) / self.size
            for field in ("title", "body", "best_answer")
        }
        self.mean_length["snippet"] = sum(map(len, snippets)) / max(len(snippets), 1)


def field_features(query, words, field, statistics):
    n, tfs, length = statistics.size, Counter(words), len(words)
    values = [0.0] * 17
    for word, count in Counter(query).items():
        tf = tfs[word]
        p = (statistics.cf[word] + 1) / (statistics.tokens + statistics.vocabulary)
        share = tf / length if length else 0
        alpha = 0.5 * len(tfs) / length if length else 0.5
        values[12] += count * log((tf + 50 * p) / (length + 50))
        values[13] += count * log(0.5 * share + 0.5 * p)
        values[14] += count * log((max(tf - 0.5, 0) / length if length else 0) + alpha * p)
        if not tf:
            continue
        df, cf = max(statistics.df[word], 1), max(statistics.cf[word], 1)
        values[0] += tf
        values[1] += log(tf + 1)
        values[2] += share
        values[3] += log(share + 1)
        values[4] += log(n / df)
        values[5] += log(log(n / df)) if df < n else 0
        values[6] += log(n / cf + 1)
        values[7] += log(share * log(n / df) + 1)
        values[8] += tf * log(n / df)
        values[9] += log(share * n / cf + 1)
        damping = 2.5 * (0.2 + 0.8 * length / statistics.mean_length[field])
        values[10] += count * log(1 + (n - df + 0.5) / (df + 0.5)) * tf * 3.5 / (tf + damping)
    values[11], values[15], values[16] = log(1 + values[10]), length, log(length + 1)
    return values


def all_features(query, pair, statistics):
    """`pair` holds the four fields' words, answers, views, status, rank and updated (Unix time)."""
    values = []
    for field in FIELDS:
        words = pair[field]
        values += [nan] * 17 if words is None else field_features(query, words, field, statistics)
    return [
        *values,
        *(pair["answers"], log(pair["answers"] + 1), pair["views"], log(pair["views"] + 1)),
        *(pair["status"] == status for status in ("open", "voting", "solved")),
        *(pair["rank"], log(pair["updated"])),
    ]


def analysed_listings(listings, analyser):
    """The rows of OpenLiveQ's question data as pairs, and the collection's statistics."""
    pairs, questions = {}, {}

    def words_of(text):
        return analyser.analyse(text).words

    for row in listings.itertuples():
        if row.question_id not in questions:
            questions[row.question_id] = {
                **{field: words_of(getattr(row, field)) for field in FIELDS if field != "snippet"},
                "answers": row.answer_count,
                "views": row.view_count,
                "status": row.status,
                "updated": row.updated_at.value / 1e9,
            }
        own = {"snippet": words_of(row.snippet), "rank": row.rank}
        pairs[row.query_id, row.question_id] = questions[row.question_id] | own
    snippets = [pair["snippet"] for pair in pairs.values()]
    texts = [
        question[field] for question in questions.values() for field in FIELDS if field != "snippet"
    ]
    vocabulary = {word for words in texts for word in words}
    return pairs, Statistics(list(questions.values()), snippets, len(vocabulary))
