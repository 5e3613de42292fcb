"""A site's ratings as a page."""

import numpy as np
import pandas as pd

from ltr.index.reader import Index
from ltr.offline.pooling import Texts
from ltr.ratings.trueskill import TrueSkillSettings, update_factors
from ltr.report.render import plots
from ltr.report.render.page import Block, Plot, Report, Section, Tagged
from ltr.report.render.plots import BLUE, ORANGE
from ltr.studies.site_ratings import FEWEST_CHOICES, Ratings

_ROWS = 10
_EVIDENCE = {"trueskill": "games", "irt_difficulty": "responses"}
_TERMS = {
    "trueskill": "A rating from wins and losses, as in chess. It is the estimate minus three times "
    "its uncertainty, plus 10, so it is low where there is little evidence.",
    "games": "How many wins and losses a TrueSkill rating rests on.",
    "irt_difficulty": "Item response theory (IRT) treats each question as an item of a test. A "
    "difficult question is one that even able respondents fail.",
    "irt_ability": "A user's ability on the same scale. A newcomer with no answers is at 0, and "
    "answering raises it, so it partly measures activity.",
    "responses": "How many attempts an IRT rating rests on.",
    "estimated": "The question has no games or responses for this rating, so it is estimated from "
    "the text of questions that have.",
}


def ratings_report(ratings: Ratings, index: Index | None = None, source: str = "a site") -> Report:
    """With the index, questions are shown with their text."""
    verdict, users = [ratings.meaning], ratings.users
    sections = [Section("What the numbers mean", [_glossary(ratings), ratings.summary])]
    for method, rating in (("TrueSkill", "trueskill"), ("IRT", "irt_difficulty")):
        rated = ratings.questions[ratings.questions[_EVIDENCE[rating]] > 0]
        # From labels, TrueSkill measures appeal and not difficulty.
        if len(rated) and (ratings.evidence, method) != ("labels", "TrueSkill"):
            hardest = _listed(rated.nlargest(_ROWS, rating), index)
            easiest = _listed(rated.nsmallest(_ROWS, rating), index)
            blocks: list[Block] = ["The hardest questions:", hardest, "The easiest:", easiest]
            sections.append(Section(f"Questions by {method}", blocks))
            question, text = map(str, hardest.iloc[0, :2])
            named = f"“{text}” ({question})" if text else question
            of = f"of the {len(rated):,} that it rated"
            verdict.append(f"The hardest question by {method}, {of}, is {named}.")
    both = ratings.questions.query("games > 0 and responses > 0")
    agreement = both[list(_EVIDENCE)].corr("spearman").to_numpy()[0, 1]
    if ratings.evidence != "labels" and pd.notna(agreement):
        verdict.append(
            "TrueSkill and IRT need not agree on which questions are hard: their rank correlation "
            f"(Spearman) is {agreement:.2f} here, where 1 is full agreement."
        )
    if len(users):
        columns = ["name", "user_id", "trueskill", "irt_ability", "games", "responses"]
        strongest = users.nlargest(_ROWS, "trueskill").filter(columns).fillna({"name": ""})
        sections.append(
            Section("The strongest answerers", [strongest.loc[:, strongest.ne("").any()]])
        )
        sections += [*_reputation(ratings), *_behaviour(users)]
    if ratings.evidence != "none":
        sections.append(_distributions(ratings))
    sections.append(_updates(ratings.settings.trueskill))
    data = {"Data": f"{source}: {len(ratings.questions):,} questions, {len(users):,} users"}
    return Report("Question difficulty and user skill", verdict, data, sections)


def _glossary(ratings: Ratings) -> pd.DataFrame:
    terms = dict(_TERMS)
    for column, table in (("irt_difficulty", ratings.questions), ("irt_ability", ratings.users)):
        if len(rated := table[table["responses"] > 0]):
            terms[column] += f" The median here is {rated[column].median():.2f}."
    return pd.DataFrame(terms.items(), columns=["term", "meaning"])


