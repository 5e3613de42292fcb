"""Indexing from raw files, beside a one-process SudachiPy and bm25s loop, and bare Sudachi.

    python eval/speed_indexing.py DATA/chiebukuro-text/questions.jsonl.gz

All three analyse each question once and every snippet. Bare Sudachi is the limit: on all cores,
it is handed the texts ready, loads only what a term needs, and reads none of its results.
"""

import argparse
import os
import re
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import bm25s
import numpy as np
import pandas as pd
from make_openliveq import Source, make_folder
from sudachipy import Dictionary

from ltr.compiled import cores
from ltr.data.folder import open_folder
from ltr.index.build import build_index
from ltr.index.segment import FIELDS
from ltr.parallel import map_tasks
from ltr.text.analyser import AnalyserSettings, analyser_for
from ltr.text.cleaning import clean

FUNCTION_WORDS = {"助詞", "助動詞", "補助記号", "空白", "代名詞", "連体詞", "接続詞"}
NEEDED = {"pos", "normalized_form"}
HAS_LETTER = re.compile(r"[^\W_]").search


def usual_loop(folder):
    dictionary = Dictionary()
    tokenizer = dictionary.tokenizer("A", NEEDED)
    is_content = dictionary.pos_matcher(lambda pos: pos[0] not in FUNCTION_WORDS)

    def words(text):
        forms = (m.normalized_form() for m in tokenizer.tokenize(clean(text)) if is_content(m))
        return [form.lower() for form in forms if HAS_LETTER(form)]

    questions, snippets = {}, []
    with (folder / "OpenLiveQ-question-data.tsv").open(encoding="utf-8") as lines:
        for line in lines:
            _, _, question_id, title, snippet, *_, body, answer = line.rstrip("\n").split("\t")
            snippets.append(words(snippet))
            if question_id not in questions:
                questions[question_id] = words(title) + words(body) + words(answer)
    engine = bm25s.BM25()
    engine.index(list(questions.values()), show_progress=False)
    engine.save(folder / "bm25s")
    return list(questions.values())


def ours(folder):
    return build_index(open_folder(folder), folder / "index", AnalyserSettings("ja"))


def tokenize_only(texts):
    tokenizer = analyser_for(AnalyserSettings("ja")).dictionary.tokenizer("A", NEEDED)
    out = tokenizer.tokenize("")
    for text in texts:
        tokenizer.tokenize(text, out=out)


def bare_sudachi(batches):
    list(map_tasks(tokenize_only, batches, processes=True))


def texts_by_batch(folder):
    seen = set()
    for batch in open_folder(folder).question_batches():
        new = batch[~batch.question_id.isin(seen)].drop_duplicates("question_id")
        seen.update(new.question_id)
        yield [*new[list(FIELDS)].to_numpy().ravel(), *batch.snippet]


def timed(work):
    """What `work` returns, and its seconds on the clock and on the processors."""
    clock, processors = time.perf_counter(), sum(os.times()[:4])
    result = work()
    return result, np.array([time.perf_counter() - clock, sum(os.times()[:4]) - processors])


def start_up(source, folder):
    """Our seconds for three one-question batches: starting workers, and what any merge costs."""
    make_folder(source, folder, queries=1, candidates=3)
    ours(folder)  # Compiles the kernels.
    data = open_folder(folder)
    (rows,) = data.question_batches()
    data.question_batches = lambda: (rows[n : n + 1] for n in range(3))
    return timed(lambda: build_index(data, folder / "again", AnalyserSettings("ja")))[1]


def share_in_agreement(index, questions):
    terms = np.array(index.terms(np.arange(index.term_count)), dtype=object)
    texts = (terms[index.tokens[start:end]].tolist() for start, end in pairwise(index.starts[::3]))
    # Not quite all: a post that we analyse in pieces may be read differently at a cut.
    share = np.mean([mine == theirs for mine, theirs in zip(texts, questions, strict=True)])
    if share < 0.99:
        raise SystemExit(f"only {share:.1%} of the questions have the loop's words")
    return share


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", type=Path, help="a table of questions: body, best_answer")
    parser.add_argument("--rows", type=int, default=24_000, help="of the generated collection")
    options = parser.parse_args()
    source = Source(options.text)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        our_start = start_up(source, folder / "tiny")
        _, bare_start = timed(partial(bare_sudachi, [[""]] * 3))
        make_folder(source, folder, max(options.rows // 1000, 1))
        del source
        batches = list(texts_by_batch(folder))
        _, bare = timed(partial(bare_sudachi, batches))
        index, mine = timed(partial(ours, folder))
        questions, loop = timed(partial(usual_loop, folder))
        agreement = share_in_agreement(index, questions)

    megabytes = sum(len(text.encode()) for texts in batches for text in texts) / 1e6
    rows = {
        "ltr": mine,
        "  of which start-up": our_start,
        "SudachiPy and bm25s": loop,
        "bare Sudachi": bare,
        "  of which its start-up": bare_start,
    }
    print(f"{index.size:,} generated questions, {megabytes:.0f} MB of text, {cores()} cores")
    print(pd.DataFrame(rows, ["seconds", "CPU seconds"]).T.round(1).to_string())
    of_limit = (bare - bare_start) / (mine - our_start)
    print(f"ltr is {loop[0] / mine[0]:.2f} times as fast as the loop, start-up included.")
    print(f"Start-up aside it reaches {of_limit[0]:.0%} of the limit ({of_limit[1]:.0%} by CPU).")
    print(f"{agreement:.2%} of the questions have exactly the loop's words.")


if __name__ == "__main__":
    main()
