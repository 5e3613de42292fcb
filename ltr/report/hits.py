"""Search results for a terminal."""

from typing import Any

from ltr.report.text import printable
from ltr.search.results import SearchResults

_EXCERPT = 110
_SMALLEST_PART = 0.005


def render(results: SearchResults) -> str:
    return "\n".join(map(_render, results.rows))


def _render(hit: dict[str, Any]) -> str:
    facts = [hit["question_id"], f"score {hit['score']:.3f}", hit["category"]]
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
