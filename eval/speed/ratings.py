"""TrueSkill beside the trueskill package, and the 2PL beside girth, on generated data.

With --article-size: both ratings of 4M questions and 11M answers, from loaded tables.
"""

import argparse
import resource
import sys
import time

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr.ratings.community import RatingSettings, rate_by_irt, rate_by_trueskill, threads_of
from ltr.ratings.irt import IrtSettings, fit_responses
from ltr.ratings.items import Responses
from ltr.ratings.trueskill import Games, TrueSkillSettings, play
from ltr.report.render.text import print_table

PEER_GAMES = 20_000


def timed(function, *arguments):
    """The result and the processor's seconds, so that threads give neither side an edge."""
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def generated_site(questions: int, answers: int, users: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every thread has an accepted answer, which skill helps to win; activity is skewed."""
    random = np.random.default_rng(0)
    extra = random.integers(questions, size=answers - questions)
    question = np.sort(np.append(np.arange(questions), extra)).astype(np.int32)
    author = (users * random.random(answers) ** 3).astype(np.int32)
    merit = random.normal(size=users)[author] + random.normal(size=answers)
    best = np.maximum.reduceat(merit, np.searchsorted(question, np.arange(questions)))
    asked = np.datetime64("2008-07-01", "ns") + np.arange(questions) * np.timedelta64(40, "s")

    def ids(numbers):
        return pd.array(pa.array(numbers).cast(pa.large_string()), dtype="str")

    asking = {"asker_id": ids(random.integers(users, size=questions)), "created_at": asked}
    answering = {
        "user_id": ids(author),
        "created_at": asked[question],
        "accepted": merit == best[question],
        "score": np.exp(merit).round(),
    }
    return (
        pd.DataFrame({"question_id": ids(np.arange(questions)), **asking}, copy=False),
        pd.DataFrame({"question_id": ids(question), **answering}, copy=False),
    )


def trueskill_row() -> tuple:
    import trueskill

    games = threads_of(*generated_site(400_000, 1_100_000, 70_000)).games()
    first = Games(games.winners[:PEER_GAMES], games.losers[:PEER_GAMES], games.players)
    settings = TrueSkillSettings()
    ours = play(first, settings)
    peer = trueskill.TrueSkill(settings.mu, settings.sigma, settings.beta, 0, 0)

    def play_peer():
        ratings, new = {}, peer.create_rating()
        for winner, loser in zip(first.winners.tolist(), first.losers.tolist(), strict=True):
            pair = ratings.get(winner, new), ratings.get(loser, new)
            ratings[winner], ratings[loser] = trueskill.rate_1vs1(*pair, env=peer)
        return ratings

    ratings, peer_seconds = timed(play_peer)
    gap = max(abs(rating.mu - ours["mu"][player]) for player, rating in ratings.items())
    if gap > 1e-4:  # The package approximates the normal tail to about 1e-7 in each game.
        sys.exit(f"the ratings differ by {gap}")
    speeds = len(games.winners) / timed(play, games, settings)[1], PEER_GAMES / peer_seconds
    return "TrueSkill, games/s", *speeds, speeds[0] / speeds[1], f"largest gap in μ {gap:.0e}"


def log_likelihood(matrix, slopes, difficulties) -> float:
    """One yardstick for both fits: the marginal likelihood on a fine grid."""
    from scipy.special import log_expit, log_softmax, logsumexp

    nodes = np.linspace(-8, 8, 801)
    logits = slopes[:, None] * (nodes - difficulties[:, None])
    joint = matrix @ log_expit(logits) + (1 - matrix) @ log_expit(-logits)
    return logsumexp(joint + log_softmax(-(nodes**2) / 2), axis=1).sum()


def irt_row(items: int = 270, respondents: int = 1_000) -> tuple:
    from girth import twopl_mml

    random = np.random.default_rng(0)
    slopes, difficulties = random.lognormal(0, 0.4, items), random.normal(size=items)
    logits = slopes * (random.normal(size=(respondents, 1)) - difficulties)
    matrix = (random.logistic(size=logits.shape) < logits).astype(int)

    def fit(rows):
        return fit_responses(Responses.from_matrix(rows), IrtSettings(prior="none")).items

    fit(matrix[:50, :5])
    ours, seconds = timed(fit, matrix)
    theirs, peer_seconds = timed(twopl_mml, matrix.T)
    own = log_likelihood(matrix, ours["a"].to_numpy(), ours["b"].to_numpy())
    peer = log_likelihood(matrix, theirs["Discrimination"], theirs["Difficulty"])
    if own < peer - 0.01:
        sys.exit(f"our log-likelihood {own} is below girth's {peer}")
    agreement = f"log-likelihood {own:.1f}, girth {peer:.1f}"
    return (
        f"2PL, {items} × {respondents}, s",
        seconds,
        peer_seconds,
        peer_seconds / seconds,
        agreement,
    )


def article_size() -> pd.DataFrame:
    tables, rows = generated_site(4_000_000, 11_000_000, 700_000), []
    threads, gathering = timed(threads_of, *tables)
    for name, rate in (("TrueSkill", rate_by_trueskill), ("IRT", rate_by_irt)):
        seconds = gathering + timed(rate, threads, RatingSettings())[1]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        rows.append((name, seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9))
    return pd.DataFrame(
        rows, columns=["work", "seconds from the tables", "peak GB, tables included"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--article-size", action="store_true")
    if parser.parse_args().article_size:
        print_table(article_size())
    else:
        columns = ["work", "ltr", "peer", "ratio", "agreement"]
        print_table(pd.DataFrame([trueskill_row(), irt_row()], columns=columns))


if __name__ == "__main__":
    main()
