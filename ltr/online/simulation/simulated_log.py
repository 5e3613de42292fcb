"""A click log for one run, as simulated users would leave it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ltr.clicks.users import User
from ltr.errors import InputError
from ltr.online.methods.method import PAGE_LENGTH
from ltr.online.methods.pool import Rankings
from ltr.online.simulation.traffic import Traffic
from ltr.progress import log

IMPRESSIONS_A_QUERY = 100
MAX_ROWS = 30_000_000


def simulate_clicks(
    run: pd.DataFrame,
    qrels: pd.DataFrame | None,
    user: User | str = "position",
    *,
    impressions: int | None = None,
    depth: int = PAGE_LENGTH,
    shuffle: float = 0.0,
    frequencies: Mapping[str, float] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """A raw log of the run's top `depth`, by default with 100 impressions a query.

    The share `shuffle` of the pages is shown in random order, which lets training measure bias.
    """
    user = User(user) if isinstance(user, str) else user
    rankings = Rankings.of_runs([run], user.queries(qrels))
    traffic = Traffic.over(rankings, user, qrels, frequencies)
    if impressions is None:
        impressions = IMPRESSIONS_A_QUERY * int(np.count_nonzero(traffic.chances))
    depth = min(depth, int(rankings.lengths.max()))
    if not (impressions > 0 and depth > 0 and 0 <= shuffle <= 1):
        raise InputError("give at least one impression and one rank, and a shuffle from 0 to 1")
    if impressions * depth > MAX_ROWS:
        raise InputError(f"that is over {MAX_ROWS:,} rows; lower --impressions or --depth")
    pool, random = rankings.pool(depth), np.random.default_rng(seed)
    behaviour = traffic.behaviour(rankings, pool, depth)
    for note in traffic.notes + traffic.unknown_notes(behaviour, pool, depth):
        log.warning("%s", note)

    shown = pool.tops[traffic.draw(impressions, random), 0]
    pages = np.flatnonzero(random.random(impressions) < shuffle)
    order = np.argsort(random.random((len(pages), depth)) + (shown[pages] < 0), axis=1)
    shown[pages] = np.take_along_axis(shown[pages], order, axis=1)
    clicked = behaviour.browse(shown, random)

    page, place = np.nonzero(shown >= 0)
    rows = rankings.pairs(pool, traffic.queries).take(shown[page, place]).reset_index(drop=True)
    rows.insert(0, "impression_id", pd.Index(np.arange(1, impressions + 1)).astype("str")[page])
    return rows.assign(rank=place + 1, clicked=clicked[page, place])
