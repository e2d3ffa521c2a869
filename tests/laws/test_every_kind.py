"""Every kind of law takes every operation, and every pass over the tree knows every node class."""

import inspect
import pickle
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from scipy import stats

import rmtsym as rmt
from rmtsym import Atoms, MarchenkoPastur, Semicircle, Uniform, covariance
from rmtsym._nodes.grouped import LargeGrouped
from rmtsym._nodes.node import Node
from rmtsym._numerics.pencil.solver import PencilSolver

x, m, z, d, n = sp.symbols("x m z d n")
v = sp.Symbol("v", positive=True)
slow = pytest.mark.slow


def by_dyson_equation():
    node = covariance.variance_profile(np.kron([[1, 2], [3, 1]], np.ones((3, 1), int)))._node
    return rmt.Law._of(LargeGrouped(node.covariances, node.sizes, node.columns))


def by_pencil():
    """The law A @ B @ A, kept from the simpler solvers that it has."""
    a, b = Atoms([1, 2]), MarchenkoPastur(0.25)
    law = a.copy() ** 2 @ b.copy()
    word = rmt.spectrum(
        (root := rmt.InvariantMatrix("A", a, d)) @ rmt.InvariantMatrix("B", b, d) @ root
    )
    vars(word._node).update(_branch=None, _tree=None)
    assert isinstance(word._node.solver, PencilSolver)
    return word, law


# Each law that is solved in double precision, and the same law in any precision.
KINDS = {
    "distribution": lambda: (rmt.from_distribution(stats.semicircular(3, 2)), Semicircle() + 3),
    "density": lambda: (rmt.from_density(sp.S.Half, x, (1, 3)), Uniform(1, 3)),
    "function": lambda: ((Semicircle() + 3).map(lambda t: 4 / t), 4 * (Semicircle() + 3) ** -1),
    "grouped samples": lambda: (
        by_dyson_equation(),
        covariance.variance_profile(np.kron([[1, 2], [3, 1]], np.ones((3, 1), int))),
    ),
    "pencil": by_pencil,
    "composition": lambda: (
        rmt.from_distribution(stats.uniform(1, 2)) @ MarchenkoPastur(0.25),
        Uniform(1, 3) @ MarchenkoPastur(0.25),
    ),
    "many copies": lambda: (
        rmt.free_product(MarchenkoPastur(0.02), copies=9),
        rmt.free_product(*[MarchenkoPastur(0.02)] * 9),
    ),
}
OPERATIONS = {
    "affine": lambda law: 1 - 2 * law,
    "sum": lambda law: law + Semicircle(),
    "product": lambda law: law @ MarchenkoPastur(2),
    "signed product": lambda law: Atoms([-1, 2]) @ law,
    "square": lambda law: (law - 2) ** 2,
    "inverse": lambda law: law**-1,
    "root": lambda law: law**0.5,
    "modulus": lambda law: abs(law - 2),
    "map": lambda law: law.map(np.log),
    "mixture": lambda law: rmt.Mixture([law, Semicircle(), Atoms([2])]),
    "compress": lambda law: law.compress(0.3),
    "companion": lambda law: law.companion(0.5),
    "jumps": lambda law: rmt.CompoundFreePoisson(3, law),
    "population": lambda law: covariance.sample_covariance(law, 0.5),
    "signal": lambda law: covariance.information_plus_noise(law, 0.5, 1),
    "sum of copies": lambda law: rmt.free_sum(law, copies=50),
    "product of copies": lambda law: rmt.free_product(law, copies=2),
}
QUICK = {("grouped samples", "sum"), ("density", "compress"), ("distribution", "mixture")}


@cache
def pair(kind):
    return KINDS[kind]()


@pytest.mark.parametrize(
    ("kind", "operation"),
    [
        pytest.param(kind, operation, marks=() if (kind, operation) in QUICK else slow)
        for kind in KINDS
        for operation in OPERATIONS
    ],
)
def test_every_kind_takes_every_operation(kind, operation):
    law, twin = map(OPERATIONS[operation], pair(kind))
    points = twin.ppf([0.03, 0.31, 0.77, 0.98]) * (1 + 1e-3) + 1e-3
    assert_allclose(law.pdf(points), twin.pdf(points), rtol=1e-8, atol=1e-12)
    assert_allclose(law.cdf(points), twin.cdf(points), atol=1e-8)
    assert_allclose(law.stieltjes(points + 0.01j), twin.stieltjes(points + 0.01j), rtol=1e-8)
    assert_allclose(law.edges(), twin.edges(), rtol=1e-8, atol=1e-10)
    assert law.atoms() == twin.atoms()


