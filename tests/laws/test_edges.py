"""Edges and phase transitions as formulas, and the written derivation."""

import numpy as np
import pytest
import sympy as sp

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Semicircle, Uniform

c, s, v = sp.symbols("c s v", positive=True)
x = sp.Symbol("x")


def test_edge_polynomials():
    assert MarchenkoPastur(c).edge_polynomial(x) == sp.Poly((x - 1 - c) ** 2 - 4 * c, x)
    assert rmt.FussCatalan(2).edge_polynomial(x) == sp.Poly(x * (4 * x - 27), x)
    law = Atoms([1, 3, 7]) @ MarchenkoPastur(c)
    roots = sp.real_roots(law.edge_polynomial(x).subs(c, sp.Rational(1, 10)))
    np.testing.assert_allclose(
        np.array(roots, float), np.ravel(law.subs({c: 0.1}).support()), 1e-15
    )


def test_two_bulks_meet():
    assert (Atoms([-1, 1]) + Semicircle(v)).gap_transitions(v) == [1]
    assert (Atoms([-s, s]) + Semicircle(v)).gap_transitions(v) == [s**2]
    for variance, empty in ((0.5, True), (1.5, False)):
        eigenvalues = (Atoms([-1, 1]) + Semicircle(variance)).eigenvalues(400, rng=0)
        assert (np.abs(eigenvalues).min() > 0.1) == empty


@pytest.mark.slow
def test_each_transition_changes_the_number_of_bulks():
    law = Atoms([1, 3, 7]) @ MarchenkoPastur(c)
    ratios = [float(r) * (1 + side * 1e-6) for r in law.gap_transitions(c) for side in (-1, 1)]
    assert [len(law.subs({c: ratio}).support()) for ratio in ratios] == [3, 2, 2, 1]


def test_an_edge_reaches_a_point():
    assert MarchenkoPastur(c).edge_crossings(c) == [1]
    assert (Semicircle(v) + s).edge_crossings(v, point=x) == [(s - x) ** 2 / 4]
    (critical,) = (MarchenkoPastur(c) + Semicircle(v)).edge_crossings(v, at={c: 0.375})
    assert critical.subs(c, sp.Rational(3, 8)) == sp.Rational(3, 64)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Semicircle(v).gap_transitions(c), r"one of the law's symbols \(v\)"),
        (lambda: Semicircle(v).edge_polynomial(v), "does not use"),
        (lambda: (Uniform() + Semicircle()).edge_polynomial(x), "no polynomial equation"),
        (
            lambda: (Atoms(range(1, 51)) @ MarchenkoPastur(c)).edge_polynomial(x),
            "limit for its edges",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()


def test_a_derivation_has_every_step():
    derivation = (MarchenkoPastur(c) + Semicircle(v)).derivation()
    text, latex = str(derivation), derivation.latex()
    parts = [
        "R_A1(w) = 1/(-c*w + 1)",
        "R_A2(w) = v*w",
        "R-transforms of free",
        "c*m**3*v",
        "-1/z",
        "edge",
    ]
    assert [part for part in parts if part not in text] == []
    assert text.isascii()
    assert latex.count(r"\[") == latex.count(r"\]") > 8
    assert latex.count("{") == latex.count("}")
    assert "$$" in derivation._repr_markdown_()


@pytest.mark.slow
def test_a_derivation_names_the_factor_that_it_drops():
    assert "is dropped" in str(rmt.free_sum(*[MarchenkoPastur(1) ** -1] * 2).derivation())


@pytest.mark.slow
@pytest.mark.parametrize(
    "law",
    [
        Uniform(1, 2) @ MarchenkoPastur(c),
        rmt.Mixture([Semicircle() ** 3, 2 * Atoms(range(20))]),
        rmt.Wachter(c, s),
        rmt.CompoundFreePoisson(c, [1, 2]).companion(s),
        rmt.covariance.information_plus_noise([0, 4], c, 1),
        rmt.from_r_transform(1 + x, x),
        rmt.RankOne(c, 5),
    ],
    ids=str,
)
def test_every_kind_of_law_has_a_derivation(law):
    assert str(law)[:20] in " ".join(str(law.derivation()).split())


def test_a_symbols_name_stays_text():
    law = MarchenkoPastur(sp.Symbol("m")) + Semicircle(sp.Symbol(r"50% \input{x}"))
    assert "mm = 1/(-z + 1/(m*mm + 1))" in str(law.derivation())
    for latex in (law.derivation().latex(), law._repr_latex_()):
        assert r"\text{50\% \textbackslash{}input\{x\}}" in latex
        assert r"\input" not in latex
