"""The polynomial of a small profile, against the transform that is solved without it."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rmtsym import covariance as cov

m, z = sp.symbols("m z")
POINT = 0.7 + 0.9j


def residual(polynomial, value):
    terms = [complex(c) * value**i * POINT**j for (i, j), c in sp.Poly(polynomial, m, z).terms()]
    return abs(sum(terms)) / sum(map(abs, terms))


@pytest.mark.parametrize("profile", [[[1, 2], [3, 1]], [[1, 0.25], [1, 0.25], [4, 2], [4, 3]]])
def test_elimination_through_multiple_or_vanishing_roots(profile):
    law = cov.variance_profile(profile)
    polynomial, value = law.equation(m, z), law.stieltjes(POINT)
    assert residual(polynomial, value) < 1e-12 < 1e-6 < residual(polynomial, 1.001 * value)


@settings(max_examples=15, derandomize=True)
@given(
    arrays(
        int,
        st.sampled_from([(2, 2), (2, 3), (3, 2)]),
        elements=st.integers(0, 4),
        fill=st.nothing(),
    )
)
def test_every_small_profile_has_its_equation(profile):
    law = cov.variance_profile(profile)
    assert residual(law.equation(m, z), law.stieltjes(POINT)) < 1e-12


@pytest.mark.parametrize(
    ("law", "ending"),
    [
        (cov.variance_profile([[1, 2], [3, 1]]), "This leads to the irreducible equation"),
        (cov.variance_profile(np.arange(9).reshape(3, 3) + 1), "too large to derive"),
        (cov.per_sample([[[1, 0], [0, 3]], [[2, 1], [1, 1]]], [1, 3]), "irreducible equation"),
    ],
)
def test_a_derivation_states_the_dyson_equation(law, ending):
    rule, rest = law.derivation().text().split("m = tr(Q)/p")
    assert "delta[a] = tr(Q*C[a])/n" in rule
    assert ending in rest
