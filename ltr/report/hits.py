"""Search results for a terminal."""

from collections.abc import Iterator
from typing import Any

from ltr.index.scoring.search import Filter
from ltr.report.render.text import printable
from ltr.retrieve.filters import why_nothing_passes
from ltr.search.results import SearchResults

_EXCERPT = 110
_SMALLEST_PART = 0.005


def notes(results: SearchResults, only: Filter | None) -> Iterator[str]:
    """What was searched for, and why the results may disappoint."""
    if results.corrected:
        yield f"Searched for {printable(results.corrected)}; --as-typed keeps what you typed."
    if results.did_you_mean:
        yield f"Did you mean: {printable(results.did_you_mean)}"
    missing = printable(", ".join(results.missing_words))
    lacking = f" No question holds: {missing}." if missing else ""
    if results.match == "weak":
        yield f"These questions match only a part of the query.{lacking}"
    elif results.match == "none":
        advice = "other words or a wider filter" if only else "other words (particles are ignored)"
        cause = only and why_nothing_passes(results.index, only)
        yield cause or f"No question matches; try {advice}.{lacking}"


def render(results: SearchResults) -> str:
    return "\n".join(map(_render, results.rows))


def _render(hit: dict[str, Any]) -> str:
    score = "" if hit["score"] is None else f"score {hit['score']:.3f}"
    facts = [hit["question_id"], score, hit["category"], hit.get("url")]
    if hit["difficulty"] is not None:
        facts.append(f"harder than {hit['difficulty']:.0%}")
    texts = [_excerpt(hit[field]) for field in ("title", "body", "best_answer") if hit[field]]
    lines = [*texts, " · ".join(filter(None, facts))]
    if "contributions" in hit:
        parts = sorted(hit["contributions"].items(), key=lambda part: -abs(part[1]))
        shown = [f"{group} {part:+.2f}" for group, part in parts if abs(part) >= _SMALLEST_PART]
        lines += [
            f"matched: {', '.join(hit['matched']) or 'no word itself'}",
            f"groups: {', '.join(shown)}",
        ]
    return f"{hit['rank']:>3}. " + "\n     ".join(map(printable, lines)) + "\n"


def _excerpt(text: str) -> str:
    line = " ".join(text[: 4 * _EXCERPT].split())
    return line if len(line) <= _EXCERPT else line[: _EXCERPT - 1] + "…"
