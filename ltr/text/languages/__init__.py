"""One module a language, named by its code. Each sets `ANALYSER` to its `Analyser` subclass."""
