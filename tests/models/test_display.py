"""How a notebook shows a model: its name over a table of its parameters."""

import re
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np
import pytest
import sympy as sp
from IPython.core.formatters import DisplayFormatter
from matplotlib.mathtext import MathTextParser

import rmtsym as rmt
from rmtsym import models
from rmtsym.activations import relu
from rmtsym.models import Model, Parameter, positive

u = sp.Symbol("u")
MIXTURE = rmt.GaussianMixture([[0] * 20, [0.3] * 20], [1, 1])


@dataclass(frozen=True, eq=False, repr=False)
class Named_Model(Model):
    signal_power: Parameter
    label: object = None

    _rules: ClassVar = {"signal_power": positive}
    _predictions = _plotted = ("slow",)

    def slow(self):
        raise AssertionError("a display must not predict")

    def _simulate(self, n, rng):
        raise AssertionError("a display must not simulate")


def table(model):
    """The title and the rows of the one rich form that IPython makes of a model."""
    shown, _ = DisplayFormatter().format(model)
    assert shown.keys() == {"text/plain", "text/latex"}
    pattern = r"\$\$\\begin\{array\}\{ll\} (.*) & \\\\ \\hline (.*) \\end\{array\}\$\$"
    title, body = re.fullmatch(pattern, shown["text/latex"]).groups()
    return title, [tuple(row.split(" & ")) for row in body.split(r" \\[3pt] ")]


def test_a_model_shows_its_name_and_each_parameter_as_mathematics():
    c, ridge = sp.symbols("c lambda", positive=True)
    model = models.LinearRidge(c / 2, ridge, 0.25, population=rmt.MarchenkoPastur(c))
    title, rows = table(model)
    assert title == r"\textbf{LinearRidge}"
    assert rows[:4] == [
        (r"\text{ratio}", r"c = \frac{c}{2}"),
        (r"\text{ridge}", r"\lambda"),
        (r"\text{noise variance}", r"\sigma^2 = \frac{1}{4}"),
        (r"\text{signal}", "R = 1"),
    ]
    assert rows[4][1] in model.population._repr_latex_()


@pytest.mark.parametrize(
    "model",
    [
        models.CircularLaw(2),
        models.UnitCircleLaw(),
        models.Hessian(1, 0.5),
        models.FixedDataFeatures(relu, np.eye(8), np.ones(8), 4, 0.1),
        models.NeuralTangentKernel(relu, 1, [1, 2], 0),
        models.SGD(rmt.MarchenkoPastur(0.5), 0.5, 1),
        models.GradientFlow(0.5, 4),
        models.ConjugateGradients(4, 8),
        models.Kaczmarz(np.eye(2), [1, 2], 3),
        models.LaplacianClustering(sp.exp(-u / 2), MIXTURE, 2),
        models.LaplacianRegularization(sp.exp(-u / 2), MIXTURE, 1, 2, label_shares=[1, 2]),
        models.CenteredKernelRegularization(1, 1, 1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_field_has_a_row_that_can_be_typeset(model):
    _, rows = table(model)
    assert len(rows) == len(fields(model))
    assert model._notation.keys() <= {field.name for field in fields(model)}
    for name, value in rows:
        assert MathTextParser("path").parse(f"${name} {value}$").width > 0


def test_a_short_array_is_listed_and_any_other_gives_its_shape():
    assert table(Named_Model([0.1, 1 / 3]))[1][0][1] == r"\left[0.1,\ 0.333333\right]"
    assert table(Named_Model(np.ones((2, 500))))[1][0][1] == (
        r"\left[2 \times 500\text{ array}\right]"
    )


@pytest.mark.parametrize(("option", "cell"), [(2, "2"), (True, r"\text{True}"), ("a", r"\text{a}")])
def test_an_option_is_a_number_or_a_word(option, cell):
    assert table(Named_Model(1, option))[1][1] == (r"\text{label}", cell)


def test_a_users_text_stays_text():
    text = r"<b>50% & $x_1$}\\end{array}"
    safe = r"\text{\textless{}b>50\% \& \$x\_1\$\}\textbackslash{}\textbackslash{}end\{array\}}"
    title, rows = table(Named_Model(sp.Symbol(text), label=text))
    assert title == r"\textbf{Named\_Model}"
    assert rows == [(r"\text{signal power}", safe), (r"\text{label}", safe)]


def test_a_subclass_keeps_its_own_display():
    class Theorem(Named_Model):
        def _repr_latex_(self):
            return "$x = 1$"

    shown, _ = DisplayFormatter().format(Theorem(1))
    assert shown.keys() == {"text/plain", "text/latex"}
    assert shown["text/latex"] == "$x = 1$"
