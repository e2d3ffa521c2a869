"""The kernels, mixtures and reference values that the tests of clustering share."""

import json
from pathlib import Path

import numpy as np
import sympy as sp
from numpy.testing import assert_allclose

from rmtsym import GaussianMixture

DATA = json.loads((Path(__file__).parents[1] / "data" / "clustering.json").read_text("utf-8"))
DIGITS = {"rtol": 2e-8, "atol": 1e-14}
u = sp.Symbol("u")
GAUSSIAN, FLAT = sp.exp(-u / 2), sp.exp(-((u - 2) ** 2))


def quadratic(f, f1, f2):
    return f + f1 * (u - 2) + f2 * (u - 2) ** 2 / 2


def with_trace_weight(a):
    return quadratic(1, -0.5, a + 0.25)


def alpha_beta(alpha, beta, p=100):
    return alpha * u / sp.sqrt(p) + beta * u**2


def two(distance=0, traces=0, contrast=0, share=0.5, base=1, p=100):
    """‖Δμ‖² = distance, Δt = traces, and tr ΔC²/(4√p) = contrast."""
    means = np.outer([0, 1], np.full(p, (distance / p) ** 0.5))
    e, t = np.resize([1, -1], p) * (contrast / p**0.5) ** 0.5, traces / p**0.5
    return GaussianMixture(
        means, [base + e - (1 - share) * t, base - e + share * t], [share, 1 - share]
    )


def unequal(p=100, distance=18):
    means = np.zeros((2, p))
    means[1, :2] = (distance / 2) ** 0.5
    return GaussianMixture(means, [1, np.resize([1.8, 0.2], p)], [0.3, 0.7])


def three_classes(p=100):
    sizes = 1 + np.array([-2.5, -0.5, 1.5]) / p**0.5
    return GaussianMixture(4 * np.eye(3, p), sizes, [1, 1, 2])


def rotated(mixture):
    p = mixture.means.shape[1]
    Q = np.linalg.qr(np.random.default_rng(0).standard_normal((p, p)))[0]
    return GaussianMixture(mixture.means @ Q, Q.T @ mixture.covariances @ Q, mixture.shares)


def table(outliers):
    return [[o.location, o.alignment, *np.abs(o.means), *o.spreads] for o in outliers]


def assert_matches(model, spikes, scale=1, shift=0):
    assert len(model.outliers()) == len(spikes)
    for found, spike in zip(model.outliers(), spikes, strict=True):
        assert_allclose((found.location - shift) / scale, spike["eigenvalue"], **DIGITS)
        assert_allclose(found.alignment, spike["align_total"], **DIGITS)
        per_class = model.mixture.shares * np.square(found.means)
        assert_allclose(per_class, spike["align_per_class"], **DIGITS)
        assert found.informative == (spike["align_total"] > 0)
    if len(model.mixture.shares) == 2:
        assert_allclose(model.error(), spikes[0]["error"] if spikes else 0.5, **DIGITS)
