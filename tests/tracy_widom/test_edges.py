import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import rmtsym as rmt
from rmtsym import TracyWidom
from rmtsym.ensembles import _eigenvalues, _hermite, _laguerre, goe
from rmtsym.tracy_widom._extremes import _corner

DATA = json.loads((Path(__file__).parents[1] / "data" / "tracy_widom.json").read_text())


@pytest.mark.parametrize("row", DATA["centring"], ids=lambda row: f"{row['p']}x{row['n']}")
def test_reference_values(row):
    p, n = row["p"], row["n"]
    for name, edge in {
        "plain": TracyWidom.wishart(p, n, second_order=False),
        "johnstone_2001_real": TracyWidom.wishart(p, n - 1, second_order=False),
        "ma_2012_real": TracyWidom.wishart(p, n),
        "el_karoui_2006_complex": TracyWidom.wishart(p, n, beta=2),
    }.items():
        found = {"center": edge.center(), "scale": edge.scale()}
        expected = {key: value / int(edge.samples) for key, value in row[name].items()}
        assert found == pytest.approx(expected, rel=1e-12)


def test_dense_matrices_of_5_by_20():
    real, imaginary = np.random.default_rng(0).standard_normal((2, 40_000, 20, 5))

    def largest(x):
        return np.linalg.eigvalsh(x.conj().mT @ x / 20)[:, -1]

    def rate(values, edge):
        return np.mean(values > edge.isf(0.05))

    values = largest(real)
    assert 0.043 < rate(values, TracyWidom.wishart(5, 20)) < 0.052
    assert rate(values, TracyWidom.wishart(5, 20, second_order=False)) < 0.03
    values = largest((real + 1j * imaginary) / np.sqrt(2))
    assert 0.042 < rate(values, TracyWidom.wishart(5, 20, 2)) < 0.052
    # The shift by a half is for real data only.
    assert rate(values * 20 / 19.5, TracyWidom.wishart(4.5, 19.5, 2, second_order=False)) > 0.09


def test_dense_wigner_matrices():
    rng = np.random.default_rng(0)
    values = np.linalg.eigvalsh([goe(8, rng) for _ in range(3000)])[:, -1]
    edge = TracyWidom.wigner(8)
    assert abs(values.mean() - edge.mean()) < 0.08 * edge.std()
    plain = TracyWidom.wigner(8, second_order=False)
    assert abs(values.mean() - plain.mean()) > 0.15 * edge.std()


@pytest.mark.parametrize(
    ("edge", "twin"),
    [
        (TracyWidom.wishart(5, 20), TracyWidom.wishart(5, 20, second_order=False)),
        (TracyWidom.wishart(5, 20, 4), TracyWidom.wishart(5, 20, 4, second_order=False)),
        (TracyWidom.wishart(500, 1500), TracyWidom.wishart(503, 1500)),
        (TracyWidom.wishart(1500, 500, 2), TracyWidom.wishart(1504, 500, 2)),
        (TracyWidom.wishart(50, 200, smallest=True), TracyWidom.wishart(51, 200, smallest=True)),
        (TracyWidom.wigner(20, 4), TracyWidom.wigner(20, 2)),
    ],
    ids=str,
)
def test_edges_verify_and_their_twins_do_not(edge, twin):
    runs = [edge.simulate(300 if edge.side < 100 else 120, seed) for seed in range(12)]

    def verdict(claim):
        replay = iter(runs)
        return rmt.verify(claim, against=lambda n, rng: next(replay)).passed

    assert verdict(edge)
    assert not verdict(twin)


def test_the_scale_has_the_right_power_of_the_ratio():
    p, n = 200, 5000
    c, edge = p / n, TracyWidom.wishart(p, n, second_order=False)
    assert edge.center() == pytest.approx(float(rmt.MarchenkoPastur(c).support()[0][1]))
    assert edge.scale() == pytest.approx(p ** (-2 / 3) * c**0.5 * (1 + c**0.5) ** (4 / 3))


