import json
import pickle
from pathlib import Path

import mpmath
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import kstest

import rmtsym as rmt
from rmtsym import TracyWidom
from rmtsym.tracy_widom import _determinant

DATA = json.loads((Path(__file__).parents[1] / "data" / "tracy_widom.json").read_text())
each_beta = pytest.mark.parametrize("beta", [1, 2, 4])
betas = st.sampled_from([1, 2, 4])


@each_beta
def test_against_determinants_in_high_precision(beta):
    s, cdf, sf, pdf = np.array(DATA["precise"][str(beta)]).T
    law = TracyWidom(beta)
    assert abs(law.cdf(s) - cdf).max() < 3e-14
    assert abs(law.pdf(s) - pdf).max() < 1e-12
    np.testing.assert_allclose(law.sf(s), sf, rtol=1e-11)
    np.testing.assert_allclose(law.cdf(s), cdf, rtol=1e-7)
    np.testing.assert_allclose(law.pdf(s), pdf, rtol=1e-7)


@each_beta
def test_reference_values(beta):
    law, known = TracyWidom(beta), DATA["reference"][str(beta)]
    for s, value in known["cdf"].items():
        assert law.cdf(float(s)) == pytest.approx(value, abs=1e-13)
    for s, value in known["survival"].items():
        assert law.sf(float(s)) == pytest.approx(value, rel=1e-10, abs=0)
    for p, value in known["quantile"].items():
        assert law.ppf(float(p)) == pytest.approx(value, abs=1e-10)
    assert law.mean() == pytest.approx(known["mean"], abs=1e-12)
    assert law.var() == pytest.approx(known["variance"], abs=1e-12)
    t = np.linspace(-15, 25, 801)
    weights = law.pdf(law.mean() + law.std() * t) * law.std() * 0.05
    assert weights.sum() == pytest.approx(1, abs=1e-12)
    assert weights @ t**3 == pytest.approx(known["skewness"], abs=1e-10)
    assert weights @ t**4 - 3 == pytest.approx(known["excess_kurtosis"], abs=1e-10)


@each_beta
def test_the_table_follows_the_determinant_between_its_nodes(beta):
    t = np.random.default_rng(0).uniform(-7, 15, 120)
    exponent = np.exp([_determinant.by_determinant(point, beta) for point in t])
    s = t / np.sqrt(2) if beta == 4 else t
    assert abs(TracyWidom(beta).cdf(s) - np.exp(-exponent)).max() < 3e-14
    np.testing.assert_allclose(TracyWidom(beta).sf(s), -np.expm1(-exponent), rtol=1e-10)


@pytest.mark.parametrize("s", [15, 30, 60])
def test_the_far_right_tail_is_the_trace_of_the_airy_kernel(s):
    with mpmath.workdps(30):
        ai, slope = mpmath.airyai(s), mpmath.airyai(s, derivative=1)
        trace = (2 * s**2 * ai**2 - 2 * s * slope**2 - ai * slope) / 3
    assert TracyWidom(2).sf(s) == pytest.approx(float(trace), rel=1e-10, abs=0)


def test_the_constant_of_the_left_tail():
    assert (
        pytest.approx(float(mpmath.zeta(-1, derivative=1)), abs=1e-16) == _determinant._ZETA_PRIME
    )


@each_beta
def test_the_limit_is_that_of_simulated_matrices(beta):
    assert rmt.verify(TracyWidom(beta), n=100, rng=0)


@pytest.mark.parametrize("convention", [2**0.5, 2 ** (-1 / 6)])
def test_the_other_scalings_for_quaternions_fail(convention):
    def rescaled(n, rng):
        result = TracyWidom(4).simulate(n, rng)
        return result | {"mean": convention * result["mean"]}

    assert not rmt.verify(TracyWidom(4), n=40, rng=0, against=rescaled)


@settings(max_examples=60)
@given(betas, st.floats(-300, -0.001))
def test_quantiles_invert_both_tails(beta, exponent):
    law, p = TracyWidom(beta), 10**exponent
    assert law.sf(law.isf(p)) == pytest.approx(p, rel=1e-10, abs=0)
    assert law.cdf(law.ppf(p)) == pytest.approx(p, rel=1e-7, abs=0)


@settings(max_examples=60)
@given(betas, st.floats(allow_nan=False))
def test_any_point_gives_probabilities(beta, s):
    law = TracyWidom(beta)
    with np.errstate(all="raise"):
        assert 0 <= law.cdf(s) <= 1
        assert law.cdf(s) + law.sf(s) == pytest.approx(1, abs=1e-15)
        assert 0 <= law.pdf(s) < 1