@pytest.mark.parametrize(
    "kind", [k if k == "distribution" else pytest.param(k, marks=slow) for k in KINDS]
)
def test_every_kind_has_outliers_serves_as_a_population_and_is_exported(kind):
    law, twin = pair(kind)
    spikes = [
        lambda bulk: rmt.spikes.additive(bulk, [-9, 0.01, 12]),
        lambda bulk: rmt.spikes.multiplicative(bulk, [0.01, 8]),
        lambda bulk: rmt.spikes.population(bulk, 0.25, 40),
    ]
    for spike in spikes:
        for name in "location", "overlap", "threshold":
            found, true = (getattr(spike(bulk), name)() for bulk in (law, twin))
            assert_allclose(found, true, rtol=1e-8, atol=1e-10, err_msg=name)
    risk, true = (rmt.models.LinearRidge(2, 0.1, 1, population=p).risk() for p in (law, twin))
    assert risk == pytest.approx(true, rel=1e-8)
    matrix = rmt.InvariantMatrix("C", law, d)
    trace = rmt.derive({m: sp.Trace((matrix + sp.Identity(d)).inv()) / d}).solve()[m]
    assert trace == pytest.approx(twin.stieltjes(-1).real, rel=1e-8)
    module, points = {}, twin.ppf([0.2, 0.9])
    exec(law.to_source(), module)
    assert_allclose(module["pdf"](points), twin.pdf(points), rtol=1e-8)
    assert_allclose(module["cdf"](points), [0.2, 0.9], atol=1e-8)


def test_an_unbounded_law_is_exported():
    module, points = {}, np.array([-50, -3, 0.2, 7])
    exec(rmt.from_distribution(stats.norm()).to_source(), module)
    assert_allclose(module["pdf"](points), stats.norm.pdf(points), rtol=1e-10)
    assert_allclose(module["cdf"](points), stats.norm.cdf(points), atol=1e-13)


# ---- The passes over the tree


def examples():
    """Laws with the symbol v, among whose nodes is every class."""
    a, b, atoms, data = (
        Semicircle(v),
        MarchenkoPastur(v),
        Atoms([1, v]),
        rmt.GaussianMatrix("X", d, n),
    )
    dense = [[[2, 1], [1, 2]], [[1, 0], [0, 3]]]
    first, second = (rmt.CovarianceMatrix(name, d) for name in "AB")
    return [
        *(a + rmt.RankOne(2, 3), atoms @ b, (b + 1) ** -1, a**2, b.compress(0.5), b.companion(0.5)),
        *(rmt.Arcsine(0, v), rmt.KestenMcKay(v + 2), rmt.Wachter(v, 0.5), v * rmt.FussCatalan(2)),
        *(rmt.CompoundFreePoisson(v, [1, 2]), rmt.Mixture([a, Uniform(0, v)])),
        *(rmt.from_r_transform(v * x, x), rmt.from_density(1 / v, x, (0, v))),
        *(v * rmt.from_distribution(stats.expon()), b**0.5, a.map(sp.tanh), a.map(np.tanh)),
        *(rmt.free_sum(b, copies=3), rmt.free_product(b, copies=2)),
        *(a @ a + a, b @ atoms @ b, atoms @ b - atoms, rmt.spectrum(data @ data.T / n, {v: d / n})),
        covariance.information_plus_noise(Atoms([1]), 0.5, v),
        covariance.information_plus_noise(Atoms([0, 0, 1]), 2, v),
        covariance.per_sample([[1, 2], [v, 1]], [3, 3]),
        covariance.per_sample([[1, v]], [3]),
        v
        * rmt.spectrum(
            first @ data @ data.T @ first + second, values={first: dense[0], second: dense[1], n: 3}
        ),
        v * covariance.per_sample(dense, [3, 4]),
        rmt.spectrum(rmt.WignerMatrix("A", d) * v / sp.sqrt(d) + data @ data.T / n, {d / n: 2}),
    ]


def concrete_classes(base=Node):
    for cls in base.__subclasses__():
        yield from concrete_classes(cls)
        if not inspect.isabstract(cls) and cls.__module__.startswith("rmtsym"):
            yield cls


def test_the_examples_have_every_node_class():
    seen = {type(node) for law in examples() for node in law._node.walk()}
    # These are only bases, or exist for a moment inside another node's work.
    internal = {"_Anonymous", "_Sandwich", "_Density", "_Copies", "Literal"}
    assert {cls.__name__ for cls in {*concrete_classes()} - seen} <= internal


@slow
@pytest.mark.parametrize("index", range(len(examples())))
def test_each_pass_handles_each_class_or_refuses_it(index):
    law = examples()[index]
    numbers = law.subs({v: 0.25})
    assert pickle.loads(pickle.dumps(law)) == law == law.copy()
    assert sp.latex(law)
    assert "Let A" in law.derivation().text()
    with suppress(rmt.NoClosedFormError):
        masses = {k.subs(v, 0.25): sp.S(w).subs(v, 0.25) for k, w in law.atoms().items()}
        assert float(sum(masses.values())) == pytest.approx(float(sum(numbers.atoms().values())))
    module, point = {}, numbers.ppf(0.8) + 1e-3
    with suppress(rmt.NoClosedFormError):
        exec(law.to_source(), module)
        assert module["pdf"](point, 0.25) == pytest.approx(numbers.pdf(point), rel=1e-8)
    exec(numbers.to_source(), module)
    assert module["cdf"](point) == pytest.approx(numbers.cdf(point), rel=1e-10)


def test_models_spikes_and_verification_never_touch_a_node():
    root = Path(rmt.__file__).parent
    packages = "models", "spikes", "verification", "estimators", "plotting"
    files = [file for package in packages for file in (root / package).rglob("*.py")]
    assert [
        f.name for f in files if re.search(r"\._(node|solvable|closed)\b", f.read_text("utf-8"))
    ] == []
