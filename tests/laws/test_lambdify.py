import pickle

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import rmtsym as rmt
from rmtsym import MarchenkoPastur, Semicircle

c, s, x = sp.symbols("c s x")


@pytest.mark.parametrize("quantity", ["pdf", "cdf", "sf", "stieltjes"])
@pytest.mark.parametrize(
    "law", [MarchenkoPastur(c, s), MarchenkoPastur(c) + Semicircle(s)], ids=str
)
def test_it_broadcasts_over_the_point_and_the_parameters(law, quantity):
    points, ratios, others = np.array([-1, 0.3, 1, 2, 9]), [0.25, 1, 2], [0.5]
    found = law.lambdify(quantity, (c, x, s))(np.c_[ratios], points, others)
    expected = [getattr(law.subs({c: r, s: 0.5}), quantity)(points) for r in ratios]
    assert_allclose(found, expected, rtol=1e-12)


def test_the_transform_is_right_everywhere():
    transform = Semicircle(s).lambdify("stieltjes", (x, s))
    points = np.array([-3, complex(-3, -0.0), 1, 1 - 1j, -1 - 1j, 1e9, 2])
    assert_allclose(transform(points, 1), Semicircle().stieltjes(points), rtol=1e-14)
    assert_allclose(transform(-3, 1), (3 - 5**0.5) / 2, rtol=1e-15)


def test_it_pickles():
    density = MarchenkoPastur(c).lambdify("pdf", (x, c))
    assert density(1, 0.5) == pickle.loads(pickle.dumps(density))(1, 0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda law: law.lambdify("pdf", (x, c))(1, [1, -1]), "ratio must be positive"),
        (lambda law: law.lambdify("pdf", (x, c))([1, 2], [1, 2, 3]), "must broadcast"),
        (lambda law: law.lambdify("pdf", (x, c))(1), "takes the arguments"),
        (lambda law: law.lambdify("pdf", (x,)), r"symbols \(c\)"),
        (lambda law: law.lambdify("density", (x, c)), "quantity must be one of"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call(MarchenkoPastur(c))