@each_beta
def test_monotone_to_the_ends(beta):
    law, s = TracyWidom(beta), np.linspace(-40, 120, 100_001)
    assert (np.diff(law.cdf(s)) >= 0).all()
    assert (np.diff(law.sf(s)) <= 0).all()
    assert law.cdf([-np.inf, np.inf]).tolist() == [0, 1]
    assert law.ppf([0, 1]).tolist() == law.isf([1, 0]).tolist() == [-np.inf, np.inf]


def test_rvs():
    law = TracyWidom(2)
    draws = law.rvs((100, 200), rng=0)
    assert draws.shape == (100, 200)
    assert kstest(draws.ravel(), law.cdf).pvalue > 1e-3
    assert kstest(draws.ravel() + 0.1, law.cdf).pvalue < 1e-3
    assert law.rvs(rng=0) == draws[0, 0]


def test_containers_keep_their_shape_and_values():
    law, s = TracyWidom(), np.array([[-2.0, 0], [1, 3]])
    for method in law.pdf, law.cdf, law.sf:
        for given_ in s.tolist(), s.astype(int), s.astype(np.float32), pd.DataFrame(s):
            assert np.array_equal(method(given_), method(s))
        assert isinstance(method(sp.Rational(1, 2)), float)
        assert method([]).shape == (0,)
    assert law.ppf(np.empty((0, 2))).shape == (0, 2)
    assert s.tolist() == [[-2, 0], [1, 3]]


def test_it_is_a_value():
    assert pickle.loads(pickle.dumps(TracyWidom(2))) == TracyWidom(2.0) != TracyWidom(1)
    assert repr(TracyWidom(np.int64(4))) == "TracyWidom(beta=4)"
    with pytest.raises(AttributeError):
        TracyWidom().beta = 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TracyWidom(2.7), "1, 2 or 4.*2.7"),
        (lambda: TracyWidom("1"), "1, 2 or 4"),
        (lambda: TracyWidom(True), "1, 2 or 4"),
        (lambda: TracyWidom().cdf([0, np.nan]), "NaN"),
        (lambda: TracyWidom().cdf(1j), "real"),
        (lambda: TracyWidom().sf(sp.Symbol("x")), "no formula"),
        (lambda: TracyWidom().ppf(1.5), "between 0 and 1"),
        (lambda: TracyWidom().rvs(-1), "size"),
        (lambda: TracyWidom().simulate(1), "at least 2"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()


@each_beta
def test_the_summaries_of_scipy(beta):
    law, known = TracyWidom(beta), DATA["reference"][str(beta)]
    names = "mean", "variance", "skewness", "excess_kurtosis"
    assert law.stats("kmvs") == pytest.approx([known[name] for name in names], abs=1e-10)
    assert (law.stats(), law.stats("v")) == ((law.mean(), law.var()), law.var())
    assert law.cdf([law.median(), *law.interval(0.9)]) == pytest.approx([0.5, 0.05, 0.95])
    s, _, _, pdf = np.array(DATA["precise"][str(beta)]).T
    np.testing.assert_allclose(law.logpdf(s), np.log(pdf), atol=1e-7)


@each_beta
def test_the_log_density_outlasts_the_density(beta):
    law, stretch, h = TracyWidom(beta), np.sqrt(2) if beta == 4 else 1, 1e-3
    for t in (-120, -40, -28.01, -27.99, 111.9, 112.1, 200, 2000):
        g = _determinant.by_series if t < 0 else _determinant.by_determinant
        slope = (g(t - h, beta) - g(t + h, beta)) / (2 * h) * stretch
        expected = np.log(slope) + g(t, beta) - np.exp(g(t, beta))
        assert law.logpdf(t / stretch) == pytest.approx(expected, rel=1e-9)
    assert (law.logpdf([-np.inf, np.inf]) == -np.inf).all()


@pytest.mark.parametrize("smallest", [False, True])
def test_the_summaries_of_an_edge_are_those_of_its_density(smallest):
    edges = TracyWidom.wishart([5, 8], 20, smallest=smallest)
    x = np.arange(-1000, 6000)[:, None] / 500
    weights = np.exp(edges.logpdf(x)) / 500
    np.testing.assert_allclose(weights, edges.pdf(x) / 500, rtol=1e-9, atol=1e-200)
    mean, variance, skewness, kurtosis = edges.stats("mvsk")
    moments = [(weights * ((x - mean) / variance**0.5) ** k).sum(axis=0) for k in range(5)]
    np.testing.assert_allclose(moments, [[1, 1], [0, 0], [1, 1], skewness, kurtosis + 3], atol=1e-9)
    np.testing.assert_allclose(edges.cdf(edges.interval(0.5)), [[0.25, 0.25], [0.75, 0.75]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TracyWidom().interval(95), "confidence must be between 0 and 1, got 95"),
        (lambda: TracyWidom().stats("mean"), "moments must be a string of letters"),
        (lambda: TracyWidom.wigner(sp.Symbol("n")).median(), "median needs numbers"),
    ],
)
def test_bad_arguments_of_the_summaries(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()
