"""What a law is as a Python object, and what it says to bad input."""

import pickle

import flint
import mpmath
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from numpy.testing import assert_array_equal

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, RankOne, Semicircle

c, s = sp.symbols("c s", positive=True)
m, z, w = sp.symbols("m z w")
A = Semicircle()


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: MarchenkoPastur(-1), ValueError, "ratio must be positive, got -1"),
        (lambda: MarchenkoPastur(np.nan), ValueError, "ratio must be finite, got nan"),
        (lambda: MarchenkoPastur("1/2"), TypeError, "ratio must be a number.*'1/2'"),
        (lambda: MarchenkoPastur(1, 0), ValueError, "scale must be positive"),
        (lambda: Semicircle(-s), ValueError, "variance must not be negative"),
        (lambda: Semicircle(1j), ValueError, "variance must be real"),
        (lambda: RankOne(1, 2.5), ValueError, "n must be a whole number"),
        (lambda: Atoms([0, 1], [1, 1]), ValueError, "weights must sum to 1"),
        (lambda: Atoms([0, 1], [1.5, -0.5]), ValueError, r"weights\[1\] must not be negative"),
        (lambda: Atoms([0, 1], [1]), ValueError, "one entry for each"),
        (lambda: Atoms([]), ValueError, "not empty"),
        (lambda: Atoms(np.eye(2)), ValueError, "pass its eigenvalues"),
        (lambda: Atoms(np.array([1, 1j])), ValueError, "must be real"),
        (lambda: Atoms([1, np.nan]), ValueError, r"values\[1\] must be finite"),
        (lambda: (Semicircle() @ Semicircle()).pdf(0), ValueError, "no negative eigenvalues"),
        (lambda: A * Semicircle(), TypeError, "A @ B"),
        (lambda: A @ 2, TypeError, r"Use \* for a number"),
        (lambda: A / 0, ValueError, "must not be 0"),
        (lambda: A.pdf([1, np.nan]), ValueError, "x must not be NaN"),
        (lambda: A.pdf(1j), ValueError, "x must be real"),
        (lambda: A.pdf("1"), TypeError, "x must hold numbers"),
        (lambda: A.ppf(1.5), ValueError, "between 0 and 1, got 1.5"),
        (lambda: A.moment(-1), ValueError, "order must be at least 0"),
        (lambda: A.moment(10**6), rmt.TooLargeError, "limit is 300"),
        (lambda: A.matrix(10**6), rmt.TooLargeError, "limit"),
        (lambda: A.matrix(5, rng=-1), ValueError, "rng must be"),
        (lambda: A.s_transform(w), ValueError, "mean"),
        (lambda: A.expect(np.log), ValueError, "f must be finite"),
        (lambda: (MarchenkoPastur(c) + Semicircle(s)).pdf(1.0), ValueError, "symbols c, s"),
        (lambda: MarchenkoPastur(c).subs({c: -1}), ValueError, "as the symbol declares"),
        (lambda: MarchenkoPastur(c).subs({"c": 1}), ValueError, "not among the symbols"),
        (lambda: MarchenkoPastur(c).subs({c: "1"}), TypeError, "the value of c"),
        (lambda: rmt.from_equation(m**2 - z * m + 1, m, z), ValueError, "no probability law"),
        (lambda: rmt.from_equation(-(m**2) + z * m + 1, m, z), ValueError, "negative variance"),
        (lambda: rmt.from_r_transform(w**2 + w, w), ValueError, "no probability law"),
        (lambda: rmt.from_r_transform(sp.tanh(w), w), ValueError, "algebraic"),
        (lambda: rmt.from_equation("m*z + 1", m, z), TypeError, "sympy expression"),
        (
            lambda: rmt.from_equation((m**2 + z * m + 1) * (z * m + 1), m, z),
            ValueError,
            "several probability laws",
        ),
        (lambda: rmt.from_r_transform(w, w).matrix(5), ValueError, "against="),
        (lambda: rmt.free_sum([A, A]), TypeError, r"free_sum\(\*laws\)"),
    ],
)
def test_bad_input(call, kind, message):
    with pytest.raises(kind, match=message) as caught:
        call()
    assert isinstance(caught.value, rmt.RmtsymError)
    assert A.cdf(0) == pytest.approx(0.5, abs=1e-15)


def test_floats_become_exact():
    assert MarchenkoPastur(0.1).var() == sp.Rational(1, 10)
    assert MarchenkoPastur(1 / 3).var() == sp.Rational(1, 3)
    assert MarchenkoPastur(1 + 1e-12).var() == 1 + sp.Rational(1, 10**12)


def test_a_population_in_any_container():
    clean = Atoms([0.5, 1, 3])
    for values in (np.float32([3, 1, 0.5]), pd.Series([1, 3, 0.5]), pd.DataFrame([0.5, 1, 3])):
        assert Atoms(values) == clean
    assert Atoms([0.5, 1, 3], np.full(3, 1 / 3, dtype=np.float32)) == clean


def test_subs_is_simultaneous():
    law = MarchenkoPastur(c) + 2 * Semicircle(s)
    assert law.subs({c: s, s: c}).var() == s + 4 * c


def test_a_matrix_keeps_its_identity_which_equality_ignores():
    law = MarchenkoPastur(c)
    restored = pickle.loads(pickle.dumps(law.subs({c: 2})))
    assert restored == MarchenkoPastur(2)
    assert hash(restored) == hash(MarchenkoPastur(2))
    assert restored + law.subs({c: 2}) == 2 * restored
    with pytest.raises(ValueError, match="share a random matrix"):
        restored + law
    assert (restored + law.copy()).var() == c + 2
    assert rmt.free_sum(law, law).var() == 2 * c


def test_a_used_law_pickles_and_stays_immutable():
    law = Atoms([1, 3]) @ MarchenkoPastur(0.5)
    density = law.pdf(1)
    assert pickle.loads(pickle.dumps(law)).pdf(1) == density
    with pytest.raises(AttributeError, match="immutable"):
        law.ratio = 2


def test_global_state_is_left_alone():
    def state():
        return mpmath.mp.prec, flint.ctx.prec, np.random.get_state()[1].tolist(), np.geterr()  # noqa: NPY002

    before = state()
    law = Atoms([1, 2]) + Atoms([0, 1, 5])
    law.equation(m, z), law.pdf(2), law.matrix(20), law.rvs(3)
    assert state() == before


def test_sampling_is_seeded():
    law = MarchenkoPastur(2) + Atoms([0, 1])
    matrix = law.matrix(30, rng=1)
    assert_array_equal(matrix, matrix.T)
    assert_array_equal(matrix, law.matrix(30, rng=np.random.default_rng(1)))
    assert not np.array_equal(matrix, law.matrix(30, rng=2))


def test_independent_draws_include_the_atom():
    draws = MarchenkoPastur(2).rvs((200, 100), rng=0)
    assert draws.shape == (200, 100)
    assert np.mean(draws == 0) == pytest.approx(0.5, abs=4 * 0.5 / draws.size**0.5)
    assert draws.mean() == pytest.approx(1, abs=4 * (2 / draws.size) ** 0.5)
