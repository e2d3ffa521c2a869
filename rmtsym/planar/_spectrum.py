"""Write a matrix expression with no symmetry, and get the law of its eigenvalues."""

from __future__ import annotations

from collections.abc import Mapping

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Entrywise, Letter, Times
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.types import Scalar
from rmtsym._nodes.expressions.factors import HaarFactor, InvariantFactor
from rmtsym._nodes.expressions.traces import Traces
from rmtsym.laws import Law
from rmtsym.laws._catalogue import as_law
from rmtsym.matrices._reading import require_matrix
from rmtsym.matrices._spectrum import as_written
from rmtsym.matrices._symbols import InvariantMatrix
from rmtsym.planar._law import PlaneLaw


def complex_spectrum(
    expression: sp.MatrixExpr, ratios: Mapping[sp.Expr, Scalar] | None = None
) -> PlaneLaw:
    r"""The limiting spectrum of a rational expression in random matrices that is not symmetric.

    It is the Brown measure of the expression's free limit a (Brown 1986), whose density is

    .. math:: \rho(z) = \frac{1}{4\pi} \Delta \operatorname{tr} \log (z - a)(z - a)^*.

    An R-diagonal expression is solved through the S-transform (Haagerup & Larsen 2000), and any
    other through its Hermitised pencil (Belinschi, Śniady & Speicher 2018). That the eigenvalues
    tend to this measure is a theorem for some matrices only, so check others with `verify`.

    Parameters
    ----------
    expression : sympy.MatrixExpr
        Sums, products, transposes, inverses and blocks of Gaussian, Wigner, Haar and invariant
        matrices, normalised so that its spectrum does not grow. Coefficients may be complex.
    ratios : dict, optional
        A symbol or a number for enough ratios of the dimensions to fix them all, as for `spectrum`.

    Returns
    -------
    PlaneLaw

    Raises
    ------
    ValueError
        If the expression is symmetric, is not normalised, or has a deterministic matrix or an
        activation in it.

    See Also
    --------
    spectrum : For a symmetric expression.
    single_ring : For an R-diagonal matrix with given singular values.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> n, r = sp.symbols("n r", positive=True)
    >>> X, Y = (rmt.GaussianMatrix(name, n, n) / sp.sqrt(n) for name in "XY")
    >>> complex_spectrum(X @ Y).pdf(r)
    Piecewise((1/(2*pi*r), r**2 <= 1), (0, True))
    >>> round(complex_spectrum(X @ Y + X.T + Y**2 / 2).spectral_abscissa(), 8)
    1.69871692
    """
    _, written, source = as_written(
        require_matrix(expression, square=True), ratios, expression.rows
    )
    if words.has(written.words[0], Entrywise):
        raise InvalidValueError(
            f"{expression} has an activation, for whose complex eigenvalues we know no theorem. "
            f"Use singular_values, or write the Jacobian's diagonal as an InvariantMatrix."
        )
    if not all(factor.is_random for factor in written.factors):
        raise InvalidValueError(
            f"{expression} has a deterministic matrix, whose eigenvalues alone do not fix the "
            f"result. If it is symmetric, write it as InvariantMatrix(name, its eigenvalues, side)."
        )
    return PlaneLaw._of(written, "complex_spectrum", source)


def single_ring(law: Law) -> PlaneLaw:
    r"""The limiting spectrum of A = U·√B, for a Haar matrix U and a matrix B with this law.

    So AAᵀ has the law. The eigenvalues fill one ring, whatever gaps it has (Guionnet, Krishnapur &
    Zeitouni 2011). With its S-transform, the disc that holds the mass t has the radius

    .. math:: r(t) = 1 / \sqrt{S(t - 1)}.

    Parameters
    ----------
    law : Law
        That of the squared singular values. It may have symbols.

    Returns
    -------
    PlaneLaw

    Raises
    ------
    ValueError
        If the law has negative eigenvalues.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> c, r = sp.symbols("c r", positive=True)
    >>> single_ring(rmt.MarchenkoPastur(c)).pdf(r).args[0].expr
    1/(pi*c)
    """
    node, one = (law := as_law(law, "law"))._node, sp.S.One
    if node.is_non_negative() is False:
        raise InvalidValueError(
            f"law must be that of squared singular values, but {law} has negative ones. Pass its "
            f"square."
        )
    word = Times(one, (Letter(0), Letter(1, root=True)))
    traces = Traces((word,), (0,), (HaarFactor(one, one), InvariantFactor(one, one, node)))
    return PlaneLaw._of(traces, "single_ring", sp.Tuple(InvariantMatrix("B", law, 1).args[1]))