def _listed(questions: pd.DataFrame, index: Index | None) -> pd.DataFrame:
    """These questions with their titles, and a mark on each rating that is only estimated."""
    ids = questions["question_id"]
    table = pd.DataFrame({"question_id": ids, "text": ids.map(Texts(index=index).titles(ids, 80))})
    for rating, evidence in _EVIDENCE.items():
        marked = questions[rating].map(lambda value: Tagged("estimated", f"{value:.4f}"))
        shown = questions[rating].map("{:.4f}".format).astype(object)
        table[rating] = shown.where(questions[evidence] > 0, marked)
        table[evidence] = questions[evidence]
    return table


def _distributions(ratings: Ratings) -> Section:
    figures = []
    for title, evidence, of_users, of_questions in (
        ("TrueSkill score", "games", "trueskill", "trueskill"),
        ("IRT ability and difficulty", "responses", "irt_ability", "irt_difficulty"),
    ):
        figure, axes = plots.new_plot()
        for name, table, column, colour in (
            ("questions", ratings.questions, of_questions, ORANGE),
            ("users", ratings.users, of_users, BLUE),
        ):
            values = table.loc[table[evidence] > 0, column].round(6)
            axes.hist(values, 50, color=colour, alpha=0.6, label=name, histtype="stepfilled")
        axes.set(xlabel=title, ylabel="count")
        plots.legend_below(figure)
        caption = f"{title}. Ratings that were only estimated from text are left out."
        figures.append(Plot(of_questions, figure, caption))
    return Section("How the ratings are spread", figures)


def _reputation(ratings: Ratings) -> list[Section]:
    if (check := ratings.reputation_check()).empty:
        return []
    users = ratings.users[ratings.users["games"] > 0]
    figure, axes = plots.new_plot()
    axes.scatter(users["trueskill"], users["reputation"].clip(lower=1), c=BLUE, **plots.DOTS)
    axes.set(xlabel="TrueSkill score", ylabel="reputation", yscale="log")
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.yaxis.set_minor_formatter("")
    text = (
        "The ratings do not use reputation. It grows with activity, so this is a weak check: "
        "compare the row for a bare count of answers. A correlation of 1 is full agreement. The "
        "slope is the reputation that goes with one more point of the score, by least squares, and "
        "its p-value is the chance of so steep a slope if the two were unrelated."
    )
    plot = Plot("reputation", figure, "Each point is a user.")
    return [Section("Score against reputation", [text, plot, check])]


def _behaviour(users: pd.DataFrame) -> list[Section]:
    if "behaviour" not in users or (users := users[users["behaviour"] != ""]).empty:
        return []
    figure, axes = plots.new_plot(3.2)
    for name, kind in users.groupby("behaviour"):
        label = f"{name} ({len(kind):,})"
        axes.scatter(kind["trueskill"], kind["chosen_difficulty"], label=label, **plots.DOTS)
    axes.set(xlabel="the user's score", ylabel="mean score of the questions answered")
    plots.legend_below(figure)
    caption = (
        f"Users who answered at least {FEWEST_CHOICES} rated questions, split at both medians. "
        "Skilled users are harvesters or challengers, and the others beginners or strivers; the "
        "second of each pair chooses hard questions. "
        "The axes are not independent: losing to a strong answerer leaves a question's score high."
    )
    return [Section("What each user chooses to answer", [Plot("behaviour", figure, caption)])]


def _updates(settings: TrueSkillSettings) -> Section:
    figure, axes = plots.new_plot(2.2)
    leads = np.linspace(-6, 6, 121)
    axes.plot(leads, [*map(update_factors, leads)], label=["v", "w"])
    axes.set(xlabel="t: the winner's lead before the game")
    plots.legend_below(figure)
    caption = (
        "The more a result surprises, the more it changes both players: v is how far their means "
        "move, and w how far their variances shrink."
    )
    text = (
        f"Everyone starts with a mean skill μ of {settings.mu:.4g} and an uncertainty σ of "
        f"{settings.sigma:.4g}; β, the luck in one game, is {settings.beta:.4g}."
    )
    return Section("How a game updates TrueSkill", [text, Plot("update", figure, caption)])
