"""The loss of SGD, and the errors of gradient flow on a mixture of two Gaussians."""

from dataclasses import replace

import numpy as np
import sympy as sp

from rmtsym.laws import Atoms, MarchenkoPastur
from rmtsym.models import SGD, GradientFlow
from rmtsym.verification._formulas.formula import Formula

c, s, step = sp.symbols("c s step", positive=True)


def _steps(model: SGD) -> str:
    return f"critical step = {model.critical_step()},  largest step = {model.max_step()}"


def _stopped() -> GradientFlow:
    model = GradientFlow(0.5, 2, 0.1)
    return replace(model, t=model.optimal_time())


def _error(model: GradientFlow) -> str:
    return f"test error = {model.test_error():.12g} at t = {float(model.t):.12g}"


FORMULAS = {
    "sgd-volterra": Formula(
        lambda: SGD(MarchenkoPastur(c), c, step, 0.5, t=2), {c: 0.5, step: 1}, _steps, n=150
    ),
    "sgd-limit": Formula(
        lambda: SGD(Atoms([1, 6]) @ MarchenkoPastur(0.5), 0.5, step, 0.5, t=20),
        {step: 0.5},
        lambda model: f"limit loss = {model.limit_loss()}",
        n=80,
    ),
    "gradient-flow-stopping": Formula(_stopped, {}, _error, n=150),
    "gradient-flow-limit": Formula(
        lambda: GradientFlow(c, s, t=1e6),
        {c: 2, s: 1},
        lambda model: f"test error at the end = {model.test_error(np.inf)}",
        n=150,
    ),
    "gradient-descent-decay": Formula(
        lambda: GradientFlow(0.5, 1, 0.1, weight_decay=0.5, step=0.1, t=2), {}, _error, n=150
    ),
}
