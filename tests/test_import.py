"""`import rmtsym` loads what laws need, and the rest comes on first use."""

import ast
import pickle
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import rmtsym as rmt

FRESH = """
import pickle, sys
from concurrent.futures import ThreadPoolExecutor

import sympy, scipy.linalg, scipy.special
needed = set(sys.modules)
import rmtsym as rmt

names = dir(rmt)
print(sorted(set(sys.modules) - needed))
assert pickle.load(sys.stdin.buffer) == rmt.TracyWidom.wigner(9)
with ThreadPoolExecutor(8) as threads:
    list(threads.map(lambda name: getattr(rmt, name), names))
from rmtsym import *
assert {*rmt.__all__, "laws", "matrices", "plotting", "tracy_widom", "verification"} <= {*names}
assert "sklearn" not in sys.modules and "matplotlib" not in sys.modules
"""


def test_a_fresh_process():
    result = subprocess.run(
        [sys.executable, "-W", "error", "-c", FRESH],
        input=pickle.dumps(rmt.TracyWidom.wigner(9)),
        capture_output=True,
    )
    assert result.returncode == 0, result.stderr.decode()
    loaded = {tuple(name.split(".")[:2]) for name in ast.literal_eval(result.stdout.decode())}
    ours = {name[1] for name in loaded if name[0] == "rmtsym" and name[1:]}
    assert ours == {"_algebra", "_core", "_nodes", "_numerics", "ensembles", "laws"}
    assert {name[0] for name in loaded} - sys.stdlib_module_names <= {"flint", "rmtsym", "sympy"}


def test_editors_see_the_same_names():
    tree = ast.parse(Path(rmt.__file__).read_text("utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    declared = {alias.name: node.module for node in imports for alias in node.names}
    assert declared.keys() == set(rmt.__all__)
    for name, module in declared.items():
        assert getattr(rmt, name) is getattr(import_module(module), name)


def test_an_unknown_name():
    with pytest.raises(AttributeError, match="module 'rmtsym' has no attribute 'Verify'"):
        rmt.Verify  # noqa: B018
