"""The peer of `ltr rank`: SudachiPy, bm25s, features in plain Python, and LightGBM, on all cores.

`eval.speed.ranking` prepares its index and runs it as: glued_ranker.py FOLDER QUERIES RUN DEPTH
"""

import json
import multiprocessing
import pickle
import sys
from collections import defaultdict
from pathlib import Path

import bm25s
import lightgbm
import numpy as np

from ltr.text.analyser import AnalyserSettings, analyser_for
from tests.features.plain_letor import all_features

FOLDER, QUERIES, RUN, DEPTH = *map(Path, sys.argv[1:4]), int(sys.argv[4])
VOCABULARY, STATISTICS, IDS, FACTS = pickle.loads((FOLDER / "tables.pickle").read_bytes())
TOKENS, STARTS = (np.asarray(np.load(FOLDER / f"{n}.npy", "r")) for n in ("tokens", "starts"))
RETRIEVER = bm25s.BM25.load(FOLDER / "bm25s", mmap=True, load_vocab=False)
LINEAR = {k: np.array(v) for k, v in json.loads((FOLDER / "linear.json").read_text()).items()}
BOOSTER = lightgbm.Booster(model_file=FOLDER / "trees.txt")
ANALYSER = analyser_for(AnalyserSettings())


def pair_of(doc):
    first, second, third, end = STARTS[doc].tolist()
    pair = defaultdict(
        lambda: None, zip(("answers", "views", "status", "updated"), FACTS[doc], strict=True)
    )
    pair["title"], pair["body"] = TOKENS[first:second].tolist(), TOKENS[second:third].tolist()
    pair["best_answer"], pair["rank"] = TOKENS[third:end].tolist(), 0
    return pair


def rank(line):
    query_id, text = line.split("\t")
    query = [VOCABULARY.get(word, word) for word in ANALYSER.analyse_query(text).words]
    scores = RETRIEVER.get_scores_from_ids([term for term in query if isinstance(term, int)])
    docs = np.flatnonzero(scores)
    docs = docs[np.argpartition(-scores[docs], min(DEPTH, len(docs)) - 1)[:DEPTH]].tolist()
    if not docs:
        return ""
    matrix = np.array([all_features(query, pair_of(doc), STATISTICS) for doc in docs], np.float32)
    matrix = matrix[:, LINEAR["columns"]]
    scores = (matrix - LINEAR["centres"]) @ LINEAR["weights"] + BOOSTER.predict(
        matrix, num_threads=1
    )
    return "".join(f"{query_id}\t{IDS[docs[at]]}\n" for at in np.argsort(-scores).tolist())


with multiprocessing.get_context("fork").Pool() as pool:
    lists = pool.map(rank, QUERIES.read_text(encoding="utf-8").splitlines(), chunksize=4)
RUN.write_text("glued\n" + "".join(lists), encoding="utf-8")
