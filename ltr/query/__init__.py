"""From what a person typed to a query: operators, spelling, readings and suggestions.

`analysis` is the way in. It reads `operators`, makes a `correction` and adds `related` words.

A correction goes through these modules in order:

- `suspects` finds each `stretch` of the query that may be mistyped.
- `lattice` lists the words that its parts may be, from the `lexicon` of the collection's words.
- `decoding` finds the likeliest sequences of them, by the counts in `word_pairs`.
- `guessing` decides whether to believe the best one, or to try `abbreviations`.
"""
