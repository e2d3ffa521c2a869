"""Tracy–Widom at any edge where a density vanishes like a square root."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from scipy.optimize import brentq

import rmtsym as rmt
from rmtsym import TracyWidom

ATOMS = np.array([1, 3, 7])
LAW = rmt.covariance.sample_covariance(ATOMS, 0.1)


@pytest.mark.parametrize("index", range(6))
def test_each_edge_of_a_sample_covariance(index):
    """At a zero of z′ the scale is (u⁴·z″/2)^⅓ over the ⅔ power of the samples (El Karoui 2007)."""
    t = ATOMS[index // 2]
    ends = t * (1 + (1 if index % 2 else -1) * np.array([0.01, 0.35]))
    u = brentq(lambda u: 1 - 0.1 * np.mean(ATOMS**2 / (u - ATOMS) ** 2), *ends, xtol=1e-15)
    scale = np.cbrt(u**4 * 0.1 * np.mean(ATOMS**2 / (u - ATOMS) ** 3)) / 600 ** (2 / 3)
    edge = TracyWidom.edge(LAW, 60, index=index)
    assert edge.center() == pytest.approx(u + 0.1 * u * np.mean(ATOMS / (u - ATOMS)), rel=1e-12)
    assert edge.scale() == pytest.approx(abs(scale), rel=1e-8)
    assert edge.mean() == pytest.approx(edge.center() + scale * TracyWidom().mean(), rel=1e-8)


@pytest.mark.parametrize("ratio", [0.25, 4])
def test_the_known_edges(ratio):
    ours = TracyWidom.edge(rmt.MarchenkoPastur(ratio), np.array([100, 400]), beta=2)
    known = TracyWidom.wishart([100, 400], [100 / ratio, 400 / ratio], 2, second_order=False)
    assert ours.ppf(0.3) == pytest.approx(known.ppf(0.3), rel=1e-9)


def test_a_lower_edge_is_a_mirror_image():
    low, high = (TracyWidom.edge(rmt.Semicircle(), 50, index=k) for k in (0, -1))
    assert (low.cdf(-2), low.pdf(-2), low.ppf(0.1)) == pytest.approx(
        (high.sf(2), high.pdf(2), -high.isf(0.1))
    )
    assert low.stats("ms") == pytest.approx(-np.array(high.stats("ms")))
    assert pickle.loads(pickle.dumps(low)) == low
    side = sp.Symbol("n", positive=True)
    assert TracyWidom.edge(rmt.Semicircle(), side, index=0).subs(side, 50) == low


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "index"), [(LAW, -1), (LAW, 2), (rmt.Semicircle() + rmt.Atoms([-2, 2]), 1)], ids=str
)
def test_against_matrices(law, index):
    edge = TracyWidom.edge(law, 120, index=index)
    assert rmt.verify(edge, rng=0).passed
    assert not rmt.verify(
        TracyWidom.edge(law + float(edge.scale()), 120, index=index), rng=0, against=edge
    ).passed


@pytest.mark.parametrize(
    ("law", "index", "message"),
    [
        (rmt.MarchenkoPastur(1), 0, "square root"),
        (rmt.Uniform(0, 1), -1, "square root"),
        (rmt.Arcsine(0, 1), -1, "square root"),
        (rmt.from_distribution(stats.expon()), -1, "square root"),
        (rmt.from_distribution(stats.beta(2, 1.51)), -1, "square root"),
        (rmt.Atoms([1, 2]), -1, "one of the 0 edges"),
        (LAW, 6, "one of the 6 edges"),
        (rmt.Semicircle(sp.Symbol("v")), -1, "needs numbers"),
        ([1, 2], -1, "must be a Law"),
    ],
)
def test_other_edges_are_refused(law, index, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        TracyWidom.edge(law, 100, index=index)


def test_a_soft_edge_that_is_nearly_hard():
    found = rmt.TracyWidom.edge(rmt.MarchenkoPastur(0.999), 999_000, index=0)
    gap = 1 - 0.999**0.5
    assert abs(found.scale()) == pytest.approx(gap ** (4 / 3) / 0.999 ** (1 / 6) / 1e4, rel=1e-5)