@pytest.mark.parametrize("side", [100, 1000])
def test_the_corner_holds_the_largest_eigenvalue(side):
    rng, rows = np.random.default_rng(0), _corner(side)
    for on, beside in _hermite(side, 1, rng, side), _laguerre(side, 50 * side, 1, rng, side):
        corner = _eigenvalues(on[:rows], beside[: rows - 1])[-1]
        assert corner == pytest.approx(_eigenvalues(on, beside)[-1], rel=1e-9)


@settings(max_examples=30)
@given(st.integers(1, 10**6), st.integers(3, 10**6), st.sampled_from([1, 2, 4]), st.booleans())
def test_each_edge_is_a_distribution(side, excess, beta, smallest):
    edge = TracyWidom.wishart(side, side + excess, beta, smallest=smallest)
    p = np.array([0.01, 0.5, 0.9])
    x, step = edge.ppf(p), 1e-4 * edge.std()
    assert edge.cdf(x) == pytest.approx(p)
    assert edge.sf(edge.isf(p)) == pytest.approx(p)
    assert edge.pdf(x[1]) * 2 * step == pytest.approx(
        np.diff(edge.cdf([x[1] - step, x[1] + step]))[0], rel=1e-4
    )
    assert x[0] < edge.mean() < x[2]
    transposed = TracyWidom.wishart(side + excess, side, beta, smallest=smallest)
    assert transposed.mean() * side == pytest.approx(edge.mean() * (side + excess))


def test_the_smallest_eigenvalue_is_positive():
    edge = TracyWidom.wishart(50, 200, smallest=True)
    assert edge.cdf([-1, 0, np.inf]).tolist() == [0, 0, 1]
    assert edge.pdf([-1, 0, np.inf]).tolist() == [0, 0, 0]
    assert edge.ppf([0, 1]).tolist() == [0, np.inf]


@pytest.mark.parametrize("options", [{}, {"beta": 2}, {"beta": 4, "smallest": True}])
def test_symbols_and_arrays_agree_with_numbers(options):
    p, n = sp.symbols("p n")
    symbolic, edge = TracyWidom.wishart(p, n, **options), TracyWidom.wishart(5, 20, **options)
    assert symbolic.subs({p: 5, n: 20}) == edge == pickle.loads(pickle.dumps(edge))
    assert float(symbolic.scale().subs({p: 5, n: 20})) == pytest.approx(edge.scale())
    assert symbolic.lambdify("center", (p, n))([5, 6], 20)[0] == pytest.approx(edge.center())
    several = TracyWidom.wishart([5, 6], 20, **options)
    assert several.isf([[0.1], [0.2]])[1, 0] == pytest.approx(edge.isf(0.2))
    assert several.var()[0] == pytest.approx(edge.var())
    assert several.rvs(rng=0).shape == (2,)


@pytest.mark.parametrize("edge", [TracyWidom(2), TracyWidom.wishart(5, 20)], ids=str)
def test_plot(edge):
    ax = rmt.plot(edge, n=200, rng=0, ax=Figure().add_subplot())
    x, density = ax.lines[0].get_data()
    heights, bins, _ = ax.patches[0].get_data()
    assert np.trapezoid(density, x) == pytest.approx(1, abs=1e-3)
    assert abs(np.cumsum(heights * np.diff(bins)) - edge.cdf(bins[1:])).max() < 0.15


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TracyWidom.wishart(500, 1 / 3), "samples must be a count"),
        (lambda: TracyWidom.wigner(0), "side must be a count"),
        (lambda: TracyWidom.wigner(5, beta=3), "1, 2 or 4"),
        (lambda: TracyWidom.wishart(50, 51, smallest=True), "square"),
        (lambda: TracyWidom.wigner(sp.Symbol("n")).cdf(2), "symbols n"),
        (lambda: TracyWidom.wigner([5, 6]).cdf([1, 2, 3]), "broadcast"),
        (lambda: TracyWidom.wigner(5.5).simulate(10), "whole"),
        (lambda: TracyWidom.wigner(10**12).simulate(10), "limit"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(rmt.RmtsymError, match=message):
        call()
