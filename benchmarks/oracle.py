"""A second route to a law's transform, in 900 bits or more, that shares no code with rmtsym.

A model is a nested tuple, such as ("sum", ("semicircle", 1), ("wishart", 2)). Leaves are closed
forms. A free operation evaluates its first operand at a point ω, which is the fixed point of a map
of a half plane into itself. Such a point is unique, so a root of the equations is the true one if
every ω lies on the same side of the axis as its z. With added noise, z·m must lie there too.
"""

from collections import deque
from fractions import Fraction

from flint import acb, acb_mat, arb, ctx, fmpq


class LostError(Exception):
    """The path could not be followed."""


def _rounded(part):
    if isinstance(part, tuple | list):
        return [*map(_rounded, part)]
    return part if isinstance(part, str) else acb(fmpq(*Fraction(part).as_integer_ratio()))


def _energy(model, z, unknowns, log):
    """h = z − 1/G. For each unknown, ``log`` gains whether it is on its side, and its image."""

    def cauchy(part, point):
        return 1 / (point - _energy(part, point, unknowns, log))

    match model:
        case "semicircle", variance:
            radius = 2 * variance.sqrt()
            return 2 * variance / (z + (z - radius).sqrt() * (z + radius).sqrt())
        case "wishart", c:
            root = (z - (1 - c.sqrt()) ** 2).sqrt() * (z - (1 + c.sqrt()) ** 2).sqrt()
            return 2 * z / (z + 1 - c + root)
        case "uniform", low, high:
            return z - (high - low) / ((z - low) / (z - high)).log()
        case "atoms", values, weights:
            return z - 1 / sum(w / (z - t) for t, w in zip(values, weights, strict=True))
        case ("cauchy",):
            return acb(0, -1 if z.imag > 0 else 1)
        case ("normal",):
            turn = acb(0, -1 if z.imag > 0 else 1)
            scaled = (-z * z / 2).exp() * (turn * z / arb(2).sqrt()).erfc()
            return z - 1 / (turn * (arb.pi() / 2).sqrt() * scaled)
        case ("exponential",):
            with ctx.workprec(4 * ctx.prec):  # its series can cancel in most of the bits
                return z + z.mid().exp() / (-z.mid()).expint(1)
        case "pareto", b:
            return z + (b + 1) / (b * z.hypgeom_2f1(1, b + 1, b + 2))
        case "beta", a, b:
            return z - z / (1 / z).hypgeom_2f1(1, a, a + b)
        case "sum of copies", inner, copies:
            corner = "corner", inner, 1 / copies
            return _energy(("affine", corner, copies, 0), z, unknowns, log)
        case "product of copies", inner, copies:
            rest = ("product of copies", inner, copies - 1) if copies.real > 2 else inner
            return _energy(("product", rest, inner), z, unknowns, log)
        case "affine", inner, scale, offset:
            return scale * _energy(inner, (z - offset) / scale, unknowns, log) + offset
        case "inverse", inner:
            return 1 / _energy(inner, 1 / z, unknowns, log)
        case "square", inner:
            root = 1j * (-z).sqrt()
            return z - 2 * root / (cauchy(inner, root) - cauchy(inner, -root))
        case "mixture", first, second, share:
            return z - 1 / (share * cauchy(first, z) + (1 - share) * cauchy(second, z))
    kind, first, other, *rest = model
    b = unknowns.popleft() if unknowns else acb(1)
    match kind:
        case "sum" | "poisson":
            omega = z - b
        case "product":
            omega = z / b
        case "corner":
            omega = b + (z - b) / other
        case "noisy":  # Dozier & Silverstein (2007)
            (variance,) = rest
            factor = 1 - variance * other / (z - b)
            omega = factor * (factor * z - variance * (1 - other))
    sided = [omega, z / (b - z)] if kind == "noisy" else [omega]
    log.append(entry := [all(z.imag * point.imag > 0 for point in sided)])
    a = _energy(first, omega, unknowns, log)
    if kind in ("sum", "product"):
        entry.append(_energy(other, z - a if kind == "sum" else z / a, unknowns, log))
        return a + b if kind == "sum" else a * b
    if kind == "poisson":
        a *= other * omega / (omega - a)
    elif kind == "noisy":
        a = (variance + a / factor) / factor
    entry.append(a)
    return a


def _evaluated(model, z, unknowns):
    log = []
    return _energy(model, z, deque(unknowns), log), log, [image.mid() for *_, image in log]


def _solved(model, z, unknowns, digits, patience):
    """Newton's method, with differences for derivatives. None unless it ends on the right side."""
    hair = arb(2) ** (-ctx.prec // 2)
    for _ in range(patience):
        images = _evaluated(model, z, unknowns)[2]
        misses = [b - image for b, image in zip(unknowns, images, strict=True)]
        columns = []
        for k, b in enumerate(unknowns):
            moved = [*unknowns[:k], (b * (1 + hair)).mid(), *unknowns[k + 1 :]]
            triples = zip(moved, _evaluated(model, z, moved)[2], misses, strict=True)
            columns.append([(c - image - r) / hair for c, image, r in triples])
        jacobian, right = acb_mat(columns).transpose(), acb_mat([[r] for r in misses])
        steps = misses and jacobian.mid().solve(right.mid(), True, "approx").entries()
        unknowns = [(b * (1 - step)).mid() for b, step in zip(unknowns, steps, strict=True)]
        pairs = zip(steps, unknowns, strict=True)
        if all(abs(step) < max(abs(b.imag / b) / 10**digits, 1e-100) for step, b in pairs):
            h, log, _ = _evaluated(model, z, unknowns)
            if all(inside for inside, _ in log):
                return h, unknowns
    return None


def _onward(before, now, share):
    """Im b goes on as a power of the height, and Re b keeps pace with it."""
    if not abs(now.imag * before.imag) > 0:
        return now
    imaginary = now.imag * abs(now.imag / before.imag) ** share
    drift = (now.real - before.real) / (now.imag - before.imag) * (imaginary - now.imag)
    return acb(now.real + drift if drift.is_finite() else now.real, imaginary).mid()


def stieltjes(model, x, y, top):
    """m(x + iy) for y > 0, along a line that comes down from a height far above the spectrum."""
    try:
        return _followed(model, x, y, top, bits=900, digits=2, patience=8)
    except LostError:  # beside an atom, only waypoints with many digits predict the next one
        return _followed(model, x, y, top, bits=2000, digits=70, patience=20)


def _followed(model, x, y, top, bits, digits, patience):
    with ctx.workprec(bits):
        model, height, fall, before, guess = _rounded(model), max(top, y), 16.0, None, []
        for _ in range(4 * digits):  # so far up, the maps themselves converge
            guess = _evaluated(model, acb(x, height), guess)[2]
        found = _solved(model, acb(x, height), guess, 2, 20)
        while found and height > y:
            lower, guess = max(height / fall, y), found[1]
            if before:
                share = arb(lower / height).log() / arb(height / before[0]).log()
                guess = [_onward(a, b, share) for a, b in zip(before[1], guess, strict=True)]
            if reached := _solved(model, acb(x, lower), guess, digits, patience):
                before, fall = (height, found[1]), min(fall**1.6, 1e30)
                height, found = lower, reached
            elif (fall := min(fall, height / y) ** 0.3) < 1.001:
                found = None
        if not (found := found and _solved(model, acb(x, y), found[1], 30, 20)):
            raise LostError(f"at {x} + {height}i")
        return complex(1 / (found[0] - acb(x, y)))
