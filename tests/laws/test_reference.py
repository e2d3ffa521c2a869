"""Hard laws against values that were computed without rmtsym."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Semicircle

DATA = json.loads((Path(__file__).parents[1] / "data" / "laws.json").read_text())
REFERENCE = {case["id"]: case for case in DATA["laws"]}
m, z = sp.symbols("m z")

LAWS = {
    "pop137_c0.1": Atoms([1, 3, 7]) @ MarchenkoPastur(0.1),
    "pop137_c2": Atoms([1, 3, 7]) @ MarchenkoPastur(2),
    "sc_plus_mp_half": Semicircle() + MarchenkoPastur(0.5),
    "bernoulli_plus_sc_cusp": Atoms([-1, 1]) + Semicircle(),
    "bernoulli_plus_sc_0.99": Atoms([-1, 1]) + Semicircle(0.99),
    "three_plus_three": Atoms([-1, 0, 2], [0.1, 0.7, 0.2]) + Atoms([0, 1, 3], [0.2, 0.6, 0.2]),
    "fuss_catalan_2": rmt.free_product(*[MarchenkoPastur(1)] * 2),
    "fuss_catalan_3": rmt.free_product(*[MarchenkoPastur(1)] * 3),
    "mp_c1e-6": MarchenkoPastur(1e-6),
    "mp_c1-1e-9": MarchenkoPastur(1 - Fraction(1, 10**9)),
    "pop_1_and_1e6": Atoms([1, 1e6]) @ MarchenkoPastur(0.5),
    "sc_times_mp_half": Semicircle() @ MarchenkoPastur(0.5),
    "mp_times_mp": MarchenkoPastur(0.5) @ MarchenkoPastur(0.2),
}
each_law = pytest.mark.parametrize("name", REFERENCE)


def columns(rows):
    return np.array([[row["x"], row["value"]] for row in rows], dtype=float).T


def assert_matches(law, case):
    assert_allclose(np.array(law.support(), float), np.array(case["support"], float), rtol=4e-16)
    atoms = {sp.Rational(atom["x"]): sp.Rational(atom["mass"]) for atom in case["atoms"]}
    assert law.atoms() == atoms
    x, pdf = columns(case["pdf"])
    assert_allclose(law.pdf(x), pdf, rtol=1e-12)
    x, cdf = columns(case["cdf"])
    assert_allclose(law.cdf(x), cdf, rtol=0, atol=1e-13)
    assert_allclose(law.sf(x), 1 - cdf, rtol=0, atol=1e-13)
    assert_allclose(law.ppf(cdf), x, rtol=1e-12)
    x, transform = columns(case["m_real"])
    assert_allclose(law.stieltjes(x), transform, rtol=1e-12)
    points, transform = (
        np.array([complex(*map(float, row[key])) for row in case["m_complex"]])
        for key in ("z", "value")
    )
    assert_allclose(law.stieltjes(points), transform, rtol=1e-12)
    assert_allclose(law.stieltjes(points.conj()), transform.conj(), rtol=1e-12)


@each_law
def test_a_composed_law_matches(name):
    assert_matches(LAWS[name], REFERENCE[name])


@pytest.mark.slow
@each_law
def test_the_same_law_from_its_polynomial_alone(name):
    polynomial = sp.sympify(REFERENCE[name]["polynomial_in_m_z"])
    assert_matches(rmt.from_equation(polynomial, m, z), REFERENCE[name])


@each_law
def test_the_derived_equation(name):
    expected = sp.Poly(sp.sympify(REFERENCE[name]["polynomial_in_m_z"]), m, z)
    assert LAWS[name].equation(m, z).monic() == expected.monic()


@each_law
def test_simulation_accepts_the_law_and_rejects_its_twin(name):
    law = LAWS[name]
    report = rmt.testing.assert_verified(law, n=420, rng=0)
    assert not rmt.verify(1.05 * law, against=report.eigenvalues).passed


def test_a_law_that_is_off_in_the_eleventh_digit_does_not_match():
    twin = (1 + sp.Rational(1, 10**11)) * LAWS["mp_times_mp"]
    with pytest.raises(AssertionError):
        assert_matches(twin, REFERENCE["mp_times_mp"])
