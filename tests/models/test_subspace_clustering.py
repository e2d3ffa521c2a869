from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz

import rmtsym as rmt
from rmtsym import GaussianMixture
from rmtsym.models import SubspaceClustering
from tests.models.clustering_cases import DATA, DIGITS, FLAT, quadratic, table, two


@pytest.mark.parametrize("row", DATA["B_flat_kernel"])
def test_flat_kernel(row):
    p = 100
    base = 1 + np.resize([1, 1, -1, -1], p) * (0 if row["omega"] < 2 else (2**0.5 - 1) ** 0.5)
    e = np.resize([1, -1], p) * base * (row["nu"] / p**0.5 / np.mean(base**2)) ** 0.5
    mixture = GaussianMixture(np.zeros((2, p)), [base + e, base - e])
    model = SubspaceClustering(FLAT, mixture, 1 / row["c0_n_over_p"])
    assert_allclose(2 * float(model.bulk().var()) ** 0.5, row["radius"], **DIGITS)
    locations = [outlier.location for outlier in model.outliers()]
    assert_allclose(locations, [row["top_eigenvalue"]] * row["isolated"], **DIGITS)
    assert_allclose(model.alignment(), row["align_total"], **DIGITS)
    errors = replace(model, observations=[1, 2, 4, 10]).error()
    assert_allclose(errors, list(row["balanced_error_after_averaging"].values()), **DIGITS)


def test_flat_kernel_formulas():
    c, T = sp.symbols("c T", positive=True)
    model = SubspaceClustering(FLAT, two(contrast=2.5), c, T)
    assert model.bulk() == rmt.Semicircle(2 / c)
    (found,) = model.outliers()
    assert model.subs({c: 1}).error().free_symbols == {T}
    for ratio in 0.5, 4:
        values = {c: ratio, T: 3}
        assert_allclose(float(model.error().subs(values)), model.subs(values).error())
    assert_allclose(float(found.location.subs(c, 0.5)), 2 * 2.5 + 2 / 2.5)
    assert_allclose(model.lambdify("alignment", (c, T))([0.5, 4], 1), [1 - 1 / 2.5**2, 0])


def test_flat_kernel_normalises_each_sample():
    model = SubspaceClustering(FLAT, two(contrast=2), 1)
    X, _ = model.mixture.sample(30, rng=0)
    assert_allclose(model.matrix(X * np.geomspace(1e-200, 1e200, 30)[:, None]), model.matrix(X))
    scaled = GaussianMixture(model.mixture.means, model.mixture.covariances * [[[3]], [[0.1]]])
    assert_allclose(table(replace(model, mixture=scaled).outliers()), table(model.outliers()))


def test_flat_kernel_on_covariances_that_are_not_diagonal():
    mixture = GaussianMixture(np.zeros((2, 300)), [1, toeplitz(0.4 ** np.arange(300))])
    model = SubspaceClustering(quadratic(4, 0, 2), mixture, 0.3)
    assert_allclose(model.simulate(300, rng=0)["error"], model.error(), atol=1.5 / 300**0.5)
