import matplotlib
import numpy as np
import pytest
import sympy as sp
from matplotlib.figure import Figure

import rmtsym as rmt


@pytest.fixture
def ax():
    return Figure().subplots()


def test_the_density_lies_over_the_histogram_and_the_atom_is_marked(ax):
    settings, law = dict(matplotlib.rcParams), rmt.MarchenkoPastur(2)
    assert rmt.plot(law, n=400, rng=0, ax=ax) is ax
    heights, edges, _ = ax.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(0.5)
    x, density = ax.lines[0].get_data()
    assert np.trapezoid(density, x) == pytest.approx(0.5, abs=1e-4)
    assert [text.get_text() for text in ax.texts] == ["0.5"]
    assert dict(matplotlib.rcParams) == settings


def test_a_logarithmic_axis_keeps_the_mass(ax):
    rmt.plot(rmt.Atoms([1, 1000]) @ rmt.MarchenkoPastur(0.1), n=100, rng=0, ax=ax, log=True)
    x, density = ax.lines[0].get_data()
    assert np.trapezoid(density, np.log10(x)) == pytest.approx(1, abs=1e-4)


def test_a_report_brings_its_eigenvalues_and_an_equation_has_none(ax):
    w = sp.Symbol("w")
    claim = rmt.from_r_transform(w, w)
    assert not rmt.plot(claim, ax=ax).patches
    assert rmt.plot(rmt.verify(claim, 50, rng=0, against=rmt.Semicircle()), ax=ax).patches


def test_a_tail_is_cut_off_and_atoms_show_their_simulated_shares(ax):
    rmt.plot(rmt.MarchenkoPastur(1) ** -1, n=200, rng=0, ax=ax)
    assert ax.lines[0].get_xdata().max() == pytest.approx(1 / rmt.MarchenkoPastur(1).ppf(0.1))
    ax = rmt.plot(rmt.Atoms([1, 2], [0.2, 0.8]), n=10, ax=Figure().subplots())
    assert list(ax.lines[0].get_ydata()) == [0.2, 0.8]


@pytest.mark.parametrize(
    "subject",
    [
        rmt.CompoundFreePoisson(0.6, [-1, 1]),
        rmt.spikes.additive(rmt.MarchenkoPastur(2), 6),
        rmt.models.LeastSquares(rmt.MarchenkoPastur(0.5), 0.5),
    ],
    ids=["atom", "spike", "eight entries"],
)
def test_the_legend_of_a_small_panel_is_clear_of_the_data(subject):
    figure = Figure(figsize=(4, 2.8), layout="constrained")
    ax = rmt.plot(subject, n=100, rng=0, ax=figure.subplots())
    figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    drawn = *ax.lines, *ax.patches, *ax.texts
    boxes = [artist.get_window_extent() for artist in drawn]
    assert max(box.y1 for box in boxes if box.width > 0) < legend.y0


def test_bad_input(ax):
    with pytest.raises(TypeError, match="plot takes"):
        rmt.plot([1, 2], ax=ax)
    with pytest.raises(ValueError, match="support above 0"):
        rmt.plot(rmt.Semicircle(), n=10, ax=ax, log=True)
