import matplotlib
import numpy as np
import pytest
import sympy as sp
from matplotlib.colors import same_color, to_hex
from matplotlib.figure import Figure

import rmtsym as rmt
from rmtsym.verification import Check, Report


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
    with pytest.raises(TypeError, match="label must be a string"):
        rmt.plot(rmt.Semicircle(), n=10, ax=ax, label=1)
    with pytest.raises(ValueError, match="color must be"):
        rmt.plot(rmt.Semicircle(), n=10, ax=ax, color="greenish")
    assert not ax.lines


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_laws_on_one_axes_get_their_own_colours_and_names_and_all_stay_in_view(ax):
    for variance in (0.01, 1, 1):
        rmt.plot(rmt.Semicircle(variance), n=40, rng=0, ax=ax)
    assert legend(ax) == ["Semicircle(1/100)", "Semicircle(1)", "Semicircle(1) (2)"]
    assert len({to_hex(line.get_color()) for line in ax.lines}) == 3
    for line, histogram in zip(ax.lines, ax.patches, strict=True):
        assert to_hex(histogram.get_facecolor()) == to_hex(line.get_color())
    assert ax.get_ylim()[1] > ax.lines[0].get_ydata().max()
    ax.clear()
    assert "theory" in legend(rmt.plot(rmt.Semicircle(), n=40, rng=0, ax=ax))


def test_models_on_one_axes_are_named_by_the_parameters_that_differ(ax):
    for ridge in (1, 2):
        rmt.plot(rmt.models.LinearRidge(1, ridge), n=10, rng=0, ax=ax)
    assert legend(ax)[2::3] == [f"Linear ridge (ridge = {ridge}): risk" for ridge in (1, 2)]


d, n, w = sp.symbols("d n w")
X, G = rmt.GaussianMatrix("X", n, d), rmt.GaussianMatrix("G", n, n) / sp.sqrt(n)
A, B = rmt.Semicircle(), rmt.MarchenkoPastur(0.5)
TITLES = {
    "Atoms(−1, 3)·Marchenko–Pastur(1/2)": rmt.Atoms([-1, 3]) @ B,
    "(Semicircle(1) − 3)⁻¹": (A - 3) ** -1,
    "Eigenvalues of XᵀX/n, d/n = 1/2": rmt.spectrum(X.T @ X / n, {d / n: 0.5}),
    "Singular values of X/√n, d/n = 1/2": rmt.singular_values(X / sp.sqrt(n), {d / n: 0.5}),
    "Eigenvalues of (G/√n)²/2": rmt.complex_spectrum(G**2 / 2),
    "AB + BA, where A = Semicircle(1), B = Marchenko–Pastur(1/2)": A @ B + B @ A,
    "Law with R(w) = w": rmt.from_r_transform(w, w),
    "Additive spike (law = Semicircle(1), strength = 2)": rmt.spikes.additive(A, 2),
    "Linear ridge (ridge = 1/10)": rmt.models.LinearRidge([0.5, 2], 0.1),
    "Random features (activation = t ↦ max(0, t), phi = 1/2,\nridge = 1/100)": (
        rmt.models.RandomFeatures(rmt.activations.relu, 0.5, [1, 2], 0.01)
    ),
}


@pytest.mark.parametrize("title", TITLES)
def test_a_title_is_in_words_and_the_usual_notation(ax, title):
    assert rmt.plot(TITLES[title], n=20, rng=0, ax=ax).get_title() == title
    ax.figure.draw_without_rendering()  # which warns of a glyph that the font lacks


@pytest.mark.parametrize("name", [r"$\nothing{$", "ℓ", "50%", "lambda", r"'\d'x", "a#b"])
def test_the_name_of_a_matrix_stays_as_it_was_typed(ax, name):
    law = rmt.spectrum(rmt.WignerMatrix(name, n) / sp.sqrt(n))
    assert name in rmt.plot(law, n=20, rng=0, ax=ax).get_title()
    ax.figure.draw_without_rendering()


def test_laws_in_the_plane_share_one_colour_bar_that_serves_the_denser(ax):
    for radius in 2, 1:
        rmt.plot(rmt.complex_spectrum(radius * G), n=20, rng=0, ax=ax)
    (_, bar), (wide, narrow) = ax.figure.axes, ax.collections
    assert wide.get_clim() == narrow.get_clim() == bar.get_ylim()
    assert bar.get_ylim()[1] > 1 / np.pi


def test_colours_do_not_repeat_past_the_palette(ax):
    for k in range(10):
        rmt.plot(rmt.Atoms([k]), n=2, ax=ax)
    assert len({to_hex(handle.get_color()) for handle in ax.get_legend().legend_handles}) == 10


def test_a_label_and_a_colour_are_kept_when_another_law_joins(ax):
    rmt.plot(rmt.MarchenkoPastur(2), n=40, rng=0, ax=ax, label="wide", color="green")
    assert legend(ax) == ["simulation, n = 40", "wide", "atom, with its mass"]
    assert all(same_color(line.get_color(), "green") for line in ax.lines)
    rmt.plot(rmt.Semicircle(), n=40, rng=0, ax=ax)
    assert legend(ax) == ["wide", "Semicircle(1)"]
    assert [same_color(line.get_color(), "green") for line in ax.lines] == [True, True, False]


def test_the_curves_of_a_model_share_its_colour_and_differ_in_their_dashes(ax):
    model = rmt.models.LinearRidge([0.5, 2], 0.1, 1)
    rmt.plot(model, n=20, rng=0, ax=ax, label="fit", color="C2")
    assert legend(ax)[:3] == ["fit: bias", "fit: variance", "fit: risk"]
    assert {line.get_color() for line in ax.lines} == {"C2"}
    assert len({line.get_linestyle() for line in ax.lines[:6:2]}) == 3


@pytest.mark.parametrize("text", [r"$\nothing{$", "_hidden"])
def test_a_label_stays_text_and_the_users_own_mathematics_stays_mathematics(ax, text):
    ax.plot([0, 1], label="$x^2$")
    rmt.plot(rmt.Semicircle(), n=20, rng=0, ax=ax, label=text)
    ax.figure.draw_without_rendering()
    is_parsed = {own.get_text(): own.get_parse_math() for own in ax.get_legend().get_texts()}
    assert (is_parsed[text], is_parsed["$x^2$"]) == (False, True)


def test_the_name_of_a_check_stays_text(ax):
    check = Check(r"$\nothing{$", 1, 1, 0.1, 1, 0.1)
    rmt.plot(Report(rmt.models.LinearRidge(0.5, 0.1), 10, 3, (check,)), ax=ax)
    ax.figure.draw_without_rendering()
    assert [label.get_text() for label in ax.get_yticklabels()] == [check.name]


def test_a_hard_edge_does_not_flatten_the_rest(ax):
    law = rmt.FussCatalan(2)
    rmt.plot(law, n=300, rng=0, ax=ax)
    assert ax.get_ylim()[1] < 6 * law.pdf(1)


def test_a_legend_takes_fewer_columns_rather_than_spill_out():
    ax = Figure(figsize=(4, 2.8), layout="constrained").subplots()
    for k in (1, 2):
        rmt.plot(rmt.Semicircle(k), n=20, rng=0, ax=ax, label=f"a rather long name for law {k}")
    ax.figure.draw_without_rendering()
    assert ax.get_legend().get_window_extent().width < ax.bbox.width
