"""A comparison in plain words."""

from ltr.offline.compare import JUDGED_SHARE, Comparison, abridged
from ltr.offline.significance import TIE


def verdict(comparison: Comparison, metric: str) -> str:
    """Which run is best by `metric`, and which others Tukey's test cannot tell from it."""
    best = comparison.intervals[comparison.intervals["metric"] == metric].iloc[0]
    pairs = comparison.pairs
    rivals = pairs[(pairs["metric"] == metric) & (pairs["run"] == best["run"])]
    if rivals.empty:
        score = f"{metric}: {best['run']} scores {best['mean']:.4f}."
        likely = f" On other such queries, expect {best['low']:.4f} to {best['high']:.4f}."
        return score + (likely if comparison.query_count > 1 else "")
    second = rivals.iloc[0]
    close = rivals.loc[rivals["p_tukey"] > comparison.significance.alpha, "against"].tolist()
    p_value = _p_value(second["p_tukey"], comparison.significance.trials)
    lead = f"it leads {second['against']} by {second['difference']:.4f} ({p_value})"
    if not close:
        others = ", and every other run is further behind" if len(rivals) > 1 else ""
        return f"{metric}: {best['run']} is significantly the best: {lead}{others}."
    standing = f"has the highest mean; {lead}"
    if second["difference"] < TIE:
        standing = f"ties with {second['against']} for the highest mean"
    finding = f"{metric}: no clear winner. {best['run']} {standing}."
    if len(rivals) == 1:
        return finding
    beaten = len(rivals) - len(close)
    unclear = f", but not of {abridged(close)}" if beaten else ""
    return (
        f"{finding} It is significantly ahead of {beaten or 'none'} of the {len(rivals)} "
        f"other runs{unclear}."
    )


def interval_meaning(comparison: Comparison) -> str:
    return (
        "For the judged queries the means are exact. Low and high bound a "
        f"{100 * (1 - comparison.significance.alpha):g}% interval for queries at large, if these "
        "are a random sample of them."
    )


def pair_meaning(comparison: Comparison) -> str:
    runs = len(comparison.means)
    pairs = runs * (runs - 1) // 2
    return (
        "effect: the mean difference over its standard deviation. p_t: paired t-test. p_holm: the "
        f"same, corrected for {pairs:,} {'pair' if pairs == 1 else 'pairs'} of runs. p_tukey: "
        f"randomised Tukey HSD over all runs ({comparison.significance.trials:,} trials), on "
        f"which the verdict rests at the {100 * comparison.significance.alpha:g}% level."
    )


def judged_meaning() -> str:
    return f"{JUDGED_SHARE} is the share of the top ten that is judged; the rest earns nothing."


def _p_value(p: float, trials: int) -> str:
    # If no shuffle matched the lead, the true p may be smaller than these trials can show.
    return f"Tukey p {'≤' if p * (trials + 1) < 1.5 else '='} {p:#.2g}"
