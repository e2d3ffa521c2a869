"""The general rule, applied to numbers, against reference values and other routes."""

import json
import pickle
import weakref
from pathlib import Path

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import rmtsym as rmt
from rmtsym.spikes import additive, multiplicative, population, signal_plus_noise

REFERENCE = json.loads((Path(__file__).parents[1] / "data" / "spikes.json").read_text())
MP, UNIFORM = rmt.MarchenkoPastur, rmt.Uniform(1, 2)
CLUSTERS = rmt.Atoms([1, 3, 7]) @ MP(0.1)
SPIKES = {
    "spiked_covariance": lambda r: multiplicative(MP(r["c"]), r["omega"]),
    "wishart_plus_rank_one": lambda r: additive(MP(r["c"]), r["theta"]),
    "signal_plus_noise": lambda r: signal_plus_noise(r["c"], r["theta_squared"]),
    "wigner_plus_rank_one": lambda r: additive(rmt.Semicircle(), r["theta"]),
    "bgn_additive_uniform_1_2": lambda r: additive(UNIFORM, r["theta"]),
    "bgn_multiplicative_uniform_1_2": lambda r: multiplicative(UNIFORM, r["theta"]),
    "bgn_rectangular_singular_values_uniform_1_2": lambda r: signal_plus_noise(
        r["c"], r["theta"] ** 2, noise=UNIFORM**2
    ),
    "weighted_spiked_covariance": lambda r: multiplicative(
        rmt.CompoundFreePoisson(1 / r["c"], r["c"] * rmt.Atoms(r["T_squared_atoms_equal_weight"])),
        r["omega"],
    ),
    "spike_general_population": lambda r: population(
        rmt.Atoms(r["population_atoms_equal_weight"]), r["c"], r["alpha"]
    ),
}
PREDICTIONS = {
    "eigenvalue": lambda s, r: s.location(),
    "singular_value": lambda s, r: s.location() ** 0.5,
    "overlap": lambda s, r: s.overlap(),
    "overlap_p_side": lambda s, r: s.overlap(),
    "overlap_symmetric": lambda s, r: s.overlap(),
    "overlap_n_side": lambda s, r: s.sample_overlap(),
    "psi_prime": lambda s, r: s.sample_overlap(),
    "overlap_right_eigenvector_of_A_times_IplusP": lambda s, r: s.product_overlap(),
    "n_times_variance_real": lambda s, r: s.fluctuation() ** 2 / r["c"],
    "n_times_variance_complex": lambda s, r: s.fluctuation(beta=2) ** 2 / r["c"],
}


@pytest.mark.parametrize("topic", sorted(REFERENCE.keys() - {"about"}))
def test_reference_values(topic):
    rows = REFERENCE[topic]
    for row in rows if isinstance(rows, list) else [rows]:
        spike, names = SPIKES[topic](row), row.keys() & PREDICTIONS.keys()
        assert len(names) >= 2
        for name in names:
            assert PREDICTIONS[name](spike, row) == pytest.approx(row[name], rel=1e-12, abs=1e-13)


STRENGTHS = np.array([-1e9, -3, -0.9, -0.1, -1e-9, 0, 1e-9, 0.5, 1, 1 + 1e-9, 2, 2 + 1e-9, 6, 1e9])


@pytest.mark.parametrize(
    "spike",
    [
        additive(rmt.Semicircle(), STRENGTHS),
        additive(MP(4), STRENGTHS),
        multiplicative(MP(1), STRENGTHS[2:]),
        multiplicative(MP(4), STRENGTHS[2:]),
        signal_plus_noise(4, STRENGTHS[5:]),
        population(rmt.Atoms([1]), 0.25, STRENGTHS[6:]),
        population(rmt.Atoms([2]), 4, STRENGTHS[6:]),
    ],
    ids=str,
)
def test_the_solver_agrees_with_the_formulas_that_stand_in_for_it(spike):
    assert spike._is_explicit()
    for name, solved in (spike._numbers() | {"threshold": spike._thresholds()}).items():
        assert_allclose(solved, spike._predicted(name), rtol=1e-13, atol=1e-13, err_msg=name)


