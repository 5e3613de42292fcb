import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp

from ltr.errors import InputError
from ltr.ratings.irt import IrtSettings, fit_responses
from ltr.ratings.items import Responses


def fit(matrix, *settings):
    return fit_responses(Responses.from_matrix(np.array(matrix, float)), IrtSettings(*settings))


def simulate(respondents, a, b, c=0.0, missing=0.0):
    random = np.random.default_rng(0)
    ability = random.normal(size=(respondents, 1))
    matrix = random.random((respondents, len(b))) < c + (1 - c) * expit(a * (ability - b))
    return np.where(random.random(matrix.shape) < missing, np.nan, matrix), ability[:, 0]


def marginal_likelihood(matrix, a, b):
    nodes, weights = np.polynomial.hermite_e.hermegauss(61)
    chance = expit(a[:, None] * (nodes - b[:, None]))
    joint = (matrix == 1) @ np.log(chance) + (matrix == 0) @ np.log1p(-chance)
    return logsumexp(joint, b=weights / weights.sum(), axis=1).sum()


@pytest.mark.parametrize(
    ("model", "likelihood", "a", "b"),
    [  # As printed by R's ltm.
        ("1pl", -2466.938, [0.7551] * 5, [-3.615, -1.322, -0.318, -1.730, -2.780]),
        (
            "2pl",
            -2466.653,
            [0.825, 0.723, 0.890, 0.689, 0.657],
            [-3.36, -1.37, -0.28, -1.866, -3.124],
        ),
    ],
)
def test_lsat6_equals_the_published_fits(public_data, model, likelihood, a, b):
    found = fit(pd.read_csv(public_data("irt") / "lsat6.csv"), model, "marginal", "none")
    assert found.log_likelihood == pytest.approx(likelihood, abs=0.01)
    assert found.items["a"].tolist() == pytest.approx(a, abs=0.02)
    assert found.items["b"].tolist() == pytest.approx(b, abs=0.02)


def test_lsat6_3pl_reaches_the_published_likelihood(public_data):
    # The published −2466.66 is short of the maximum, which cannot be below the nested 2PL's.
    found = fit(pd.read_csv(public_data("irt") / "lsat6.csv"), "3pl", "marginal", "none")
    assert -2466.654 < found.log_likelihood < -2466.64


def test_known_3pl_parameters_are_recovered():
    a, b = np.resize([1.2, 1.6, 2.0], 20), np.linspace(-0.8, 1.6, 20)
    c = np.resize([0.05, 0.3], 20)
    items = fit(simulate(8_000, a, b, c)[0], "3pl").items
    for name, truth, tolerance in (("a", a, 0.15), ("b", b, 0.12), ("c", c, 0.05)):
        assert (items[name] - truth).abs().mean() < tolerance
        assert ((items[name] - truth).abs() < 4 * items[f"{name}_se"]).all()


@pytest.mark.parametrize("method", ["marginal", "birnbaum"])
def test_sparse_responses_and_negative_slopes(method):
    a, b = np.resize([1.0, 1.5, 0.8, 1.2, -1.0], 120), np.linspace(-1.5, 1.5, 120)
    matrix, ability = simulate(600, a, b, missing=0.4)
    found = fit(matrix, "2pl", method)
    assert (np.sign(found.items["a"]) == np.sign(a)).all()
    assert (found.items["a"] - a).abs().mean() < 0.2
    assert (found.items["b"] - b).abs().mean() < 0.2
    surprise = (found.respondents["ability"] - ability) / found.respondents["ability_se"]
    assert surprise.std() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("model", ["1pl", "2pl"])
def test_standard_errors_equal_a_numerical_hessian(model):
    matrix, _ = simulate(
        500, np.array([1.0, 1.3, 0.8, 1.1]), np.array([-1, 0, 0.5, 1]), missing=0.1
    )
    found = fit(matrix, model, "marginal", "none")
    slopes = 1 if model == "1pl" else 4
    best = np.append(found.items["a"][:slopes], found.items["b"])

    def height(point):
        return marginal_likelihood(matrix, np.resize(point[:slopes], 4), point[slopes:])

    steps = 1e-3 * np.eye(len(best))
    bends = [
        [
            height(best + s + t)
            - height(best + s - t)
            - height(best - s + t)
            + height(best - s - t)
            for s in steps
        ]
        for t in steps
    ]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(bends) / -4e-6)))
    assert found.log_likelihood == pytest.approx(height(best), abs=1e-3)
    assert np.append(found.items["a_se"][:slopes], found.items["b_se"]) == pytest.approx(
        errors, rel=0.02
    )


def test_the_fit_is_as_likely_as_girths(public_data):
    from girth import twopl_mml

    matrix = pd.read_csv(public_data("irt") / "sat12_scored.csv").to_numpy()[:, :8]
    theirs, ours = twopl_mml(matrix.T), fit(matrix, "2pl", "marginal", "none")
    assert ours.items["a"].tolist() == pytest.approx(theirs["Discrimination"], abs=0.05)
    likelihood = marginal_likelihood(matrix, theirs["Discrimination"], theirs["Difficulty"])
    assert likelihood - 0.01 < ours.log_likelihood < likelihood + 0.5


def test_many_items_and_few_respondents():
    b = np.random.default_rng(1).normal(-1, 1, 700)
    matrix, ability = simulate(30, 1.5, b)
    found = fit(matrix, "1pl").respondents
    assert np.corrcoef(found["ability"], ability)[0, 1] > 0.99
    assert found["ability"].round(4).nunique() > 25  # Not snapped to the quadrature's nodes.
    assert abs(found["ability"].mean()) < 0.2


def test_thin_items_are_shrunk_and_uncertain():
    matrix, _ = simulate(200, 1.0, np.zeros(6))
    thin = np.full((200, 3), [1, 0, np.nan])
    thin[0, 2] = 1
    items = fit(np.hstack([matrix, thin])).items
    intercepts = -items["a"] * items["b"]
    assert 3 < intercepts[6] < 10
    assert -10 < intercepts[7] < -3
    assert 0 < intercepts[8] < 3
    assert items["a_se"][6:].min() > 2 * items["a_se"][:6].max()


def test_absence_is_not_failure():
    matrix, _ = simulate(200, 1.0, np.zeros(6))
    alone, padded = fit(matrix), fit(np.vstack([matrix, np.full((50, 6), np.nan)]))
    assert padded.log_likelihood == pytest.approx(alone.log_likelihood, abs=0.01)
    assert padded.items["b"].tolist() == pytest.approx(alone.items["b"].tolist(), abs=0.01)
    absent = padded.respondents.iloc[-1]
    assert (absent["ability"], absent["ability_se"]) == pytest.approx((0, 1), abs=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("prior", ["weak", "none"])
@pytest.mark.parametrize("method", ["marginal", "birnbaum"])
@pytest.mark.parametrize("model", ["1pl", "2pl", "3pl"])
def test_degenerate_tables_stay_finite(model, method, prior):
    for matrix in ([[1]], [[1, 0, 1], [1, 0, 0], [1, 0, np.nan]]):
        found = fit(matrix, model, method, prior)
        assert np.isfinite(found.items.to_numpy(float)).all()
        assert np.isfinite(found.respondents.to_numpy(float)).all()


def test_mistakes_are_refused():
    with pytest.raises(InputError, match="no responses"):
        fit([[np.nan]])
    with pytest.raises(InputError, match="'1pl', '2pl', '3pl'"):
        IrtSettings("4pl")
