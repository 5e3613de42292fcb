"""What visitors searched for, in plain words for a site's owner: a summary, or a page."""

import shlex
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ltr.errors import InputError
from ltr.index.reader import open_index
from ltr.online.log.findings import Findings, Topic, find
from ltr.online.log.live_results import LiveResults
from ltr.progress import log
from ltr.report.render.page import Report, Section, first_rows
from ltr.report.render.text import render_parts
from ltr.workspace import Workspace
from ltr.workspace_options import Options

_WORDING = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_ROWS_ON_PAGE = 30
_ROWS_IN_TERMINAL = 5
_QUERIES_A_ROW = 4
_LONGEST_TEXT = 60


@dataclass(frozen=True)
class UsageReport:
    """The report on one period of the log.

    `titles` holds the questions' titles by id, or is None if there is no index to read them from. A
    question that is not in `titles` has been deleted since it was shown. `is_found_now` is as for
    `find`, and `synonyms` is the file to which the owner should add lines.
    """

    results: LiveResults
    titles: Mapping[str, str] | None = None
    is_found_now: Callable[[str], bool] | None = None
    language: str = "en"
    synonyms: str = "synonyms.txt"
    workspace: str | None = None  # If commands must name it.

    @cached_property
    def findings(self) -> Findings:
        return find(self.results.usage, self.is_found_now)

    def summary(self) -> str:
        parts: list[str | pd.DataFrame] = [*self._overview()]
        for name, table in self._tables(_ROWS_IN_TERMINAL).items():
            if len(table):
                parts += [f"{self._say(name)}:", table.iloc[:, :4], *self._command(name)]
        return render_parts(parts + self._comparison())

    def page(self, path: Path) -> Report:
        sections = []
        if self.results.usage.queries:
            for name, table in self._tables().items():
                rows = first_rows(table, _ROWS_ON_PAGE, self._say("see_json"), self.language)
                meaning = self._say(f"{name}_meaning", file=self.synonyms)
                told = [meaning, *rows, *self._command(name)] if len(table) else [self._say("none")]
                sections.append(Section(self._say(name), told))
        verdict = self._overview() + self._comparison()
        data = {self._say("log"): str(path)}
        return Report(self._say("title"), verdict, data, sections, self.language)

    def to_dict(self) -> dict[str, Any]:
        usage, found = self.results.usage, self.findings
        lists = ("frequent", "not_found", "no_click", "questions_to_add")
        decision = next((experiment.decision for experiment in self.results.experiments), None)
        return {
            **usage.totals(),
            "first_day": min(usage.days, default=None),
            "last_day": max(usage.days, default=None),
            **{name: [vars(topic) for topic in getattr(found, name)] for name in lists},
            "synonyms_to_add": [vars(t) | {"line": self._line(t)} for t in found.synonyms_to_add],
            "never_opened": self._never_opened,
            "decision": decision and decision.to_dict(),
        }

    def _overview(self) -> list[str]:
        usage, totals = self.results.usage, self.results.totals()
        if not usage.queries:
            return [self._say("no_searches")]
        shares = {f"{name}_share": count / totals["searches"] for name, count in totals.items()}
        sentences = [
            self._say("totals", first=min(usage.days), last=max(usage.days), **totals, **shares),
            self._say("failures", **totals, **shares),
        ]
        if totals["emptied_by_filter"]:
            sentences.append(self._say("filtered", **totals))
        return sentences

    def _comparison(self) -> list[str]:
        """The latest live experiment, ending in what to do."""
        decision = next((experiment.decision for experiment in self.results.experiments), None)
        if decision is None:
            return []
        models = ", ".join([decision.baseline, *decision.rivals])
        setting = self._say("comparison", models=models, searches=decision.searches)
        return [setting, decision.sentence(self.language)]

    def _tables(self, most: int | None = None) -> dict[str, pd.DataFrame]:
        found = self.findings
        layouts = {
            "frequent": (found.frequent, "queries searches opened most_opened"),
            "not_found": (found.not_found, "queries searches no_hit weak missing_words"),
            "questions": (found.questions_to_add, "queries searches"),
            "synonyms": (found.synonyms_to_add, "queries searches line most_opened"),
            "no_click": (found.no_click, "queries searches"),
        }
        shown = [(self._title(one), times) for one, times in self._never_opened.items()]
        return {
            name: self._table(list(map(self._row, topics[:most])), columns)
            for name, (topics, columns) in layouts.items()
        } | {"never_opened": self._table(shown[:most], "question shown")}

    def _table(self, rows: list[Any], columns: str) -> pd.DataFrame:
        table = pd.DataFrame(rows, columns=columns.split())
        return table.rename(columns=lambda column: self._say(f"column_{column}"))

    def _line(self, topic: Topic) -> str:
        return topic.synonym_line((self.titles or {}).get(topic.most_opened or "", ""))

    def _command(self, section: str) -> list[str]:
        words = ["ltr", "index", "--synonyms", self.synonyms]
        words += ["--workspace", self.workspace] if self.workspace else []
        sentence = self._say("synonyms_command", file=self.synonyms, command=shlex.join(words))
        return [sentence] if section == "synonyms" else []

    def _row(self, topic: Topic) -> dict[str, Any]:
        queries = " / ".join(map(_clipped, topic.queries[:_QUERIES_A_ROW]))
        if len(topic.queries) > _QUERIES_A_ROW:
            queries += self._say("and_more", count=len(topic.queries) - _QUERIES_A_ROW)
        missing = _clipped(" / ".join(topic.missing_words[:_QUERIES_A_ROW]))
        return vars(topic) | {
            "queries": queries,
            "missing_words": missing or None,
            "most_opened": topic.most_opened and self._title(topic.most_opened),
            "line": self._line(topic) if topic.may_have_an_answer else None,
        }

    @cached_property
    def _never_opened(self) -> dict[str, int]:
        """A question that has since been removed needs no attention."""
        shown = self.findings.never_opened
        return {one: shown[one] for one in shown if self.titles is None or one in self.titles}

    def _title(self, question_id: str) -> str:
        if self.titles is not None and question_id not in self.titles:
            return f"{question_id} {self._say('deleted')}"
        title = (self.titles or {}).get(question_id)
        return f"{_clipped(title)} ({question_id})" if title else question_id

    def _say(self, key: str, **values: Any) -> str:
        return str(_WORDING[self.language][key]).format(**values)


def usage_report(results: LiveResults, workspace: Path) -> UsageReport:
    """The report, checked against the workspace as it is now, in the site's language."""
    try:
        index = open_index(workspace / "index")
    except InputError as error:  # The log may have been copied to another computer.
        log.warning("Questions are named by their ids. To see titles: %s", error)
        return UsageReport(results, language=results.language)
    docs = index.docs_of(sorted(set(results.usage.shown).union(*results.usage.clicked.values())))
    titles = {r["question_id"]: r["title"] or r["body"] for r in index.rows(docs[docs >= 0])}
    report = UsageReport(results, titles, language=str(index.settings.language))
    if synonyms := Options.load(workspace).synonyms:
        report = replace(report, synonyms=synonyms.path)
    try:
        (searcher,) = Workspace(workspace).open().values()
        searcher.warm_up()  # This loads the encoder, which may be out of reach.
    except InputError as error:
        log.warning("Failed searches are not tried again, so some may be mended: %s", error)
        return report
    return replace(report, is_found_now=cache(lambda text: searcher.search(text).match == "good"))


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