def test_a_threshold_has_more_digits_than_its_edge_would_leave():
    """Against the critical point of θ + R(1/θ) in 40 digits."""
    with mpmath.workdps(40):
        critical = mpmath.findroot(lambda t: 1 - 0.5 / (t - 0.5) ** 2 - 1 / t**2, 1.5)
        strength = float(critical) + 1e-9
        overlap = 1 - 0.5 / (mpmath.mpf(strength) - 0.5) ** 2 - 1 / mpmath.mpf(strength) ** 2
    spike = additive(MP(0.5) + rmt.Semicircle(), [strength - 2e-9, strength])
    assert_allclose(spike.threshold(), float(critical), rtol=1e-14)
    assert_allclose(spike.overlap(), [0, float(overlap)], atol=2e-14)


def test_the_threshold_of_the_weighted_model():
    """It is met where ratio·E[(tq)²/(1 − ratio·tq)²] = 1, and 1/strength = E[tq/(1 − ratio·tq)]."""
    from scipy.optimize import brentq

    def terms(q):
        return np.array([0.5, 2]) * q / (1 - 0.5 * np.array([0.5, 2]) * q)

    q = brentq(lambda q: 0.5 * np.mean(terms(q) ** 2) - 1, 0, 0.99, xtol=1e-15)
    spike = multiplicative(rmt.CompoundFreePoisson(2, [0.25, 1]), 3)
    assert spike.threshold() == pytest.approx(1 / terms(q).mean(), rel=1e-13, abs=0)


@pytest.mark.parametrize("law", [UNIFORM, rmt.Atoms([1, 2])], ids=str)
def test_an_infinite_transform_has_no_threshold(law):
    spike = additive(law, [-1e-3, 1e-3])
    assert spike.threshold().tolist() == [0, 0]
    assert_allclose(spike.location(), [1, 2], atol=1e-3)


def test_an_unbounded_side_has_no_outlier():
    spike = additive(MP(1) ** -1, [1, -5])  # its R-transform is 1/√(−w)
    assert_allclose(spike.location(), [np.inf, -5 + 5**0.5], rtol=1e-13)
    assert_allclose(spike.threshold(), [np.inf, -0.25], rtol=1e-13)
    assert spike.overlap()[0] == 0


@settings(max_examples=6)
@given(
    st.lists(st.integers(1, 30), min_size=2, max_size=3, unique=True),
    st.floats(0.01, 50),
    st.booleans(),
)
def test_atoms_give_the_exact_eigenvalues_of_a_small_matrix_in_every_gap(atoms, size, up):
    """With u flat, the rule is exact at finite size."""
    atoms, count = np.sort(atoms), len(atoms)
    law, u = rmt.Atoms(atoms), np.full(count, count**-0.5)
    gaps = [*range(count - 1), None] if up else [None, *range(count - 1)]
    strength = size if up else -size / (1 + size)
    half = np.eye(count) + (np.sqrt(1 + strength) - 1) * np.outer(u, u)
    for kind, matrix in [
        (additive, np.diag(atoms) + strength * np.outer(u, u)),
        (multiplicative, half * atoms @ half),
    ]:
        eigenvalues, vectors = np.linalg.eigh(matrix)
        spikes = [kind(law, strength, gap=gap) for gap in gaps]
        assert_allclose([s.location() for s in spikes], eigenvalues, rtol=1e-11, atol=1e-12)
        assert_allclose([s.overlap() for s in spikes], (u @ vectors) ** 2, atol=1e-11)


