"""From what a person typed to a query: operators, spelling, readings and suggestions.

`analysis` is the way in. It reads `operators`, makes a `correction` and adds `related` words.

A correction goes through the modules of `spelling` in this order:

- `spans` finds the parts of the query that may be mistyped.
- `lattice` lists the words that each may be, from the `lexicon`, and the text as it was typed.
- `bigram_model` finds the likeliest sequences of them.
- `correction` decides whether to search for the best one, or only to offer it.
"""
