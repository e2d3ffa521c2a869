"""The loss of SGD, and the errors of gradient flow on a mixture of two Gaussians."""

from dataclasses import replace

import numpy as np
import sympy as sp

from rmtsym.laws import Atoms, MarchenkoPastur
from rmtsym.models import SGD, GradientFlow
from rmtsym.verification._formulas.formula import Curve, Formula, Sweep, curve

c, s, step = sp.symbols("c s step", positive=True)


def _steps(model: SGD) -> str:
    return (
        f"critical step = {model.critical_step()}\nlargest step = {model.max_step()}\n"
        f"The loss itself solves a Volterra equation, in integrals over the spectrum."
    )


def _stopped() -> GradientFlow:
    model = GradientFlow(0.5, 2, 0.1)
    return replace(model, t=model.optimal_time())


def _error(model: GradientFlow) -> str:
    return (
        f"test error = P(N(0, 1) > E/sqrt(V)) = {model.test_error():.6g} "
        f"at t = {float(model.t):.6g}\n"
        f"where the mean E and the variance V of a new sample's margin are integrals over the "
        f"Marchenko–Pastur law."
    )


def _losses() -> Sweep:
    def loss(rate: float) -> Curve:
        return curve(lambda t: SGD(MarchenkoPastur(0.5), 0.5, rate, 0.5, t=t), "loss", 100)

    curves = {f"step = {rate:g}": loss(rate) for rate in (0.25, 1, 2.5)}
    return Sweep("epochs", "loss", np.linspace(0, 6, 121), curves)


def _overfitting() -> Sweep:
    model = _stopped()
    curves = {
        name.replace("_", " "): curve(lambda t: replace(model, t=t), name, 150)
        for name in ("test_error", "train_error")
    }
    return Sweep("training time", "error", np.geomspace(0.03, 300, 121), curves, "log", trials=16)


FORMULAS = {
    "sgd-volterra": Formula(
        lambda: SGD(MarchenkoPastur(c), c, step, 0.5, t=2),
        {c: 0.5, step: 1},
        _steps,
        n=150,
        title="The loss of stochastic gradient descent",
        words=(
            "SGD on least squares, one row at a time, with the learning rate step/samples. The "
            "data are white and Gaussian, with c unknowns for each sample. The loss is checked "
            "after two epochs. Past the critical step the noise of SGD sets the pace, and past "
            "the largest it diverges."
        ),
        sweep=_losses,
    ),
    "sgd-limit": Formula(
        lambda: SGD(Atoms([1, 6]) @ MarchenkoPastur(0.5), 0.5, step, 0.5, t=20),
        {step: 0.5},
        lambda model: f"limit loss = {model.limit_loss()}",
        n=80,
        title="Where stochastic gradient descent ends",
        words=(
            "SGD on least squares, one row at a time, with the learning rate step/samples. The "
            "data have the variances 1 and 6, and two samples for each unknown. The loss is "
            "checked after 20 epochs."
        ),
    ),
    "gradient-flow-stopping": Formula(
        _stopped,
        {},
        _error,
        n=150,
        title="Stopping early",
        words=(
            "A sample is y·μ plus white noise, with the label y = ±1. Here ‖μ‖² = 2, and there "
            "are two samples for each dimension. A linear classifier is trained by gradient "
            "flow on the squared loss. Its test error is least at a time t, after which it "
            "overfits."
        ),
        sweep=_overfitting,
    ),
    "gradient-flow-limit": Formula(
        lambda: GradientFlow(c, s, t=1e6),
        {c: 2, s: 1},
        lambda model: f"test error at the end = {model.test_error(np.inf)}",
        n=150,
        title="Training to the end",
        words=(
            "A sample is y·μ plus white noise, with the label y = ±1. Here s = ‖μ‖², and there "
            "are c dimensions for each sample. A linear classifier is trained by gradient flow "
            "on the squared loss, until it stops moving."
        ),
    ),
    "gradient-descent-decay": Formula(
        lambda: GradientFlow(0.5, 1, 0.1, weight_decay=0.5, step=0.1, t=2),
        {},
        _error,
        n=150,
        title="Gradient descent with weight decay",
        words=(
            "A sample is y·μ plus white noise, with the label y = ±1. Here ‖μ‖ = 1, and there "
            "are two samples for each dimension. A linear classifier takes steps of 0.1 on the "
            "squared loss, with a weight decay of 0.5, until the time t."
        ),
    ),
}
