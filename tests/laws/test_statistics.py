"""The methods that follow scipy.stats, against scipy's own distributions."""

import copy

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Semicircle

c = sp.Symbol("c")
TWINS = [
    (Semicircle(), stats.semicircular(scale=2)),
    (rmt.Arcsine(1, 4), stats.arcsine(1, 3)),
    (rmt.Uniform(-1, 2), stats.uniform(-1, 3)),
    (MarchenkoPastur(1), stats.beta(0.5, 1.5, scale=4)),
]


@pytest.mark.parametrize(
    ("law", "twin"), TWINS, ids=lambda x: str(x) if isinstance(x, rmt.Law) else "scipy"
)
def test_against_scipy(law, twin):
    p = np.array([[0, 0.01, 0.3], [0.5, 0.99, 1]])
    x = twin.ppf([0.1, 0.6])
    pairs = [
        (law.std(), twin.std()),
        (law.median(), twin.median()),
        (law.isf(p), twin.isf(p)),
        (law.interval([0.5, 0.95]), twin.interval([0.5, 0.95])),
        (law.logpdf([*x, 9]), twin.logpdf([*x, 9])),
        (law.stats("mvsk"), twin.stats("mvsk")),
        (law.stats(), twin.stats()),
        (law.stats("k"), twin.stats("k")),
        (law.edges(), [twin.support()]),
    ]
    for ours, theirs in pairs:
        assert np.asarray(ours).dtype == float
        np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-13, strict=False)
        assert np.shape(ours) == np.shape(theirs)


def test_against_a_matrix():
    law = Atoms([1, 4]) @ MarchenkoPastur(0.3)
    sample = law.eigenvalues(600, rng=0)
    measured = sample.mean(), sample.var(), stats.skew(sample), stats.kurtosis(sample)
    np.testing.assert_allclose(law.stats("mvsk"), measured, atol=0.08)
    twin = Atoms([1, 4]) @ MarchenkoPastur(0.4)
    assert not np.allclose(twin.stats("mvsk"), measured, atol=0.08)


def test_isf_in_a_tail_and_at_atoms():
    tail = MarchenkoPastur(1) ** -1
    assert tail.sf(tail.isf(1e-30)) == pytest.approx(1e-30, rel=1e-12, abs=0)
    assert Atoms([1, 2, 5, 5]).isf([0, 0.3, 0.5, 0.75, 1]).tolist() == [5, 5, 2, 1, 1]
    assert tail.edges().tolist() == [[0.25, np.inf]]
    assert Atoms([1, 2]).edges().shape == (0, 2)


def test_symbols_give_formulas():
    assert MarchenkoPastur(c).std() == sp.sqrt(c)
    assert MarchenkoPastur(c).stats("sk") == (sp.sqrt(c), c - 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Atoms([3]).stats("s"), "variance 0"),
        (lambda: (MarchenkoPastur(1) ** -1).stats("k"), "variance oo"),
        (lambda: Semicircle().stats("x"), "mvsk"),
        (lambda: Semicircle().interval(95), "confidence must be between 0 and 1, got 95"),
        (lambda: Semicircle().isf(-1), "p must be between 0 and 1"),
        (lambda: MarchenkoPastur(c).edges(), "edges needs numbers"),
        (lambda: sp.sqrt(Semicircle()), r"law\*\*"),
        (lambda: sp.log(Semicircle()), "cannot stand for a number"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()


def test_a_law_is_still_an_operand_for_sympy():
    assert (c * Semicircle()).var() == c**2
    assert c != Semicircle()


def test_transposes():
    A, B, W = Semicircle(), Semicircle(), MarchenkoPastur(2)
    assert (A - A.T).var() == 0
    assert (A @ B + (A @ B).T).moment(4) == (A @ B + B @ A).moment(4) == 10
    assert (W @ A + 1 + (W @ A + 1).T).var() == (W @ A + A @ W).var()


def test_powers_of_a_commutator():
    A, B = Semicircle(), Semicircle()
    commutator = A @ B - B @ A
    assert (commutator**2).mean() == -2
    assert ((2 * commutator) ** 4).mean() == 16 * 10
    matrices = A.matrix(400, rng=0), B.matrix(400, rng=1)
    sample = matrices[0] @ matrices[1] - matrices[1] @ matrices[0]
    assert np.trace(sample @ sample) / 400 == pytest.approx(-2, rel=0.03)
    with pytest.raises(ValueError, match="not symmetric"):
        (commutator**3).mean()


def test_a_deep_copy_is_the_same_matrix_and_copy_is_not():
    A = Semicircle()
    assert A.copy() == A
    assert ((A + copy.deepcopy(A)).var(), (A + A.copy()).var()) == (4, 2)
