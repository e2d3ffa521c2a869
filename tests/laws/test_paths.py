"""Points that are hard to reach from above. The oracle shares no code with the solver."""

from fractions import Fraction

import numpy as np
import pytest

import rmtsym as rmt
from benchmarks import oracle
from rmtsym import Atoms, MarchenkoPastur, Semicircle, Uniform

HALF = Fraction(1, 2)
CUSP = ("sum", ("atoms", [-1, 1], [HALF, HALF]), ("semicircle", 1))


def cusp():
    return Atoms([-1, 1]) + Semicircle()


@pytest.mark.parametrize("distance", [1e-4, -1e-6, 1e-9])
def test_a_power_that_is_evaluated_far_from_its_spectrum(distance):
    """The atoms' G vanishes at 0, so near the square's mean, 2, its argument runs off."""
    law, x = MarchenkoPastur(1) ** 2 + Atoms([-9, 9]), 2 + distance
    model = ("sum", ("square", ("wishart", 1)), ("atoms", [-9, 9], [HALF, HALF]))
    expected = oracle.stieltjes(model, x, 1e-40, 1e9)
    assert law.stieltjes(x) == pytest.approx(expected, rel=1e-12, abs=0)


def test_a_square_plus_atoms_has_all_its_mass():
    atoms = Atoms([-6.68, 0.163, 1.27, 7.14], np.array([2, 3, 2, 4]) / 11)
    rmt.testing.check_law(MarchenkoPastur(1 + Fraction(1, 10**9)) ** 2 + atoms)


@pytest.mark.slow
def test_a_logarithm_at_a_cusp():
    """The density is like |x|^⅓·log^(4/3), whose exponent at the resolution is near 17/52."""
    law, model = cusp() @ Uniform(0, 1), ("product", CUSP, ("uniform", 0, 1))
    for x in (1e-30, 1e-3, 0.7):
        expected = oracle.stieltjes(model, x, 1e-40 * x, 1e9).imag / np.pi
        assert law.pdf(x) == pytest.approx(expected, rel=1e-12, abs=0)
    assert law.cdf(0) == pytest.approx(0.5, rel=1e-13, abs=0)
    assert law._node.table.cells.blind.any()  # as it is at a logarithm, and not at a power
