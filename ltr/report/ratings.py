"""The figures of a site's ratings."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ltr.index.reader import Index
from ltr.ratings.trueskill import Games, TrueSkillSettings, play, update_factors
from ltr.report.irt import MOST_POINTS, evenly
from ltr.report.page import Block, Section, new_figure, write_page
from ltr.studies.site_ratings import BEHAVIOURS, FEWEST_CHOICES, Ratings

_ROWS = 10
_CONDUCT = (
    "less skilled, on easier questions",
    "less skilled, on harder questions",
    "more skilled, on easier questions",
    "more skilled, on harder questions",
)


def _updates(settings: TrueSkillSettings) -> Section:
    figure = new_figure(9, 5.4)
    factors, examples = figure.subplots(2, 2)
    leads = np.linspace(-6, 6, 121)
    names = "v: how far the means move", "w: how far the variances shrink"
    for axes, values, name in zip(
        factors, np.transpose([*map(update_factors, leads)]), names, strict=True
    ):
        axes.plot(leads, values)
        axes.set(title=name, xlabel="t: the winner's lead before the game")

    # Player 0 beats player 1 twice; then either wins a third game.
    before = play(Games(np.array([0, 0]), np.array([1, 1]), 2), settings)
    skill = settings.mu + settings.sigma * np.linspace(-3.5, 3.5, 200)
    for winner, title in enumerate(("The favourite wins", "An upset")):
        after = play(Games(np.array([0, 0, winner]), np.array([1, 1, 1 - winner]), 2), settings)
        for player, name in enumerate(("favourite", "outsider")):
            for skills, when, style in ((before, "before", ":"), (after, "after", "-")):
                mu, sigma = skills.mu[player], skills.sigma[player]
                density = np.exp(-0.5 * ((skill - mu) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
                examples[winner].plot(skill, density, f"C{player}{style}", label=f"{name}, {when}")
        examples[winner].set(title=title, xlabel="skill", ylabel="belief")
    examples[0].legend(frameon=False, fontsize=7)
    text = (
        f"Everyone starts at μ {settings.mu:.4g} and σ {settings.sigma:.4g}, with β "
        f"{settings.beta:.4g}. The more a result surprises, the more it changes both players. "
        "The score is μ − 3σ + 10."
    )
    return Section("How a game updates TrueSkill", [text, figure])


def _plain_log_axis(axes: Axes) -> None:
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.yaxis.set_minor_formatter("")


def _distributions(ratings: Ratings) -> Section:
    figure = new_figure(9, 3.4)
    panels = (
        ("TrueSkill score", "games", "trueskill", "trueskill"),
        ("IRT ability and difficulty", "responses", "irt_ability", "irt_difficulty"),
    )
    for axes, (title, evidence, of_users, of_questions) in zip(
        figure.subplots(1, 2), panels, strict=True
    ):
        for name, table, column, colour in (
            ("questions", ratings.questions, of_questions, "tab:orange"),
            ("users", ratings.users, of_users, "tab:green"),
        ):
            values = table.loc[table[evidence] > 0, column].round(6)
            if len(values):
                axes.hist(values, 50, color=colour, alpha=0.6, label=name)
                axes.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
                _plain_log_axis(axes)
        axes.set(xlabel=title, ylabel="count")
    return Section("Scores", ["Ratings that were estimated from text are left out.", figure])


def _reputation(ratings: Ratings) -> Section:
    heading, check = "Score against reputation", ratings.reputation_check()
    if check.empty:
        return Section(heading, ["The data gives no reputations to check the scores against."])
    users = ratings.users[ratings.users["games"] > 0].sort_values("trueskill")
    users = users.iloc[evenly(np.arange(len(users)), MOST_POINTS)]
    figure = new_figure()
    axes = figure.subplots()
    axes.scatter(users["trueskill"], users["reputation"].clip(lower=1), s=8, alpha=0.4, lw=0)
    axes.set(xlabel="TrueSkill score", ylabel="reputation")
    _plain_log_axis(axes)
    text = (
        "Reputation is no input to the ratings. It grows with activity, so this is a weak check: "
        "compare the row for a bare count of answers."
    )
    return Section(heading, [text, figure, check])


def _behaviour(users: pd.DataFrame) -> Section:
    heading = "Skill against the difficulty of what each user answers"
    if "behaviour" not in users or (users := users[users["behaviour"] != ""]).empty:
        return Section(heading, [f"No named user answered {FEWEST_CHOICES} rated questions."])
    figure = new_figure(7.2, 4.4)
    axes, rows = figure.subplots(), []
    for name, conduct in zip(BEHAVIOURS, _CONDUCT, strict=True):
        kind = users[users["behaviour"] == name]
        shown = kind.iloc[evenly(np.arange(len(kind)), MOST_POINTS // 4)]
        axes.scatter(
            shown["trueskill"], shown["chosen_difficulty"], s=12, alpha=0.6, lw=0, label=name
        )
        answers = int(kind["responses"].sum())
        rows.append((name, conduct, len(kind), answers, kind["right"].sum() / max(answers, 1)))
    axes.axvline(users["trueskill"].median(), color="grey", lw=0.6)
    axes.axhline(users["chosen_difficulty"].median(), color="grey", lw=0.6)
    axes.set(xlabel="the user's score", ylabel="mean score of the questions answered")
    figure.legend(loc="outside right upper", frameon=False)
    text = (
        f"Users who answered at least {FEWEST_CHOICES} rated questions, split at both medians. "
        "The axes are not independent: losing to a strong answerer leaves a question's score high."
    )
    table = pd.DataFrame(rows, columns=["behaviour", "meaning", "users", "answers", "share right"])
    return Section(heading, [text, figure, table])


def _extremes(ratings: Ratings, index: Index | None) -> Section:
    questions = ratings.questions[ratings.questions["games"] > 0]
    columns = ["question_id", "trueskill", "irt_difficulty", "games", "responses"]
    blocks: list[Block] = []
    for name, pick in (("highest", questions.nlargest), ("lowest", questions.nsmallest)):
        table = pick(_ROWS, "trueskill")[columns]
        if index is not None:
            rows = index.rows(index.docs_of(table["question_id"]))
            table["text"] = [(row["title"] or row["body"])[:80] for row in rows]
        blocks += [f"The questions with the {name} scores:", table]
    if len(ratings.users):
        columns = ["user_id", "trueskill", "irt_ability", "games", "responses", "right"]
        blocks += ["The strongest answerers:", ratings.users.nlargest(_ROWS, "trueskill")[columns]]
    return Section("The ends of the scale", blocks)


def write_ratings_report(ratings: Ratings, path: Path | str, index: Index | None = None) -> None:
    """With the index, questions are shown with their text."""
    sections = [Section("What the numbers mean here", [ratings.meaning, ratings.summary])]
    if ratings.evidence != "none":
        sections += [_distributions(ratings), _reputation(ratings), _behaviour(ratings.users)]
        sections.append(_extremes(ratings, index))
    sections.append(_updates(ratings.settings.trueskill))
    write_page(Path(path), "Question difficulty and user skill", sections)
