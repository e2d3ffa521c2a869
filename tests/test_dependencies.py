"""Settings of sympy, mpmath and FLINT that hold for the whole process."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import flint
import mpmath
import numpy as np
import pytest
import sympy as sp

import rmtsym as rmt

WITHOUT_FLINT = """
import sympy as sp, rmtsym as rmt
from sympy.external.gmpy import GROUND_TYPES

c = sp.Symbol("c")
assert GROUND_TYPES == "python"
assert rmt.MarchenkoPastur(0.25).support() == ((sp.Rational(1, 4), sp.Rational(9, 4)),)
moment = rmt.MarchenkoPastur(c).moment(3)
assert not moment.has(sp.Float) and sp.expand(moment) == c**2 + 3 * c + 1
"""


def test_results_stay_exact_when_sympy_does_not_use_flint():
    environment = {**os.environ, "SYMPY_GROUND_TYPES": "python"}
    result = subprocess.run(
        [sys.executable, "-W", "error", "-c", WITHOUT_FLINT], env=environment, capture_output=True
    )
    assert result.returncode == 0, result.stderr.decode()


def test_threads_put_the_precisions_back():
    ratios = [sp.erf(sp.Rational(k, 97)) for k in range(1, 25)]
    before, interval = (mpmath.mp.prec, flint.ctx.prec), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # so that evaluations overlap
    try:
        with ThreadPoolExecutor(4) as threads:
            densities = list(threads.map(lambda c: rmt.MarchenkoPastur(c).pdf(1), ratios))
    finally:
        sys.setswitchinterval(interval)
    assert (mpmath.mp.prec, flint.ctx.prec) == before
    c = np.array(ratios, dtype=float)
    assert densities == pytest.approx(np.sqrt(4 / c - 1) / (2 * np.pi), rel=1e-13, abs=0)
