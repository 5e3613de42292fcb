"""Kana, romaji, slips and unfinished words, read as the words that were meant."""
