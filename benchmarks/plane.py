"""Spectra in the plane: their speed, the verifier's errors, and a sweep of random expressions.

python -m benchmarks.plane speed
python -m benchmarks.plane verifier FIRST_SEED RUNS
python -m benchmarks.plane sweep FIRST_SEED COUNT
"""

import sys
import time
from collections import Counter

import numpy as np
import sympy as sp

import rmtsym as rmt
from benchmarks.timing import seconds
from rmtsym.verification._potential import PlaneExperiment
from tests.planar.cases import GENERAL, ONE, RINGS, SIGNS, WIDE, S, U, X, Y, gaussian, m, n


def speed():
    unit = seconds(np.linalg.eigvalsh, rmt.ensembles.goe(2000, 0))
    axis = np.linspace(-1.8, 1.8, 100)

    def extremes():
        law = rmt.complex_spectrum(*GENERAL["quadratic"])
        return law.spectral_radius(), law.spectral_abscissa()

    def grid():
        return rmt.complex_spectrum(*GENERAL["quadratic"]).pdf(axis + 1j * axis[:, None])

    print(f"The unit is {unit:.2f} s.")
    print(f"Radius and abscissa: {seconds(extremes) / unit:.2f} units")
    print(f"A grid of 100 × 100: {seconds(grid) / unit:.2f} units")


def verifier(first, runs):
    """The false alarms at n = 400, and how often an error of 5% in the scale is caught."""
    for name in ("circular", "three factors", "long lag", "spherical", "quadratic", "profile"):
        expression, ratios = (RINGS | GENERAL)[name][:2]
        true, wrong = (
            PlaneExperiment(rmt.complex_spectrum(scale * expression, ratios), None, "gaussian")
            for scale in (1, 1.05)
        )
        alarms = caught = 0
        for seed in range(first, first + runs):
            rng = np.random.default_rng(seed)
            trials = [true.trial(400, rng) for _ in range(4)]
            alarms += not true.judge(400, trials, 0).report
            caught += not wrong.judge(400, trials, 0).report
        print(f"{name}: {alarms} false alarms, and {caught} caught, of {runs}", flush=True)


def random_expression(rng):
    """Two or three terms of one or two factors, and noise that keeps any mass off curves."""
    smooth = rmt.InvariantMatrix("C", rmt.Uniform(0, 2), n)
    low_rank = WIDE @ gaussian("B", m, n)
    letters = [X, X.T, Y, Y.T, S, U, SIGNS, smooth, low_rank, (Y + 2 * ONE).inv(), ONE]
    total = sp.Rational(int(rng.integers(1, 10)), 10) * X
    for _ in range(rng.integers(1, 4)):
        term = sp.Rational(int(rng.choice([-15, -10, -5, 3, 5, 10, 20])), 10) * ONE
        for k in rng.choice(len(letters), rng.integers(1, 3)):
            term = term @ letters[k]
        total += term
    return total, {m / n: 0.4} if total.has(m) else None


def sweep(first, count):
    """Each law must pass `verify`, and its density must be the derivative of its field."""
    outcomes, worst, times = Counter(), 0.0, []
    for seed in range(first, first + count):
        rng, start = np.random.default_rng(seed), time.perf_counter()
        expression, ratios = random_expression(rng)
        try:
            law = rmt.complex_spectrum(expression, ratios)
            radius, _ = law.spectral_radius(), law.spectral_abscissa()
            times.append(time.perf_counter() - start)
            z = law.eigenvalues(200, rng) + 1e-5j
            density, report = law.pdf(z), rmt.verify(law, rng=rng)
            arms = 1e-4 * radius * np.exp(2j * np.pi * np.arange(8) / 8)
            around = (z[:20, None] + arms).ravel()
            g = law._measure.solver.field(around - complex(law._centre)).g.reshape(20, -1)
            smooth = law.pdf(around).reshape(20, -1).all(axis=1)
            slopes = (g / arms.conj()).mean(axis=1).real / np.pi
            miss = np.median(abs(slopes[smooth] / density[:20][smooth] - 1))
            worst = max(worst, miss)
            outcome = "right" if report.passed and miss < 1e-5 else f"WRONG {report.statistic:.3g}"
        except rmt.RmtsymError as error:
            outcome = f"refused ({error})"
        outcomes[outcome.split()[0]] += 1
        if outcome != "right":
            print(seed, expression, outcome, f"{time.perf_counter() - start:.0f} s", flush=True)
    print(dict(outcomes), f"worst slope {worst:.1e}", "seconds", np.quantile(times, [0.5, 0.95, 1]))


if __name__ == "__main__":
    {own.__name__: own for own in (speed, sweep, verifier)}[sys.argv[1]](*map(int, sys.argv[2:]))
