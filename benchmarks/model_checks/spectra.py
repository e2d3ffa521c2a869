"""A network's Hessian, the circular law, and outliers."""

import numpy as np
import sympy as sp
from mpmath import mp, mpf

import rmtsym as rmt
from rmtsym import models

from .cases import Dependent, check, decades, fraction, one_of, paired, ratio, size, times, wide
from .precise import TINY, exact, root


@check(
    cases=80,
    digits=200,
    kind=one_of("wigner", "product_wishart"),
    phi=one_of(ratio, ratio, times(2, ratio)),
    share=ratio,
)
def hessian(kind, phi, share):
    """The energy is a share of the critical one, if that is positive (Pennington & Bahri 2017)."""
    f, z = mpf(phi), TINY * 1j
    critical = (1 - 20 * f - 8 * f**2 + (1 + 8 * f) ** 1.5) / 16 if f < 1 else 0
    if kind != "wigner" and f < 1:
        b = 1 - 40 * f - 12 * f**2 + 32 * f**3 - 8 * f**4
        critical = (b + (1 + 16 * f - 8 * f**2) ** 1.5) / (4 * f * (1 - f) ** 3)
    e = mpf(float(share * (critical or 1)))
    terms = [2 * e * f, -2 * e - f * z, z + f - 1, -1]
    if kind != "wigner":
        terms = [
            e * f**3 * z,
            e * f**2 * (2 - f - z),
            f * (e * (f - 1) - 2 * z),
            2 * (z + f - 1),
            -2,
        ]
    model, index = models.Hessian(sp.Rational(float(e)), sp.Rational(phi), kind), 1 / (2 * f)
    if kind == "wigner" or f < 2:
        g, a = min(mp.polyroots(terms, 500, extraprec=500), key=mp.im), f * mp.sqrt(e / 2)
        rest = -e * g**2 if kind == "wigner" else (mp.log(1 - a * g) + mp.log(1 + a * g)) / (2 * f)
        index = mp.chop(1 - mp.im(z * g - mp.log(g) + mp.log(1 - f * g) / f + rest) / mp.pi, 1e-50)
    return paired(model, "critical_energy index", [critical, index])


@check(cases=30, digits=30, radius=one_of(size, decades(200)), share=fraction)
def circular_law(radius, share):
    density = 1 / (mp.pi * mpf(radius) ** 2)
    return paired(models.CircularLaw(radius), "pdf", [density], 1j * share * radius)


# Each strength below is a multiple of the threshold, or of the bulk's scale if there is none.


@check(cases=60, digits=100, variance=wide, strength=ratio, sign=one_of(-1, 1))
def additive_spike(variance, strength, sign):
    """On the semicircle (Benaych-Georges & Nadakuditi 2011)."""
    spike = rmt.spikes.additive(rmt.Semicircle(variance), theta := sign * strength * variance**0.5)
    v, theta = mpf(variance), sign * max(abs(mpf(theta)), mp.sqrt(variance))
    references = sign * mp.sqrt(v), theta + v / theta, mp.chop(1 - v / theta**2)
    return paired(spike, "threshold location overlap", references)


@check(cases=60, digits=100, c=ratio, strength=ratio)
def multiplicative_spike(c, strength):
    """On Marchenko–Pastur (Baik & Silverstein 2006; Paul 2007)."""
    spike = rmt.spikes.multiplicative(rmt.MarchenkoPastur(c), theta := strength * c**0.5)
    theta = max(mpf(theta), mp.sqrt(c))
    overlap = mp.chop(1 - c / theta**2) / (1 + c / theta)
    references = mp.sqrt(c), (1 + theta) * (1 + c / theta), overlap
    return paired(spike, "threshold location overlap", references)


@check(cases=60, digits=100, c=ratio, strength=ratio)
def signal_spike(c, strength):
    """In white noise (Benaych-Georges & Nadakuditi 2012)."""
    spike = rmt.spikes.signal_plus_noise(c, snr := strength * c**0.5)
    s = max(mpf(snr), mp.sqrt(c))
    gain = mp.chop(1 - c / s**2)
    references = (1 + s) * (c + s) / s, gain / (1 + c / s), gain / (1 + 1 / s)
    return paired(spike, "location overlap sample_overlap", references)


@check(cases=40, digits=100, width=wide, strength=ratio)
def spike_on_a_flat_bulk(width, strength):
    """The transform is a logarithm, so the outlier is found by the numerical solver."""
    spike = rmt.spikes.additive(rmt.Uniform(0, width), theta := max(strength, 0.05) * width)
    a = mpf(width) / theta
    return paired(spike, "location overlap", [-width / mp.expm1(-a), (a / 2 / mp.sinh(a / 2)) ** 2])


def slope(t, c, height):
    """That of an outlier's location in its population value, at a height above the others."""
    return 1 - c * np.mean((t / (max(t) - t + height)) ** 2)


def critical_height(t, c):
    return root(lambda height: slope(t, c, height), 1e-40, 1e40)


def spiked_value(rng, other, c):
    t = exact([1, other])
    return float(max(t) + ratio(rng) * critical_height(t, c)) * (1 + 1e-13)


@check(cases=40, digits=100, other=wide, c=ratio, value=Dependent(spiked_value))
def population_spike(other, c, value):
    """Above a population of the values 1 and ``other`` (Bai & Yao 2012)."""
    spike, t = rmt.spikes.population(rmt.Atoms([1, other]), c, value), exact([1, other])
    alpha = max(mpf(value), critical := max(t) + critical_height(t, c))
    gain = 1 + c * np.mean(t / (alpha - t))
    overlap = slope(t, c, alpha - max(t)) / gain if value > critical else 0
    return paired(spike, "threshold location overlap", [critical, alpha * gain, overlap])
