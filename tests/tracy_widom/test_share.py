import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rmtsym import TracyWidom
from rmtsym.tracy_widom._share import _tube, critical, p_value


@pytest.mark.parametrize("longer", [2, 3, 10, 1000])
def test_two_columns_have_a_closed_form(longer):
    for share in 0.53, 0.7, 0.99:
        exact = (4 * share * (1 - share)) ** ((longer - 1) / 2)
        assert _tube(share, 2, longer) == pytest.approx(exact, rel=1e-10, abs=1e-300)


@pytest.mark.parametrize(("shorter", "longer"), [(3, 3), (5, 20), (8, 9)])
def test_rates_on_dense_matrices(shorter, longer):
    x = np.random.default_rng(0).standard_normal((40_000, longer, shorter))
    values = np.linalg.eigvalsh(x.mT @ x)
    shares = values[:, -1] / values.sum(axis=1)
    for alpha in 0.2, 0.05, 0.005:
        error = 4 * np.sqrt(alpha / len(x))
        assert abs(np.mean(shares > critical(alpha, shorter, longer)) - alpha) < error
        # The twin treats the estimated noise level as known.
        known = TracyWidom.wishart(shorter, longer).isf(alpha) / shorter
        assert abs(np.mean(shares > known) - alpha) > error


@pytest.mark.parametrize(("shorter", "longer"), [(101, 101), (101, 400), (101, 10**6), (301, 900)])
def test_the_corrected_limit_agrees_with_the_sum(shorter, longer):
    for alpha, error in (0.1, 0.03), (0.01, 0.06), (0.001, 0.09):
        share = critical(alpha, shorter, longer)
        assert _tube(share, shorter, longer) == pytest.approx(alpha, rel=error)


@settings(max_examples=12)
@given(st.integers(2, 150), st.integers(0, 10**7))
def test_p_values_fall(shorter, excess):
    shares = np.minimum(1, (1 + np.geomspace(1e-4, shorter, 25)) / shorter)
    p = np.array([p_value(share, shorter, shorter + excess) for share in shares])
    assert ((p >= 0) & (p <= 1)).all()
    assert (np.diff(np.minimum(p, 0.25)) <= 0).all()
    assert p[-1] == 0
