"""What size of error a report could have seen, and simulating until it is small enough."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import rmtsym as rmt
from rmtsym import MarchenkoPastur, Semicircle, spikes
from rmtsym._core.exact import exact
from rmtsym.models import GradientFlow, Hessian, LaplacianClustering, LinearRidge, Model
from tests.models.clustering_cases import GAUSSIAN, two


@dataclass(frozen=True, eq=False, repr=False)
class Normal(Model):
    """The mean of n normal draws, which has no bias."""

    centre: Any

    _rules: ClassVar = {"centre": exact}
    _predictions = _plotted = ("mean",)
    _size, _bias = 4, 0.0

    def mean(self):
        return float(self.centre)

    def _simulate(self, n, rng):
        return {"mean": rng.normal(self.mean(), n**-0.5)}


def trace():
    d, n, t = sp.symbols("d n t")
    X = rmt.GaussianMatrix("X", d, n)
    return rmt.derive({t: sp.Trace((X @ X.T / n) ** 2) / d}, {0.5: d / n})


@pytest.mark.parametrize(
    ("subject", "options"),
    [
        (Semicircle(), {}),
        (2 * Semicircle(), {"against": Semicircle()}),
        (rmt.Atoms([0]), {}),
        (MarchenkoPastur(2), {"against": MarchenkoPastur(2).eigenvalues(60, rng=0)}),
        (spikes.additive(Semicircle(), [0.5, 2]), {}),
        (LinearRidge(0.5, 0, 1), {}),
        (LinearRidge(0.5, 1, 1), {"against": LinearRidge(0.5, 0.1, 1)}),
        (Hessian(0.01, 0.5), {}),
        (rmt.TracyWidom(2), {}),
        (trace(), {}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_every_row_that_decides_has_a_resolution(subject, options):
    report = rmt.verify(subject, n=60, rng=0, **options)
    rows = dict(zip(report.checks, str(report).splitlines()[2:], strict=False))
    for check in (check for check in report.checks if check.threshold is not None):
        assert check.resolution >= 0
        assert "%" in rows[check].removeprefix(check.name)
        assert rows[check].endswith("weak") == (check.passed and check.resolution > 0.25)
    assert report.conclusive == (report.resolution <= 0.25)


@pytest.mark.parametrize(
    ("subject", "weak"),
    [
        (spikes.multiplicative(MarchenkoPastur(0.5), 1), "product_overlap"),
        (spikes.additive(Semicircle(), 1.1), "overlap"),
        (LaplacianClustering(GAUSSIAN, two(16), 2), "error"),
        (GradientFlow(0.5, 4, 0.1), "train_error"),
    ],
    ids=["multiplicative", "additive", "clustering", "gradient flow"],
)
def test_a_pass_that_means_little_says_so(subject, weak):
    report = rmt.verify(subject, rng=0)
    assert (report.passed, bool(report), report.conclusive) == (True, True, False)
    assert weak in [check.name for check in report.checks if not check.conclusive]
    assert str(report).startswith("PASSED (inconclusive)")
    assert rmt.plot(report, rng=0, ax=Figure().add_subplot()).get_title().startswith("Inconclusive")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(0.1, 30), st.integers(3, 40), st.integers(0, 10**6), st.sampled_from([-1, 1]))
def test_a_number_just_past_the_resolution_fails(centre, trials, seed, sign):
    model = Normal(centre)
    report = rmt.verify(model, trials=trials, rng=seed)
    twin = Normal(centre * (1 + sign * 1.001 * report.resolution))
    assert not report.passed or not rmt.verify(twin, trials=trials, rng=seed, against=model).passed


@pytest.mark.parametrize(
    "law", [Semicircle(), MarchenkoPastur(3), Semicircle() + 100, rmt.Atoms([1, 3])], ids=str
)
@pytest.mark.parametrize("n", [60, 400])
def test_a_law_just_past_the_resolution_fails(law, n):
    report = rmt.verify(law, n=n, rng=0)
    median = np.median(report.eigenvalues)
    for scale in 1 + np.array([-1.1, 1.1]) * report.resolution:
        for twin in (scale * law, scale * (law - median) + median):
            assert not rmt.verify(twin, against=report.eigenvalues).passed


def test_a_law_well_within_the_resolution_passes():
    report = rmt.verify(Semicircle(), n=100, rng=0)
    assert rmt.verify((1 + report.resolution / 3) * Semicircle(), against=report.eigenvalues).passed


# ---- tolerance


def test_a_tolerance_raises_what_is_not_given():
    free = rmt.verify(Normal(1), tolerance=0.05, rng=0)
    sized = rmt.verify(Normal(1), n=4, tolerance=0.05, rng=0)
    counted = rmt.verify(Normal(1), trials=12, tolerance=0.05, rng=0)
    assert max(free.resolution, sized.resolution, counted.resolution) < 0.05
    assert (sized.n, counted.trials) == (4, 12)
    assert not rmt.verify(Normal(1), rng=0).conclusive


def test_a_tolerance_raises_the_size_of_a_law():
    report = rmt.testing.assert_verified(Semicircle(), tolerance=0.004, rng=0)
    assert (report.n > 1000, report.resolution < 0.004) == (True, True)
    with pytest.raises(AssertionError, match="FAILED"):
        rmt.testing.assert_verified(
            1.004 * Semicircle(), tolerance=0.004, rng=0, against=Semicircle()
        )


def test_a_tolerance_catches_that_error_and_keeps_false_alarms_rare():
    truth = Normal(1)

    def failures(claim):
        reports = (rmt.verify(claim, tolerance=0.1, rng=seed, against=truth) for seed in range(40))
        return sum(not report.passed for report in reports)

    assert [failures(Normal(centre)) for centre in (0.9, 1, 1.1)] == [40, 0, 40]


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        (Semicircle(), {"tolerance": 1e-6}, r"about n = \d+ and trials = 4, and the limits"),
        (Semicircle(), {"tolerance": 7e-4}, "times the limit on the work"),
        (Semicircle(), {"against": Semicircle().eigenvalues(50, rng=0)}, r"about n = \d+"),
        (LinearRidge(0.5, 0.1, 1), {"n": 40, "trials": 4}, "leave n and trials"),
        (spikes.additive(Semicircle(), 1.01), {}, r"overlap has .* about n = \d+"),
        (rmt.TracyWidom.wishart(3, 5), {}, "No n and no number of trials"),
        (rmt.models.RandomFeatures(rmt.activations.relu, 1, 2, 1), {"tolerance": 1e-4}, "limits"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_tolerance_out_of_reach_says_what_it_would_take(subject, options, message):
    with pytest.raises(rmt.RmtsymError, match=f"out of reach.*{message}"):
        rmt.verify(subject, rng=0, **{"tolerance": 0.05, **options})


@pytest.mark.parametrize("tolerance", [0, -0.1, 1, 5, np.nan, [0.1, 0.2], "5%", True])
def test_a_bad_tolerance(tolerance):
    with pytest.raises(rmt.RmtsymError, match="tolerance"):
        rmt.verify(Semicircle(), tolerance=tolerance)


# ---- A derived trace whose limit is 0


@pytest.mark.parametrize("scale", [sp.Rational(1, 10**20), 10**9], ids=["tiny", "huge"])
@pytest.mark.parametrize("kind", ["centred", "difference", "product", "identity"])
def test_a_limit_of_zero_is_judged_on_its_own_scale(kind, scale):
    d, n, t = sp.symbols("d n t")
    X, identity = rmt.GaussianMatrix("X", d, n), sp.Identity(d)
    W = X @ X.T / n
    Q = (W + identity).inv()
    target = {
        "centred": sp.Trace(scale * (W @ W - 3 * identity / 2)) / d,
        "difference": scale * (sp.Trace(W @ W) / d - sp.Rational(3, 2)),
        "product": scale * (sp.Trace(W - identity) / d) ** 2,
        "identity": scale * sp.Trace(Q @ W + Q - identity) / d,
    }[kind]
    system = rmt.derive({t: target}, {0.5: d / n})
    report = rmt.verify(system, n=120, rng=0)
    assert (report.passed, report.conclusive) == (True, True), report

    def shifted(n, rng):
        return {"t": system.simulate(n, rng)["t"] + float(scale) / 2}

    assert not rmt.verify(system, n=120, rng=0, against=shifted).passed
