"""Against values that were computed independently, and against the models' own equations."""

import json
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import rmtsym as rmt
from rmtsym import covariance as cov

DATA = json.loads((Path(__file__).parents[1] / "data" / "covariance.json").read_text())
PROFILE = [[1, 0.25], [1, 0.25], [4, 2], [4, 2]]
CLASSES = [[[1, 0], [0, 3]], [[2, 1], [1, 1]]]
m, z = sp.symbols("m z")
c, v = sp.symbols("c v", positive=True)

LAWS = {
    "doubly_correlated": lambda: cov.doubly_correlated([0.5, 2], [1, 3], 0.5),
    "information_plus_noise": lambda: cov.information_plus_noise([0, 4], 0.5, 0.5),
    "variance_profile": lambda: cov.variance_profile(PROFILE),
    "per_column_covariance": lambda: cov.per_sample(CLASSES, [1, 3]),
}


def column(rows, key):
    return np.array([complex(*row[key]) for row in rows])


def close(actual, desired):
    assert_allclose(actual, desired, rtol=0, atol=1e-11)


@pytest.mark.parametrize("case", DATA["silverstein_bai"])
def test_sample_covariance(case):
    law = cov.sample_covariance(case["population_atoms"], case["c"])
    close(np.ravel(law.support()), case["support_edges"])
    close(law.stieltjes(column(case["stieltjes"], "z")), column(case["stieltjes"], "m"))
    close(law.pdf([row["x"] for row in case["density"]]), [row["f"] for row in case["density"]])


def test_the_resolvent_has_one_plus_the_companion_times_c():
    case = DATA["silverstein_bai"][0]
    points, companion = (column(case["stieltjes"], key)[:, None] for key in ("z", "m_companion"))
    q = cov.sample_covariance([7, 1, 3], 0.1).resolvent(points[:, 0])
    close(np.einsum("zii->zi", q), -1 / (points * (1 + companion * [7, 1, 3])))


@pytest.mark.parametrize("name", LAWS)
def test_transform_equation_and_trace(name):
    law, rows = LAWS[name](), DATA[name]["values"]
    points, values = column(rows, "z"), column(rows, "m")
    close(law.stieltjes(points), values)
    close(law.stieltjes(points.conj()), values.conj())
    close(np.einsum("zii->z", law.resolvent(points)) / 2, values)
    close(law.resolvent(points.conj()), law.resolvent(points).conj())
    terms = [
        float(coefficient) * values**i * points**j
        for (i, j), coefficient in law.equation(m, z).terms()
    ]
    assert (np.abs(sum(terms)) < 1e-11 * sum(np.abs(terms))).all()


def test_the_resolvents_of_the_other_models():
    rows = DATA["doubly_correlated"]["values"]
    points, e_bar = column(rows, "z"), column(rows, "e_bar")
    q = LAWS["doubly_correlated"]().resolvent(points)
    close(q[:, 1, 1], 1 / (3 * e_bar - points))
    assert (1 / q[1, 0, 0] + points[1]).imag < 0  # ē is below the axis, though often printed above

    rows = DATA["variance_profile"]["values"]
    q = LAWS["variance_profile"]().resolvent(points)
    close(np.einsum("zii->iz", q), [column(rows, "q_top"), column(rows, "q_bottom")])

    rows = DATA["per_column_covariance"]["values"]
    deltas = np.einsum("aij,zji->az", CLASSES, LAWS["per_column_covariance"]().resolvent(points))
    close(deltas / 4, [column(rows, "delta_1"), column(rows, "delta_2")])


def test_the_models_agree_where_they_overlap():
    separable = cov.doubly_correlated([1, 2], [1, 5], 1)
    profile = cov.variance_profile(np.outer([1, 2], [1, 5]))
    assert profile.equation(m, z).monic() == separable.equation(m, z).monic()
    assert [profile.moment(k) for k in range(7)] == [separable.moment(k) for k in range(7)]
    x = np.geomspace(1e-6, 40, 20)
    assert_allclose(profile.stieltjes(x), separable.stieltjes(x), rtol=1e-12)
    assert (
        cov.variance_profile(np.full((8, 2), 3)).support() == rmt.MarchenkoPastur(0.25, 3).support()
    )
    assert cov.information_plus_noise([0], c, v) == rmt.MarchenkoPastur(c, v)
    assert cov.per_sample([[1, 3]], [2 / c]).var() == cov.sample_covariance([1, 3], c).var()
    assert cov.variance_profile([[1], [3]]).var() == cov.doubly_correlated([1, 3], 1, 0.5).var()


@pytest.mark.parametrize(
    "family",
    [
        lambda v: cov.variance_profile([[1, v], [3, 2]]),
        lambda v: cov.per_sample(CLASSES, [v, 3]),
        lambda v: cov.per_sample(
            [sp.Matrix([[v, 1], [1, v]]), sp.Matrix([[3, 2], [2, 3]])], [1, 2]
        ),
        lambda v: cov.information_plus_noise([0, 4], v / 2, 1),
    ],
)
def test_symbolic_results_specialise(family):
    symbolic, numeric = family(v), family(sp.Integer(4))
    assert symbolic.subs({v: 4}) == numeric
    assert symbolic.moment(3).subs(v, 4) == numeric.moment(3)
    point = 1 + 2j
    value = complex(numeric.stieltjes(point))
    terms = [
        complex(k.subs(v, 4)) * value**i * point**j for (i, j), k in symbolic.equation(m, z).terms()
    ]
    assert abs(sum(terms)) < 1e-12 * sum(map(abs, terms))
    assert_allclose(symbolic.subs({v: 4}).resolvent(point), numeric.resolvent(point))


def test_second_moment_of_two_classes():
    """E tr W²/p is tr C̄²/p + Σ share·(tr C)²/(p·samples)."""
    first, second = map(sp.Matrix, CLASSES)
    mean = (first + 3 * second) / 4
    wanted = (mean**2).trace() / 2 + (first.trace() ** 2 + 3 * second.trace() ** 2) / (4 * 2 * 4)
    assert cov.per_sample(CLASSES, [1, 3]).moment(2) == wanted
