"""A long text in passages that a small encoder can read whole."""

import re

# About 128 tokens, in Japanese and in English: UTF-8 spends some four bytes on a token in both.
PASSAGE_BYTES = 512
MOST_PASSAGES = 4

# A sentence, or else as much of a very long one as fits in a passage.
_SENTENCE = re.compile(r"(?s).{1,160}?(?:[。！？\n]+|[.!?]\s+|$)|.{1,160}\s|.{1,160}")


def passages_of(text: str) -> list[str]:
    """Runs of whole sentences, from the start of `text`. An empty text has none."""
    passages: list[str] = []
    for sentence in _SENTENCE.findall(text.strip()[: MOST_PASSAGES * PASSAGE_BYTES]):
        if passages and len((passages[-1] + sentence).encode()) <= PASSAGE_BYTES:
            passages[-1] += sentence
        else:
            passages.append(sentence)
    return [passage.strip() for passage in passages[:MOST_PASSAGES]]
