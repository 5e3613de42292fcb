"""The peer of a default search: SudachiPy, bm25s and sentence-transformers, with rank fusion.

`eval.speed.meaning` prepares its folder, and runs it as `glued_hybrid.py FOLDER QUERY` for one
search, or as `glued_hybrid.py FOLDER --port PORT` for a server. It imports nothing from `ltr`.
"""

import json
import sys
from pathlib import Path

import bm25s
import numpy as np
from sentence_transformers import SentenceTransformer
from sudachipy import Dictionary, SplitMode

CONTENT = {"名詞", "動詞", "形容詞", "形状詞", "副詞"}
DEPTH, FUSION_K = 100, 60
TOKENIZER = Dictionary().tokenizer(SplitMode.A)


def words(text):
    found = TOKENIZER.tokenize(text[:8_000])
    return [word.normalized_form() for word in found if word.part_of_speech()[0] in CONTENT]


def prepare(folder, model, ids, texts, vectors=None):
    retriever = bm25s.BM25()
    retriever.index([words(text) for text in texts], show_progress=False)
    retriever.save(folder / "bm25s")
    if vectors is None:
        vectors = SentenceTransformer(model, model_kwargs={"dtype": "float32"}).encode(
            texts, normalize_embeddings=True
        )
    np.save(folder / "vectors.npy", vectors)
    (folder / "texts.json").write_text(json.dumps([model, ids, texts]))


class Hybrid:
    def __init__(self, folder):
        model, self.ids, self.texts = json.loads((folder / "texts.json").read_text())
        self.retriever = bm25s.BM25.load(folder / "bm25s")
        self.vectors = np.load(folder / "vectors.npy")
        self.encoder = SentenceTransformer(model, model_kwargs={"dtype": "float32"})

    def search(self, q: str):
        vector = self.encoder.encode(q, normalize_embeddings=True, show_progress_bar=False)
        lists = [self.vectors @ vector]
        if terms := self.retriever.get_tokens_ids(words(q)):
            lists.append(self.retriever.get_scores_from_ids(terms))
        fused = {}
        for scores in lists:
            top = np.argpartition(-scores, min(DEPTH, len(scores) - 1))[:DEPTH]
            top = top[scores[top] > 0]
            for rank, doc in enumerate(top[np.argsort(-scores[top])].tolist(), 1):
                fused[doc] = fused.get(doc, 0) + 1 / (FUSION_K + rank)
        best = sorted(fused, key=fused.get, reverse=True)[:10]
        return [{"question_id": self.ids[doc], "text": self.texts[doc]} for doc in best]


if __name__ == "__main__":
    hybrid = Hybrid(Path(sys.argv[1]))
    if sys.argv[2] == "--port":
        import fastapi
        import uvicorn

        app = fastapi.FastAPI()
        app.get("/api/search")(hybrid.search)
        uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[3]), log_level="error")
    else:
        print(json.dumps(hybrid.search(sys.argv[2]), ensure_ascii=False))
