"""One law of each kind that has been hard for the solver, against a high-precision route."""

from fractions import Fraction as F

import numpy as np
import pytest

import rmtsym as rmt
from benchmarks import oracle
from rmtsym._numerics.newton.certify import Solutions

W, S, Atoms = rmt.MarchenkoPastur, rmt.Semicircle, rmt.Atoms


def atoms(*values):
    return "atoms", values, [F(1, len(values))] * len(values)


def agrees(law, model, x):
    truth = np.array([oracle.stieltjes(model, point, 1e-70 * abs(point), 1e20) for point in x])
    np.testing.assert_allclose(law.stieltjes(x), truth, rtol=1e-12)
    np.testing.assert_allclose(law.pdf(x), truth.imag / np.pi, rtol=1e-12, atol=1e-20)


def test_a_density_that_is_smooth_across_a_product_s_zero():
    law = Atoms([1.5, 3, 3.5, 3.5]) @ (Atoms([-2, 1, 2, F(8, 3)]) @ W(2.3))
    inner = "product", atoms(-2, 1, 2, F(8, 3)), ("wishart", F(23, 10))
    agrees(law, ("product", inner, atoms(1.5, 3, 3.5, 3.5)), [-1e-12, 1e-12, 4.0])


def test_a_point_that_sends_a_factor_s_argument_to_infinity():
    law = Atoms([0, 0, 0, 1, 3]) @ Atoms([1, 2, 3])
    agrees(law, ("product", atoms(0, 0, 0, 1, 3), atoms(1, 2, 3)), [3.0])


def test_a_density_that_runs_through_a_product_s_atom():
    pairs = [([-1, 2], 4), ([0, 3], 4), ([-1, 1], 3), ([1, 5], 10)]
    parts = [(values, [1 - F(1, k), F(1, k)]) for values, k in pairs]
    A, B, C, D = (Atoms(*part) for part in parts)
    a, b, c, d = (("atoms", *part) for part in parts)
    law = (A @ B + C) @ D
    assert law.atoms() == {-1: F(19, 60)}
    agrees(law, ("product", ("sum", ("product", a, b), c), d), [-1 - 1e-15, -1 + 1e-15, 2.0])


@pytest.mark.parametrize("sign", [1, -1])
def test_an_edge_that_an_atom_outshines(sign):
    """For two projections the edge is in closed form (Wachter 1980)."""
    rank, half = F(1, 2) - F(1, 10**10), F(1, 2)
    first, second = ([0, sign], [1 - rank, rank]), ([0, 1], [half, half])
    law = Atoms(*first) @ Atoms(*second)
    edge = float((rank - half) ** 2) / ((rank * half) ** 0.5 + ((1 - rank) * half) ** 0.5) ** 2
    assert min(abs(float(end)) for end in law.support()[0]) == pytest.approx(edge, rel=1e-14, abs=0)
    agrees(law, ("product", ("atoms", *first), ("atoms", *second)), [sign * 2 * edge, sign * 0.5])


def test_a_peak_that_the_table_misses_is_not_dropped():
    law = rmt.Mixture([S(), Atoms([F(3, 10)])]) + S(F(1, 10**20))
    with pytest.raises(rmt.ConvergenceError, match="too narrow to find"):
        law.cdf(0.5)
    mixture = "mixture", ("semicircle", 1), atoms(F(3, 10)), F(1, 2)
    truth = oracle.stieltjes(("sum", mixture, ("semicircle", F(1, 10**20))), 0.3, 1e-70, 1e20)
    assert law.stieltjes(0.3) == pytest.approx(truth, rel=1e-12)


def test_noise_whose_spurious_root_hides_in_round_off():
    law = rmt.covariance.information_plus_noise([0, 2], 1 - F(1, 10**9), 1e-6)
    assert len(law.support()) == 2
    agrees(law, ("noisy", atoms(0, 2), 1 - F(1, 10**9), F(1, 10**6)), [1.36e-17, 6.8e-17, 2.0])


def test_jumps_whose_zeros_all_go():
    jumps = rmt.CompoundFreePoisson(1.58, [0, 1, 1, 1])
    cusp, poisson = (
        ("sum", atoms(-1, 1), ("semicircle", 1)),
        ("poisson", atoms(0, 1, 1, 1), F(79, 50)),
    )
    agrees((Atoms([-1, 1]) + S()) @ jumps, ("product", cusp, poisson), [-5e-7, 1e-9, 1.0])


def test_a_million_small_jumps():
    law = Atoms([1e-6, 1e6]) @ rmt.CompoundFreePoisson(1e6, [1e-6, 3e-6])
    poisson = "poisson", atoms(F(1, 10**6), F(3, 10**6)), 10**6
    agrees(law, ("product", atoms(F(1, 10**6), 10**6), poisson), [2e-6, 2.001e6])


def test_a_tiny_corner():
    law = Atoms([1, 2, 7]).compress(1e-6) + Atoms([0, 1])
    corner = "corner", atoms(1, 2, 7), F(1, 10**6)
    agrees(law, ("sum", corner, atoms(0, 1)), [3.334, 4.332, 4.0])


@pytest.mark.slow
def test_an_atom_that_survives_three_operations():
    a, b = [F(177, 10), 171000], [F(32, 125), F(67, 50)]
    weights = [F(153, 178), F(25, 178)], [F(9, 10), F(1, 10)]
    law = (Atoms(a, weights[0]) @ Atoms(b, weights[1])) ** 2 @ Atoms([1.05, 341000])
    inner = "product", ("atoms", a, weights[0]), ("atoms", b, weights[1])
    assert list(law.atoms().values()) == [F(231, 890)] * 2
    agrees(law, ("product", ("square", inner), atoms(F(21, 20), 341000)), law.ppf([0.3, 0.9]))


@pytest.mark.slow
def test_a_logarithm_of_small_weight():
    share = F(1, 10**5)
    law = (S() + 1) @ rmt.Mixture([Atoms([0, 1, 5]), rmt.Uniform(0, 1)], [1 - share, share])
    mixture = "mixture", atoms(0, 1, 5), ("uniform", 0, 1), 1 - share
    agrees(law, ("product", ("affine", ("semicircle", 1), 1, 1), mixture), [-1e-30, 1e-9, 1.0])


def test_an_edge_over_a_faint_density():
    share = F(1, 10**9)
    law = rmt.Mixture([S(100), Atoms([1, 2]) @ W(0.3)], [share, 1 - share])
    product = "product", atoms(1, 2), ("wishart", F(3, 10))
    ((low, _),) = (Atoms([1, 2]) @ W(0.3)).support()
    agrees(law, ("mixture", ("semicircle", 100), product, share), [low - 1e-9, low + 1e-9, 9.0])


def test_the_solver_s_error_bound_holds_beside_an_atom():
    """The density of two projections is √((x − a)(b − x))/(2πx(1 − x)) (Wachter 1980)."""
    rank = F(1, 2) - F(1, 10**10)
    law = Atoms([0, 1], [1 - rank, rank]) @ Atoms([0, 1])
    x = np.geomspace(1e-17, 1e-14, 100)
    solved = Solutions(law._node.system, x).certify(density=2.0**-24)
    truth = np.sqrt((x - 1e-20) * (1 - x)) / (2 * x * (1 - x))
    assert (np.abs(solved.cauchy.imag + truth) <= solved.error + 1e-15 * truth).all()
