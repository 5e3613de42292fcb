"""What corrections mend, and what they spoil: simulated slips, and words that were typed right.

Slips are made by rule in the queries of LocalgovFAQ and of four small sites. Common words are
counted in Chiebukuro's posts, so they are independent of the list that `ltr` ships.
"""

import argparse
import random
import re
import shutil
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

import pandas as pd
from sudachipy import Dictionary, SplitMode

import ltr
from eval.quality.ranking import leave_out
from ltr.report.render.text import print_table

SMALL_SITES = ("kosodate", "lex", "medad", "vaccine")
SCRIPTS = {"kanji": "[一-鿿][一-鿿ぁ-ゖ]+", "katakana": "[ァ-ー]{2,}", "hiragana": "[ぁ-ゖ]{2,}"}
POSTS = 30_000
TO_HIRAGANA = {code + 0x60: code for code in range(ord("ぁ"), ord("ゖ") + 1)}
TO_KATAKANA = {hiragana: katakana for katakana, hiragana in TO_HIRAGANA.items()}
PAD = [
    ["あいうえお", "かきくけこ", "さしすせそ"],
    ["たちつてと", "なにぬねの", "はひふへほ"],
    ["まみむめも", "や ゆ よ", "らりるれろ"],
    ["     ", "わをんー ", "     "],
]
ROWS = ["かきくけこ", "さしすせそ", "たちつてと", "なにぬねの", "はひふへほ", "まみむめも"]
ROWS += ["らりるれろ", "がぎぐげご", "ざじずぜぞ", "だでど", "ばびぶべぼ", "ぱぴぷぺぽ", "ん"]
LETTERS = {kana: letter for letter, row in zip("kstnhmrgzdbpn", ROWS, strict=True) for kana in row}

DICTIONARY = Dictionary()
tokenize = DICTIONARY.tokenizer(SplitMode.A).tokenize


def flicks(kana):
    """The same key flicked another way, or the next key flicked the same way."""
    keys = {(y, x): key for y, row in enumerate(PAD) for x, key in enumerate(row)}
    for (y, x), key in keys.items():
        if kana in key:
            near = [keys[at] for at in keys if abs(at[0] - y) + abs(at[1] - x) == 1]
            return "".join([key, *(other[key.index(kana)] for other in near)]).replace(" ", "")
    return ""


KANA_SLIPS = {  # What each kind may make of one kana.
    "dropped っ, ー or small kana": lambda kana: [""] * (kana in "っーゃゅょぁぃぇぉ"),
    "missed voicing mark": lambda kana: unicodedata.normalize("NFD", kana)[0],
    "flick": flicks,
    "Latin letter": lambda kana: LETTERS.get(kana, ""),
    "dropped or doubled kana": lambda kana: ["", kana * 2],
}


def kana_slips(text, change):
    """A slip in a noun of four or more kana. The input method then fails to make kanji of it."""
    units = list(tokenize(text))
    marks = "".join(
        "n" if unit.part_of_speech()[0] in ("名詞", "接尾辞") else " " for unit in units
    )
    for run in re.finditer("n{1,2}", marks):
        nouns = units[run.start() : run.end()]
        start, end = nouns[0].begin(), nouns[-1].end()
        kana = "".join(noun.reading_form() for noun in nouns).translate(TO_HIRAGANA)
        if len(kana) < 4 or not re.fullmatch("[ぁ-ー一-鿿]+", text[start:end]):
            continue
        script = TO_KATAKANA if re.fullmatch(SCRIPTS["katakana"], text[start:end]) else {}
        for at, right in enumerate(kana):
            for wrong in sorted(set(change(right)) - {right}):
                slipped = (kana[:at] + wrong + kana[at + 1 :]).translate(script)
                yield text[:start] + slipped + text[end:]


def wrong_conversions(text, homophones):
    for unit in tokenize(text):
        if re.fullmatch("[一-鿿]+", unit.surface()):
            others = [word for word in homophones[unit.reading_form()] if word != unit.surface()]
            yield from (text[: unit.begin()] + word + text[unit.end() :] for word in others[:2])


def verbs_in_kana(text):
    for unit in tokenize(text):
        if unit.part_of_speech()[0] == "動詞" and re.match("[一-鿿]", unit.surface()):
            kana = unit.reading_form().translate(TO_HIRAGANA)
            yield text[: unit.begin()] + kana + text[unit.end() :]


def slipped_queries(queries, homophones):
    """For each query, one slip of each kind that it has room for."""
    rows = []
    for query_id, text in zip(queries["query_id"], queries["text"], strict=True):
        kinds = {kind: kana_slips(text, change) for kind, change in KANA_SLIPS.items()}
        kinds["wrong conversion"] = wrong_conversions(text, homophones)
        kinds["verb in kana"] = verbs_in_kana(text)
        for kind, slips in kinds.items():
            if slips := list(slips):
                rows.append((query_id, kind, text, random.Random(kind + text).choice(slips)))
    return pd.DataFrame(rows, columns=["query_id", "kind", "clean", "typed"])


