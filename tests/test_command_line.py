import subprocess
import sys

import pytest

import rmtsym as rmt
from rmtsym.__main__ import _main
from rmtsym.verification._formulas.formula import Formula


def test_a_part_of_the_catalogue(tmp_path):
    command = [sys.executable, "-m", "rmtsym", "two-coins"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "two-coins" in result.stdout
    assert "marchenko" not in result.stdout
    assert "1/1" in result.stderr
    assert (tmp_path / "rmtsym-formulas.png").read_bytes().startswith(b"\x89PNG")


def test_a_wrong_formula_fails_the_run(tmp_path, capsys):
    wrong = Formula(lambda: rmt.Semicircle(1.1), {}, str, against=rmt.Semicircle, n=300)
    assert _main(["--figure", str(tmp_path / "figure.png")], {"wrong": wrong}) == 1
    assert "FAILED" in capsys.readouterr().out


def test_an_unknown_name_lists_the_known_ones(capsys):
    with pytest.raises(SystemExit):
        _main(["nothing"])
    assert "marchenko-pastur" in capsys.readouterr().err
