"""Each measure against simulated matrices, and a twin that is 5% too large."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import rmtsym as rmt
from tests.planar.cases import GENERAL, RINGS, U, X

CASES = {name: case[:2] for name, case in (RINGS | GENERAL).items()} | {"circle": (U, None)}


@pytest.mark.parametrize("name", CASES)
def test_the_law_passes_and_its_twin_fails(name):
    expression, ratios = CASES[name]
    report = rmt.verify(rmt.complex_spectrum(expression, ratios), n=240, rng=0)
    assert (report.passed, report.conclusive) == (True, True), report
    twin = rmt.complex_spectrum(1.05 * expression, ratios)
    assert not rmt.verify(twin, against=report.eigenvalues)


def test_the_potential_of_a_disc():
    z = np.array([0.1j, 0.6, -0.3 - 0.9j, 2, -3j])
    exact = np.where(abs(z) < 1, (abs(z) ** 2 - 1) / 2, np.log(abs(z)))
    found, _ = rmt.complex_spectrum(X)._potential(z)
    assert_allclose(found - found[0], exact - exact[0], atol=1e-6)


def test_the_resolution_is_an_error_that_is_seen():
    report = rmt.verify(rmt.complex_spectrum(X), n=100, rng=0, entries="rademacher")
    for factor in 1 + report.resolution, 1 - report.resolution:
        assert not rmt.verify(rmt.complex_spectrum(factor * X), against=report.eigenvalues)


def test_against_a_matrix_a_function_and_another_law():
    law, matrix = rmt.complex_spectrum(X), rmt.ensembles.ginibre(200, 0, complex=True)
    assert rmt.verify(law, against=matrix).statistic == pytest.approx(
        rmt.verify(law, against=np.linalg.eigvals(matrix).tolist()).statistic
    )
    assert rmt.verify(law, n=100, rng=0, against=rmt.ensembles.ginibre)
    assert not rmt.verify(law, n=100, rng=0, against=rmt.complex_spectrum(X + X.T / 9))
    with pytest.raises(ValueError, match="square matrix"):
        rmt.verify(law, against=lambda n, rng: np.ones((n, 3)))
    with pytest.raises(ValueError, match="one size every time"):
        rmt.verify(law, rng=0, against=lambda n, rng: np.ones(rng.integers(2, n)))


def test_blocks_that_do_not_divide_the_side():
    assert rmt.complex_spectrum(*GENERAL["three atoms"]).eigenvalues(100, rng=0).shape == (100,)


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("long lag", ["n = 60", "theory", "atom of mass 0.5"]),
        ("two atoms", ["n = 60", "theory"]),
        ("spherical", ["n = 60"]),
        ("circle", ["n = 60", "theory"]),
    ],
)
def test_plot(name, labels):
    ax = rmt.plot(rmt.complex_spectrum(*CASES[name]), n=60, rng=0, ax=Figure().add_subplot())
    assert ax.get_legend_handles_labels()[1] == labels
    assert len(ax.collections) == (name != "circle")