@settings(max_examples=40)
@given(st.floats(1e-6, 1e6), st.floats(0, 1e6))
def test_white_noise_of_any_shape(ratio, snr):
    spike, turned = signal_plus_noise(ratio, snr), signal_plus_noise(1 / ratio, snr / ratio)
    assert spike.location() >= (1 + ratio**0.5) ** 2 * (1 - 1e-13)
    assert spike.location() == pytest.approx(ratio * turned.location(), rel=1e-12)
    assert spike.overlap() == pytest.approx(turned.sample_overlap(), abs=1e-12)
    assert spike.fluctuation() ** 2 == pytest.approx(
        ratio**3 * turned.fluctuation() ** 2, rel=1e-10, abs=1e-12 * ratio * (1 + ratio)
    )


def test_an_outlier_crosses_a_gap_and_is_absorbed():
    (_, low), (high, _), _ = CLUSTERS.support()
    threshold = additive(CLUSTERS, 1, gap=0).threshold()
    spike = additive(CLUSTERS, [0.999 * threshold, 1.001 * threshold, 3, -3, -1], gap=0)
    assert (spike.overlap() > 0).tolist() == [False, True, True, True, False]
    assert_allclose(spike.location()[[0, -1]], [low, high], rtol=1e-15)
    assert_allclose(CLUSTERS.stieltjes(spike.location()[2:4]), [-1 / 3, 1 / 3], rtol=1e-12)
    # In the lowest gap of this law G stays positive, so a strong spike ends at the far edge.
    lopsided = rmt.Mixture([rmt.Semicircle(), rmt.Semicircle() + 5], [0.9, 0.1])
    assert additive(lopsided, 100, gap=0).location() == 3
    assert additive(lopsided, -100, gap=0).threshold() == -np.inf


def test_a_population_in_each_regime():
    atoms = np.array([1, 3, 7])
    spike = population(rmt.Atoms(atoms), 0.1, [0.9, 1, 1.1, 1.9, 2.9, 7, 8, 12])
    edges = np.ravel(CLUSTERS.support())
    assert (spike.overlap() > 0).tolist() == [0, 0, 0, 1, 0, 0, 0, 1]
    assert_allclose(spike.location()[[0, 1, 2, 4, 5, 6]], edges[[0, 1, 1, 2, 5, 5]], rtol=1e-15)
    slopes = 1 - 0.1 * np.mean((atoms / (spike.threshold()[:, None] - atoms)) ** 2, axis=1)
    assert_allclose(slopes, 0, atol=1e-13)
    closed = population(rmt.Atoms(atoms), 0.6, 5)
    assert closed.overlap() == 0
    assert closed.bulk().cdf(closed.location()) == pytest.approx(2 / 3)
    assert population(rmt.Atoms([1, 9]), 0.1, 5).location() == pytest.approx(4.5)  # G is 0 here


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1, 10**8)])
def test_units_do_not_matter(scale, shift):
    law = MP(0.5) + rmt.Semicircle()
    plain, moved = additive(law, 4), additive(scale * law + shift, 4 * scale)
    assert moved.overlap() == pytest.approx(plain.overlap(), rel=1e-13, abs=0)
    assert moved.threshold() == pytest.approx(scale * plain.threshold(), rel=1e-13, abs=0)
    assert moved.fluctuation() == pytest.approx(scale * plain.fluctuation(), rel=1e-13, abs=0)


def test_arrays_broadcast_and_results_are_the_callers_own():
    spike = population(rmt.Atoms([1, 9]), [[0.1], [0.2]], np.array([4, 20, 30], dtype=np.float32))
    assert spike.location().shape == (2, 3)
    expected = population(rmt.Atoms([1, 9]), 0.2, 30).location()
    assert isinstance(expected, np.float64)
    spike.location()[:] = 0
    assert spike.location()[1, 2] == expected


@pytest.mark.parametrize("spike", [additive, multiplicative])
def test_an_edge_next_to_zero_keeps_its_digits(spike):
    ratio = 1 - sp.Rational(1, 10**9)
    edge = float(((1 - sp.sqrt(ratio)) ** 2).evalf(20))
    assert spike(MP(ratio), -1e-10).location() == pytest.approx(edge, rel=1e-14, abs=0)