def common_words(data):
    """(spelling, normal form, reading) of the dictionary's words in the posts, commonest first."""
    posts = pd.concat(pd.read_json(path, lines=True) for path in sorted(data.glob("*.jsonl*")))
    counts = Counter(
        (unit.surface(), unit.normalized_form(), unit.reading_form())
        for post in (posts["body"].fillna("") + posts["best_answer"].fillna(""))[:POSTS]
        for unit in tokenize(post[:1000])
        if unit.part_of_speech()[0] in ("名詞", "動詞", "形容詞", "副詞")
        and unit.surface() == unit.dictionary_form()
        and not unit.is_oov()
    )
    return [word for word, _ in counts.most_common()]


def homophones_of(words):
    homophones = defaultdict(list)
    for spelling, _, reading in words:
        if re.fullmatch("[一-鿿]+", spelling) and spelling not in homophones[reading]:
            homophones[reading].append(spelling)
    return homophones


def lacking_words(questions, words, count):
    """For each script, the commonest words that the questions hold in no spelling."""
    table = pd.read_json(questions, lines=True).filter(["title", "body", "best_answer"])
    texts = table.fillna("").to_numpy().ravel().tolist()
    held, whole = {u.normalized_form() for t in texts for u in tokenize(t[:10_000])}, "".join(texts)
    lacking = {script: {} for script in SCRIPTS}
    for spelling, normal, _ in words:
        for script, found in lacking.items():
            is_wanted = len(found) < count / 3 and re.fullmatch(SCRIPTS[script], spelling)
            if is_wanted and normal not in held and spelling not in whole:
                found[spelling] = None
    return lacking


def ndcg(space, texts, query_ids, qrels):
    """Each text's nDCG@10, by the judgments of the query that it stands for."""
    queries = pd.DataFrame({"of": query_ids, "text": texts}).rename_axis("query_id").reset_index()
    queries["query_id"] = queries["query_id"].astype(str)
    judged = queries.merge(qrels.rename(columns={"query_id": "of"}))[qrels.columns]
    scores = ltr.evaluate(space.rank(queries[["query_id", "text"]], depth=10), judged, ["ndcg@10"])
    return scores.iloc[:, 0].reindex(queries["query_id"]).to_numpy()


def sites(data):
    """The name, the folder of questions and judgments, and the queries of each site."""
    yield "city", data / "localgovfaq", data / "localgovfaq-short" / "queries.tsv"
    for name in SMALL_SITES:
        yield name, data / "small-sites" / name, data / "small-sites" / name / "queries.tsv"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the sets that docs/quality.md names")
    parser.add_argument("--out", type=Path, default=Path("eval/out/corrections"))
    parser.add_argument("--words", type=int, default=2000, help="common words to try on each site")
    parser.add_argument("--development", action="store_true", help="score the other half")
    options = parser.parse_args()
    words = common_words(options.data / "chiebukuro-text")
    homophones, slips, replaced = homophones_of(words), [], []
    for name, folder, queries_file in sites(options.data):
        (options.out / name / "data").mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / "questions.jsonl", options.out / name / "data" / "questions.jsonl")
        space = ltr.Workspace(options.out / name / "workspace", options.out / name / "data")
        leave_out(folder.name)
        space.train()
        queries = ltr.read_queries(queries_file)[int(not options.development) :: 2]
        some, qrels = slipped_queries(queries, homophones), ltr.read_qrels(folder / "qrels.tsv")
        for form in ("clean", "typed"):
            some[form] = ndcg(space, some[form], some["query_id"], qrels)
        slips.append(some.assign(sites="city" if name == "city" else "small sites"))
        analyse = space.searcher().analyse
        tried = lacking_words(folder / "questions.jsonl", words, options.words)
        for script, spellings in (tried | {"clean queries": queries["text"]}).items():
            replaced += [(name, script, bool(analyse(text).corrected)) for text in spellings]

    slips = pd.concat(slips).dropna()
    groups = pd.concat([slips, slips.assign(kind="all")]).groupby(["sites", "kind"], sort=False)
    kept = groups[["clean", "typed"]].mean().assign(queries=groups.size())
    print_table(kept.assign(kept=kept["typed"] / kept["clean"]).reset_index(), title="nDCG@10")
    replaced = pd.DataFrame(replaced, columns=["site", "typed", "share"])
    shares = replaced.pivot_table("share", "site", "typed", sort=False)
    print_table(shares.reset_index(), title="Share that is replaced")


if __name__ == "__main__":
    main()
