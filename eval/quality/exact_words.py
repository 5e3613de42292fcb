"""How many of the words that Sudachi finds in a whole post would not find that post.

    python -m eval.quality.exact_words DATA/chiebukuro-text/questions.jsonl.gz --skip 10000

Sudachi reads each post whole, with its own settings, once HTML entities and widths are resolved. A
word is kept if the post's terms hold its normal form or its dictionary form, or all the terms that
the latter gives as a query.
"""

import argparse
from collections import Counter
from pathlib import Path

import pandas as pd
from sudachipy import Dictionary

from ltr.data.folder import open_folder
from ltr.text.analyser import AnalyserSettings, analyser_for
from ltr.text.cleaning import clean
from ltr.text.terms import NEGATED, spelling_of

# The parts of speech that are indexed. Conjunctions and adnominals are, unless they are in kana.
INDEXED = ("名詞", "代名詞", "動詞", "形容詞", "形状詞", "副詞", "感動詞", "接頭辞", "接尾辞")
INDEXED_IN_KANJI = ("連体詞", "接続詞")
# In 高くない and 高くありません, these become the mark of the negated word.
NEGATING = ("無い", "有る", "御座る")
SUDACHI_BYTES = 49_149


def is_indexed(word):
    kind, surface = word.part_of_speech()[0], word.surface()
    has_kanji = any("一" <= letter <= "鿿" for letter in surface)
    return any(map(str.isalnum, surface)) and (
        kind in INDEXED or (kind in INDEXED_IN_KANJI and has_kanji)
    )


def lost_words(posts):
    """For each part of speech, how many distinct words the posts have, and those that are lost."""
    analyser, tokenizer = analyser_for(AnalyserSettings("ja")), Dictionary().tokenizer("A")
    counts, lost = Counter(), Counter()
    for post in (post for post in posts if len(post.encode()) < SUDACHI_BYTES):
        signed = analyser.analyse(post).words
        terms = set(map(spelling_of, signed))
        if any(term.endswith(NEGATED) or term == "無い" for term in signed):
            terms.update(NEGATING)
        words = {
            (word.part_of_speech()[0], word.normalized_form().lower()): word.dictionary_form()
            for word in filter(is_indexed, tokenizer.tokenize(clean(post)))
        }
        for (kind, normal), spelled in words.items():
            counts[kind] += 1
            if normal not in terms and spelled not in terms:
                alone = set(map(spelling_of, analyser.analyse_query(spelled).words))
                lost[kind, normal] += not (alone and alone <= terms)
    return counts, +lost


def loss_table(counts, lost):
    table = pd.DataFrame({"words": counts, "lost": 0})
    for (kind, _), count in lost.items():
        table.loc[kind, "lost"] += count
    return table.assign(percent=100 * table["lost"] / table["words"])


def read_posts(path, skip, count):
    table = open_folder(path).questions()[skip : skip + count]
    return [text for name in ("title", "body", "best_answer") for text in table[name] if text]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", type=Path, help="a table of questions")
    parser.add_argument("--skip", type=int, default=0, help="leave out so many questions first")
    parser.add_argument("--posts", type=int, default=20_000)
    options = parser.parse_args()
    counts, lost = lost_words(read_posts(options.text, options.skip, options.posts))
    print(loss_table(counts, lost).round(3).to_string())
    print("Most often lost:", *(f"{form} ({n})" for (_, form), n in lost.most_common(40)))


if __name__ == "__main__":
    main()
