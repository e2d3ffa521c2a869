import subprocess
import sys

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Semicircle, Uniform

c, s, v, w = sp.symbols("c s v w")
VALUES = {c: 0.5, s: 1, v: 2}

ALONE = """
import sys
sys.modules.update(dict.fromkeys(["rmtsym", "sympy", "mpmath", "flint"]))
import numpy as np, exact, symbolic
x, z = np.load("x.npy"), np.load("z.npy")
np.savez("found", pdf=exact.pdf(x), cdf=exact.cdf(x), stieltjes=exact.stieltjes(z),
         symbolic_pdf=symbolic.pdf(x, 0.5, 1, 2),
         symbolic_stieltjes=symbolic.stieltjes(z, 0.5, 1, 2))
"""


def module_of(law):
    names = {}
    exec(law.to_source(), names)
    return names


def points_for(law):
    low, high = law.ppf([0.01, 0.99])
    x = low + (high - low) * np.linspace(-0.31, 1.3, 60)
    return x, np.concatenate([x, x[::7] + 1e-3j, x[::7] - 2j, [1e9]])


def test_three_wisharts_in_a_process_without_the_library(tmp_path):
    symbolic = MarchenkoPastur(c) @ MarchenkoPastur(s) @ MarchenkoPastur(v)
    law = symbolic.subs(VALUES)
    x, z = points_for(law)
    (tmp_path / "exact.py").write_text(law.to_source())
    (tmp_path / "symbolic.py").write_text(symbolic.to_source())
    np.save(tmp_path / "x", x)
    np.save(tmp_path / "z", z)
    subprocess.run([sys.executable, "-W", "error", "-c", ALONE], cwd=tmp_path, check=True)
    with np.load(tmp_path / "found.npz") as found:
        for name in found:
            method = name.removeprefix("symbolic_")
            expected = getattr(law, method)(z if method == "stieltjes" else x)
            assert_allclose(found[name], expected, rtol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(
    "symbolic",
    [
        MarchenkoPastur(v, c),
        rmt.Wachter(c, c / 2),
        Atoms(range(1, 9)) @ MarchenkoPastur(c / 20),
        Atoms([-s, 1]) + Semicircle(c),
        Semicircle() @ MarchenkoPastur(c),
        Uniform(0, v) - Semicircle(c),
        MarchenkoPastur(s) ** -1,
        (Semicircle(s) + 1) ** 3,
        rmt.Mixture([Semicircle(v), MarchenkoPastur(c), Atoms([9])]),
        (MarchenkoPastur(v) + Semicircle()).compress(c),
        rmt.CompoundFreePoisson(v, [-1, 2]),
        rmt.from_r_transform(1 / (1 - c * w) + s * w, w) @ Atoms([1, 2]),
        rmt.covariance.information_plus_noise([0, 4], c, s),
    ],
    ids=str,
)
def test_every_kind_of_law(symbolic):
    values = {symbol: VALUES[symbol] for symbol in sorted(symbolic.free_symbols, key=str)}
    law = symbolic.subs(values)
    x, z = points_for(law)
    for module, arguments in ((module_of(symbolic), values.values()), (module_of(law), ())):
        assert_allclose(module["pdf"](x, *arguments), law.pdf(x), rtol=1e-10)
        assert_allclose(module["stieltjes"](z, *arguments), law.stieltjes(z), rtol=1e-10)
    assert_allclose(module["cdf"](x), law.cdf(x), rtol=1e-10)


def test_arguments_broadcast_and_are_checked():
    law = Atoms([1, 3]) @ MarchenkoPastur(c)
    module = module_of(law)
    expected = [law.subs({c: ratio}).pdf([0, 1, 2]) for ratio in (0.5, 1, 2)]
    assert_allclose(module["pdf"]([0, 1, 2], [[0.5], [1], [2]]), expected, rtol=1e-10)
    assert np.ndim(module["pdf"](1, c=2)) == 0
    for call, message in [
        (lambda: module["pdf"](1, -1), "c > 0"),
        (lambda: module["pdf"](np.nan, 1), "NaN"),
        (lambda: module["stieltjes"](0, 2), "off its atoms"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    "name", ["lambda", "x", "np", 'a"b', '"""\nraise SystemExit', "h1", "abs", "1"]
)
def test_any_name_is_harmless(name):
    symbol, other = sp.Symbol(name), sp.Symbol(name + "_")
    for law in (MarchenkoPastur(symbol, other), MarchenkoPastur(symbol) + Semicircle(other)):
        module = module_of(law)
        assert list(module["PARAMETERS"].values()) == [name, name + "_"]
        expected = law.subs({symbol: 0.5, other: 2}).pdf(1)
        assert module["pdf"](1, 0.5, 2) == pytest.approx(expected, rel=1e-10)
