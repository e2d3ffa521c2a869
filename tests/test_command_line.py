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
from rmtsym.verification._formulas import FORMULAS, HEADLINES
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