@pytest.mark.parametrize("law", [MP(0.5), UNIFORM], ids=str)
def test_no_cache_keeps_a_users_array(law):
    spike = additive(law, [1.5, 2.5])
    assert (spike.location() > spike.threshold()).all()
    array = weakref.ref(spike.strength)
    del spike
    assert array() is None


def test_lambdify_and_subs():
    c, theta = sp.symbols("c theta", positive=True)
    ratios, strengths = np.array([[0.25], [1], [4]]), np.array([0.1, 1.5, 7])
    for spike in multiplicative(MP(c), theta), additive(rmt.Atoms([0, c]), theta):
        for name in "overlap", "fluctuation":
            function = pickle.loads(pickle.dumps(spike.lambdify(name, (theta, c))))
            expected = [
                [getattr(spike.subs({c: r, theta: t}), name)() for t in strengths]
                for r in ratios.ravel()
            ]
            assert_allclose(function(strengths, ratios), expected, rtol=1e-13)
    function = multiplicative(MP(c), theta - 2).lambdify("location", (c, theta))
    for values, message in [((-1, 3), "positive"), ((1, 0.5), "above −1"), ((1, np.nan), "finite")]:
        with pytest.raises(rmt.RmtsymError, match=message):
            function(*values)
    with pytest.raises(TypeError, match="arguments"):
        function(1)


def test_a_spike_is_a_value():
    spike = additive(CLUSTERS, [1, 2], gap=1, together=True)
    assert pickle.loads(pickle.dumps(spike)) == spike
    assert len({spike, additive(CLUSTERS, [1, 2], gap=1), additive(CLUSTERS, [1, 2])}) == 3
    assert repr(signal_plus_noise(0.5, 2)) == "SignalPlusNoise(ratio=1/2, snr=2)"
    with pytest.raises(AttributeError):
        spike.strength = 3


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: additive([1, 2], 1), TypeError, "law must be a Law.*Atoms"),
        (lambda: additive(MP(1), "2"), TypeError, "strength"),
        (lambda: additive(MP(1), [1, np.nan]), ValueError, "strength must be finite"),
        (lambda: additive(MP(1), 1, gap=0), ValueError, "gap must be below 0"),
        (lambda: additive(MP(2), 1, gap=-1), ValueError, "gap must be at least 0"),
        (lambda: additive(MP(1), 1, together="yes"), TypeError, "together"),
        (lambda: additive(MP(1), 2).fluctuation(4), ValueError, "beta must be 1"),
        (lambda: additive(MP(1), [3, 3], together=True).fluctuation(), ValueError, "distinct"),
        (lambda: additive(MP(1), [3, 4], together=True).simulate(4), ValueError, "twice"),
        (lambda: additive(MP(1), sp.Symbol("t")).simulate(9), ValueError, "symbols t"),
        (lambda: additive(UNIFORM, 1e99).location(), rmt.TooLargeError, "widths"),
        (lambda: signal_plus_noise(1, 1e200).overlap(), rmt.TooLargeError, "double"),
        (lambda: multiplicative(MP(1), -1), ValueError, "above −1"),
        (lambda: multiplicative(rmt.Semicircle(), 1), ValueError, "no negative"),
        (lambda: population(rmt.Atoms([0]), 1, 1), ValueError, "some positive"),
        (lambda: population(rmt.Atoms([1]), 1, 0), ValueError, "value must be positive"),
        (lambda: population(rmt.Atoms([1]), 99, 2).simulate(50), ValueError, "larger n"),
        (lambda: signal_plus_noise(1, -1), ValueError, "snr must not be negative"),
        (lambda: signal_plus_noise([1, 2], [1, 2], together=True), ValueError, "one list"),
        (lambda: signal_plus_noise([1, 2], 1).bulk(), ValueError, "one ratio"),
        (lambda: signal_plus_noise(2, 1, noise=UNIFORM), ValueError, "at least 1/2 at 0"),
    ],
)
def test_bad_input(call, kind, message):
    with pytest.raises(kind, match=message) as caught:
        call()
    assert isinstance(caught.value, rmt.RmtsymError)
