"""A site's ratings as a page."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ltr.index.reader import Index
from ltr.offline.pooling import Texts
from ltr.ratings.trueskill import Games, TrueSkillSettings, play, update_factors
from ltr.report.render.page import Block, Plot, Report, Section, Tagged
from ltr.report.render.plots import (
    BLUE,
    MOST_POINTS,
    ORANGE,
    evenly,
    legend_below,
    new_plot,
    points_note,
)
from ltr.studies.site_ratings import BEHAVIOURS, FEWEST_CHOICES, Ratings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS = 10
_METHODS = {"TrueSkill": ("trueskill", "games"), "IRT": ("irt_difficulty", "responses")}
_QUESTION_COLUMNS = ("trueskill", "games", "irt_difficulty", "responses")
_CONDUCT = (
    "less skilled, on easier questions",
    "less skilled, on harder questions",
    "more skilled, on easier questions",
    "more skilled, on harder questions",
)
_TERMS = {
    "trueskill": "A rating from wins and losses, as in chess. It is the estimate minus three times "
    "its uncertainty, plus 10, so it is low where there is little evidence.",
    "games": "How many wins and losses a TrueSkill rating rests on.",
    "irt_difficulty": "Item response theory (IRT) treats each question as an item of a test. A "
    "difficult question is one that even able respondents fail.",
    "irt_ability": "A user's ability on the same scale. A newcomer with no answers is at 0, and "
    "answering raises it, so it partly measures activity.",
    "responses": "How many attempts an IRT rating rests on.",
    "right": "How many of a user's answers were accepted or voted high.",
    "estimated": "The question has no games or responses for this rating, so it is estimated from "
    "the text of questions that have.",
}


def ratings_report(ratings: Ratings, index: Index | None = None, source: str = "a site") -> Report:
    """With the index, questions are shown with their text."""
    sections = [
        Section("What the numbers mean", [ratings.meaning, _glossary(ratings), ratings.summary])
    ]
    verdict = ["Nothing could be rated.", ratings.meaning]
    if ratings.evidence != "none":
        hardest, easiest = (
            _question_lists(ratings, Texts(index=index), top) for top in (True, False)
        )
        verdict = _verdict(ratings, hardest)
        sections = [
            Section("The hardest questions", _list_blocks(hardest, "hardest")),
            *sections,
            Section("The easiest questions", _list_blocks(easiest, "easiest")),
            *_user_sections(ratings),
            _distributions(ratings),
        ]
    return Report(
        "Question difficulty and user skill",
        verdict,
        {"Data": f"{source}: {len(ratings.questions):,} questions, {len(ratings.users):,} users"},
        [*sections, update_section(ratings.settings.trueskill)],
    )


def _glossary(ratings: Ratings) -> pd.DataFrame:
    terms = dict(_TERMS)
    for column, table in (("irt_difficulty", ratings.questions), ("irt_ability", ratings.users)):
        if len(rated := table[table["responses"] > 0]):
            terms[column] += f" The median here is {rated[column].median():.2f}."
    return pd.DataFrame(terms.items(), columns=["term", "meaning"])


def _question_lists(ratings: Ratings, texts: Texts, hardest: bool) -> dict[str, pd.DataFrame]:
    """The rated questions in order, by each method that measures difficulty on this evidence."""
    methods = dict(_METHODS)
    if ratings.evidence == "labels":
        del methods["TrueSkill"]  # From labels it measures appeal, not difficulty.
    lists = {}
    for method, (rating, evidence) in methods.items():
        rated = ratings.questions[ratings.questions[evidence] > 0]
        table = (rated.nlargest if hardest else rated.nsmallest)(_ROWS, rating)
        table = table.assign(text=table["question_id"].map(texts.titles(table["question_id"], 80)))
        for other, its_evidence in _METHODS.values():
            if (table[its_evidence] == 0).any():
                table[other] = pd.Series(
                    [
                        f"{value:.4f}" if count else Tagged("estimated", f"{value:.4f}")
                        for value, count in zip(table[other], table[its_evidence], strict=True)
                    ],
                    table.index,
                )
        if len(table):
            heading = f"by {method}, of the {len(rated):,} that it rated"
            lists[heading] = table[["question_id", "text", *_QUESTION_COLUMNS]]
    return lists


def _list_blocks(lists: dict[str, pd.DataFrame], extreme: str) -> list[Block]:
    return [b for by, table in lists.items() for b in (f"The {len(table)} {extreme} {by}:", table)]


def _verdict(ratings: Ratings, hardest: dict[str, pd.DataFrame]) -> list[str]:
    sentences = []
    for by, table in hardest.items():
        question, text = table.iloc[0, :2]
        sentences.append(
            f"The hardest question {by}, is {question}" + (f": {text}" if text else ".")
        )
    agreement, count = ratings.agreement()
    if ratings.evidence != "labels" and not math.isnan(agreement):
        how = "hardly" if agreement < 0.3 else "only partly" if agreement < 0.7 else "largely"
        sentences.append(
            f"TrueSkill and IRT {how} agree on which questions are hard: their rank correlation "
            f"(Spearman) is {agreement:.2f} over the {count:,} questions that both rated, where 1 "
            "is full agreement." + (" Do not rely on either alone." if agreement < 0.7 else "")
        )
    return sentences or [ratings.meaning]


def _plain_log_axis(axes: "Axes") -> None:
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.yaxis.set_minor_formatter("")


def _distributions(ratings: Ratings) -> Section:
    plots = []
    for title, evidence, of_users, of_questions in (
        ("TrueSkill score", "games", "trueskill", "trueskill"),
        ("IRT ability and difficulty", "responses", "irt_ability", "irt_difficulty"),
    ):
        figure, axes = new_plot()
        for name, table, column, colour in (
            ("questions", ratings.questions, of_questions, ORANGE),
            ("users", ratings.users, of_users, BLUE),
        ):
            if len(values := table.loc[table[evidence] > 0, column].round(6)):
                axes.hist(values, 50, color=colour, alpha=0.6, label=name, histtype="stepfilled")
        if axes.has_data():
            _plain_log_axis(axes)
            axes.set(xlabel=title, ylabel="count")
            legend_below(figure)
            caption = f"{title}. Ratings that were only estimated from text are left out."
            plots.append(Plot(of_questions, figure, caption))
    return Section("How the ratings are spread", plots)


def _user_sections(ratings: Ratings) -> list[Section]:
    if ratings.users.empty:
        return []
    columns = ["user_id", "trueskill", "irt_ability", "games", "responses", "right"]
    if "name" in ratings.users and ratings.users["name"].str.len().any():
        columns.insert(0, "name")
    strongest = ratings.users.nlargest(_ROWS, "trueskill")[columns]
    intro = f"The {len(strongest)} strongest by TrueSkill, of {len(ratings.users):,}:"
    return [
        Section("The strongest answerers", [intro, strongest]),
        _reputation(ratings),
        _behaviour(ratings.users),
    ]


def _reputation(ratings: Ratings) -> Section:
    heading, check = "Score against reputation", ratings.reputation_check()
    if check.empty:
        return Section(heading, ["The data gives no reputations to check the scores against."])
    users = ratings.users[ratings.users["games"] > 0].dropna(subset="reputation")
    shown = users.sort_values("trueskill").iloc[evenly(np.arange(len(users)), MOST_POINTS)]
    figure, axes = new_plot()
    axes.scatter(shown["trueskill"], shown["reputation"].clip(lower=1), 6, BLUE, alpha=0.4, lw=0)
    axes.set(xlabel="TrueSkill score", ylabel="reputation")
    _plain_log_axis(axes)
    text = (
        "The ratings do not use reputation. It grows with activity, so this is a weak check: "
        "compare the row for a bare count of answers. A correlation of 1 is full agreement. The "
        "slope is the reputation that goes with one more point of the score, by least squares, and "
        "its p-value is the chance of so steep a slope if the two were unrelated."
    )
    caption = "Each point is a user." + points_note(len(shown), len(users), "rated users")
    return Section(heading, [text, Plot("reputation", figure, caption), check])


def _behaviour(users: pd.DataFrame) -> Section:
    heading = "Skill against the difficulty of what each user answers"
    if "behaviour" not in users or (users := users[users["behaviour"] != ""]).empty:
        return Section(heading, [f"No named user answered {FEWEST_CHOICES} rated questions."])
    shown, rows = users.iloc[evenly(np.arange(len(users)), MOST_POINTS)], []
    figure, axes = new_plot(3.2)
    for name, conduct in zip(BEHAVIOURS, _CONDUCT, strict=True):
        kind, points = (table[table["behaviour"] == name] for table in (users, shown))
        axes.scatter(
            points["trueskill"], points["chosen_difficulty"], 8, alpha=0.6, lw=0, label=name
        )
        answers = int(kind["responses"].sum())
        rows.append((name, conduct, len(kind), answers, kind["right"].sum() / max(answers, 1)))
    axes.axvline(users["trueskill"].median(), color="grey", lw=0.6)
    axes.axhline(users["chosen_difficulty"].median(), color="grey", lw=0.6)
    axes.set(xlabel="the user's score", ylabel="mean score of the questions answered")
    legend_below(figure)
    caption = (
        f"Users who answered at least {FEWEST_CHOICES} rated questions, split at both medians. "
        "The axes are not independent: losing to a strong answerer leaves a question's score high."
    )
    plot = Plot("behaviour", figure, caption + points_note(len(shown), len(users), "users"))
    table = pd.DataFrame(rows, columns=["behaviour", "meaning", "users", "answers", "share right"])
    return Section(heading, [plot, table])


def update_section(settings: TrueSkillSettings) -> Section:
    text = (
        f"Everyone starts with a mean skill μ of {settings.mu:.4g} and an uncertainty σ of "
        f"{settings.sigma:.4g}; β, the luck in one game, is {settings.beta:.4g}. The more a result "
        "surprises, the more it changes both players."
    )
    games = [
        _game(settings, 0, "favourite-wins", "The favourite wins again, and little changes."),
        _game(settings, 1, "upset", "The outsider wins, and both ratings move far."),
    ]
    return Section("How a game updates TrueSkill", [text, *games, *_factors()])


def _game(settings: TrueSkillSettings, winner: int, name: str, caption: str) -> Plot:
    """Player 0 has beaten player 1 twice, and `winner` wins their third game."""
    before = play(Games(np.array([0, 0]), np.array([1, 1]), 2), settings)
    after = play(Games(np.array([0, 0, winner]), np.array([1, 1, 1 - winner]), 2), settings)
    skill = settings.mu + settings.sigma * np.linspace(-3.5, 3.5, 200)
    figure, axes = new_plot(2.2)
    for player, (who, colour) in enumerate((("favourite", BLUE), ("outsider", ORANGE))):
        for skills, when, style in ((before, "before", ":"), (after, "after", "-")):
            mu, sigma = skills.mu[player], skills.sigma[player]
            density = np.exp(-0.5 * ((skill - mu) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
            axes.plot(skill, density, style, color=colour, label=f"{who}, {when}")
    axes.set(xlabel="skill", ylabel="belief")
    legend_below(figure)
    return Plot(name, figure, caption)


def _factors() -> list[Plot]:
    leads, plots = np.linspace(-6, 6, 121), []
    captions = {"v": "How far the means move.", "w": "How far the variances shrink."}
    for name, values in zip(captions, np.transpose([*map(update_factors, leads)]), strict=True):
        figure, axes = new_plot(2.2)
        axes.plot(leads, values, color=BLUE)
        axes.set(xlabel="t: the winner's lead before the game", ylabel=name)
        plots.append(Plot(f"update-{name}", figure, captions[name]))
    return plots
