import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

import rmtsym as rmt
from rmtsym import __main__ as command_line
from rmtsym.__main__ import _main, _say
from rmtsym.plotting._gallery import Panel, gallery
from rmtsym.verification._formulas import FORMULAS, HEADLINES, regression, theorems
from rmtsym.verification._formulas.formula import Formula
from rmtsym.verification._formulas.laws import by_powers

QUICK = Formula(rmt.Semicircle, {}, str, n=60)
WRONG = Formula(lambda: rmt.Semicircle(1.1), {}, str, against=rmt.Semicircle, n=300)


@pytest.fixture(autouse=True)
def _in_a_terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture
def drawn(monkeypatch):
    """The names of the panels that were asked for, of which only the first is drawn."""
    names = []

    def first_only(panels, seed):
        names.extend(panel.name for panel in panels)
        return gallery(panels[:1], seed)

    monkeypatch.setattr(command_line, "gallery", first_only)
    return names


def test_a_part_of_the_catalogue_through_a_pipe_that_lacks_the_symbols(tmp_path):
    command = [sys.executable, "-m", "rmtsym", "--demo", "two-coins"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = subprocess.run(
        command, capture_output=True, encoding="utf-8", check=True, env=environment
    )
    parts = r"\[1/1\] .*two-coins.*Matrix +A \+ B.*−1.*Formula +pdf\(x\) = .*Verdict +PASSED"
    assert re.search(parts, result.stdout, re.S)
    assert "marchenko" not in result.stdout
    assert (tmp_path / "rmtsym-formulas.png").read_bytes().startswith(b"\x89PNG")


def test_a_wrong_formula_fails_the_run(capsys):
    assert _main(["--figure", "figure.png"], {"wrong": WRONG}) == 1
    assert "0 of 1 passed. FAILED: wrong" in capsys.readouterr().out


def test_each_result_is_printed_before_the_next_starts_and_an_error_stops_none(capsys, drawn):
    def refused():
        assert "PASSED" in capsys.readouterr().out
        raise rmt.ConvergenceError("no root was found")

    formulas = {"first": QUICK, "refused": replace(QUICK, subject=refused), "last": QUICK}
    assert _main([], formulas) == 1
    assert re.search("no root was found.*2 of 3 passed", capsys.readouterr().out, re.S)
    assert drawn == ["first", "last"]


def test_a_crowded_figure_keeps_the_failures_and_the_headlines(monkeypatch, capsys, drawn):
    monkeypatch.setattr(command_line, "_MOST_PANELS", 2)
    _main([], {"other": QUICK, "semicircle": QUICK, "wrong": WRONG})
    assert drawn == ["wrong", "semicircle"]
    assert "2 of the 3" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "names"),
    [([], FORMULAS), (["--demo"], HEADLINES), (["--demo", "cusp"], ["cusp"])],
)
def test_the_list_names_what_would_run(arguments, names, capsys, tmp_path):
    assert _main(["--list", *arguments]) == 0
    assert re.findall(r"^\S+", capsys.readouterr().out, re.M) == [*names]
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["nothing"], "marchenko-pastur"), (["--seed", "-1"], "negative"), (["--figure", "a"], "png")],
)
def test_a_bad_argument_exits_with_2(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        _main(arguments)
    assert message in capsys.readouterr().err


def test_every_entry_has_a_title_of_its_own_and_words():
    assert len({formula.title for formula in FORMULAS.values()} - {""}) == len(FORMULAS)
    assert all(formula.words.endswith(".") for formula in FORMULAS.values())


def test_a_formula_is_wrapped_and_still_means_the_same(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "44")
    m, z = sp.symbols("m z")
    polynomial = sp.expand((m - z + 1) ** 4 - sp.prod(sp.symbols("factor:7")) * m**5)
    _say(by_powers(polynomial, m), "", 11, hanging=2)
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 44
    assert not any(line.endswith(("+", "-")) for line in lines)
    assert sp.expand(sp.sympify(" ".join(lines))) == polynomial


def printed(name):
    """An entry's subject, and the two sides of each line of its formula that is an equation."""
    subject = FORMULAS[name].subject()
    lines = FORMULAS[name].derive(subject).splitlines()
    return subject, [line.split(" = ") for line in lines if " = " in line]


def test_the_printed_quarter_circle_is_the_density_of_its_law():
    law, ((_, density),) = printed("quarter-circle")
    found = sp.sympify(density).subs({"c": 0.5, "x": 1.2})
    assert float(found) == pytest.approx(law.subs(*law.free_symbols, 0.5).pdf(1.2))


def test_the_printed_edges_are_those_of_the_law():
    model, ((polynomial, _),) = printed("inner-edge")
    roots = sp.Poly(sp.sympify(polynomial).subs("t", 2)).nroots()
    assert np.array(roots, float) == pytest.approx(model.law.subs(model.shift, 2).edges().ravel())


def test_the_printed_test_error_and_its_equations_give_the_prediction():
    model, ((_, error), *equations) = printed("random-features-ridgeless")
    near = replace(model, ridge=[1e-6, 1.0001e-6])
    taus = {"tau1": near.tau1(), "tau2": near.tau2()}
    values = {"ridge": 1e-6, **{name: tau[0] for name, tau in taus.items()}}
    error = sp.sympify(error, {"D": lambda tau: np.diff(taus[tau.name])[0] / 1e-10})
    assert float(error.subs(values)) == pytest.approx(model.test_error(), rel=2e-3)
    for left, right in equations:  # whose coefficients have four digits
        assert float(sp.sympify(f"({left})/({right})").subs(values)) == pytest.approx(1, rel=2e-3)


def test_the_printed_mean_of_the_kernel_is_that_of_its_law():
    formula = FORMULAS["network-kernel"]
    first, _, last = formula.derive(law := formula.subject()).splitlines()
    found = sp.sympify(first.split(" = ")[1]).subs(dict(re.findall(r"(\w+) = ([\d.]+)", last)))
    assert float(found) == pytest.approx(float(law.mean()), rel=1e-3)


def test_the_printed_theorem_for_fixed_data_gives_the_prediction():
    model, system = FORMULAS["fixed-data"].subject(), regression._train_error()
    values = {"Phi": model.activation.kernel(model.X), "y": model.y, "N": 100, "ridge": 0.1}
    (found,) = system.solve(
        {s: values[s.name] for s in system.free_symbols if s.name != "T"}
    ).values()
    assert found == pytest.approx(model.subs(model.ridge, 0.1).train_error())


def test_the_outlier_solves_its_printed_equation():
    (z,) = FORMULAS["theorem-outlier"].subject().locations
    (form,) = theorems._secular().solve({**theorems._VALUES, sp.Symbol("z"): z}).values()
    assert form == pytest.approx(-1 / 10)


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMULAS)
def test_the_words_name_every_symbol(name):
    formula = FORMULAS[name]
    words = set(re.findall(r"\w+", formula.words, re.ASCII))
    assert {symbol.name for symbol in formula.subject().free_symbols} - words == set()


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, own in FORMULAS.items() if own.sweep])
def test_the_simulated_points_lie_on_their_curves(name):
    formula = FORMULAS[name]
    (ax,) = gallery([Panel(name, formula, formula.run(0)[1])], 0).axes
    for curve, points in zip(ax.lines[:-1:2], ax.lines[1::2], strict=True):
        theory = np.interp(points.get_xdata(), *curve.get_data())
        assert np.abs(points.get_ydata() - theory).mean() < 0.1 * (theory.max() or 1)


@pytest.mark.slow
def test_the_demo(monkeypatch, capsys):
    figures = []
    monkeypatch.setattr(
        command_line, "gallery", lambda *given: figures.append(gallery(*given)) or figures[0]
    )
    assert _main(["--demo"]) == 0
    output = capsys.readouterr().out
    assert max(map(len, output.splitlines())) <= 80
    assert output.count("PASSED") == output.count("  Formula") == len(HEADLINES)
    panels = {ax.get_title(): ax for ax in figures[0].axes if ax.get_title()}
    assert len(panels) == len(HEADLINES)
    for ax in panels.values():
        assert not ax.containers  # which bars would have
        assert ax.get_legend().get_window_extent().width < ax.bbox.width
    x, error = panels[FORMULAS["random-features"].title].lines[0].get_data()
    assert x[error.argmax()] == pytest.approx(1, rel=0.1)
    assert error.max() > 2 * max(error[0], error[-1])
