"""Size, memory, threads and interrupts."""

import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import count

import flint
import numpy as np
import pytest
import sympy as sp

import rmtsym as rmt

W = rmt.MarchenkoPastur
c, m, z = sp.symbols("c m z")


def three():
    return rmt.Atoms([1, 3, 7]) @ W(0.1)


def nested(step, times=10**6):
    return reduce(lambda law, _: step(law), range(times), W(0.5))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: rmt.from_equation((m + z + 1) ** 1000 + m * z, m, z), "degree 1000.*limit is 24"),
        (lambda: rmt.from_r_transform(m ** (10**9), m), "r has degree"),
        (lambda: nested(lambda law: (law + 1) ** -1), "depth 201.*limit is 200"),
        (lambda: nested(lambda law: (law + 1) ** 2), "multiply to 1024.*limit is 576"),
        (lambda: three().moment(301), "limit is 300"),
        (lambda: (three() ** 24).moment(300), "moment 7200.*limit is 1000"),
        (lambda: three().matrix(10**6), "20000"),
        (lambda: three().rvs(10**12), "size would give"),
        (lambda: W(c).lambdify("pdf", (z, c))(np.ones((10**5, 1)), np.ones(10**5)), "in parts"),
    ],
)
def test_past_a_limit(request_, message):
    with pytest.raises(rmt.TooLargeError, match=message):
        request_()


def test_the_deepest_law_works():
    law = nested(lambda law: law.companion(0.99), 100)
    share = 0.99**100
    assert pickle.loads(pickle.dumps(law)) == law
    assert law.stieltjes(1j) == pytest.approx(share * W(0.5).stieltjes(1j) + (1 - share) * 1j)


@pytest.mark.parametrize("method", ["pdf", "stieltjes"])
def test_no_array_of_points_by_atoms_is_built_whole(method):
    law, x = rmt.Atoms(np.arange(1, 2001)) @ W(0.5), np.linspace(100, 3000, 2000)
    tracemalloc.start()
    try:
        getattr(law, method)(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 2000 * 2000 / 4


def answers(law):
    return [law.cdf(3), law.stieltjes(1e-30 + 2j), law.pdf(3, dps=30), law.moment(15)]


def test_threads_share_a_law():
    law, expected = three(), answers(three())
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answers, [law] * 4)) == [expected] * 4


@pytest.mark.parametrize("calls", [30, 1000, 5000, 9000])
def test_an_interrupt_leaves_a_law_usable(calls):
    law, counter, before = three(), count(), (flint.ctx.prec, np.geterr())

    def interrupt(frame, *_):
        if "_numerics" in frame.f_code.co_filename and next(counter) == calls:
            raise KeyboardInterrupt

    tracer = sys.gettrace()
    sys.settrace(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            answers(law)
    finally:
        sys.settrace(tracer)
    assert (flint.ctx.prec, np.geterr()) == before
    assert answers(law) == answers(three())
