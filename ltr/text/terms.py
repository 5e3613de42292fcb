"""The kinds of term. Most are plain words; the others carry a mark that no word can hold."""

# Stands before a long unit, such as 厚生年金, that was split into words.
COMPOUND_MARK = "\x01"
# Follows a negated word: 燃えない and 燃えません are both 燃える+ない.
NEGATED = "+ない"


def affirmative(term: str) -> str:
    """The term without its negation."""
    return term.removesuffix(NEGATED)


def spelling_term(spelling: str) -> str:
    """A term that keeps a spelling which the normal form hides: 「ゴミ袋」 beside 塵袋."""
    return f"「{spelling}」"


def is_spelling(term: str) -> bool:
    return term.startswith("「")


def spelling_of(term: str) -> str:
    """The term without any mark."""
    return affirmative(term).strip("「」")
