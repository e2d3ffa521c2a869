"""A pencil without units, in which whatever must be 0 is exactly 0.

The thresholds that tell a singular inverse from a large one must not depend on the scale of the
expression, so each row and each column is measured in its natural size.

A product of inverses has a block triangular pencil. With a small ridge λ, the blocks below the
diagonal grow like powers of 1/λ, and would amplify any round-off above it. So none is let in.
"""

import numpy as np
from scipy.linalg import solve_triangular

from rmtsym._numerics.pencil.equation import PencilEquation
from rmtsym._numerics.pencil.self_energy import Rescaled, inverted


class BalancedEquation(PencilEquation):
    """The equation of a pencil with its rows divided, and its columns multiplied, by their sizes.

    The original's G[i, j] is this one's times ``columns[i]/rows[j]``.
    """

    def __init__(self, original: PencilEquation, constant: np.ndarray) -> None:
        n, norms = original.size, _block_norms(original, constant)
        rows, columns = self.rows, self.columns = _natural_sizes(original, norms)
        gaussians = [
            e._replace(weight=e.weight * columns[e.column] / rows[e.row])
            for e in original.gaussians
        ]
        uses = [own._replace(rule=Rescaled(own.rule)) for own in original.uses]
        super().__init__(n, gaussians, uses, original.loops)
        self.constant = constant * columns[:n] / rows[:n, None]
        links = self.frame != 0
        links[:n, :n] |= norms > 0
        pattern = _reachable(links)  # where G is not 0
        self._corners = [pattern[np.ix_(border, border)] for border in self.borders]
        self.live = pattern[self.terms.left, self.terms.right]  # the unknowns that are not 0
        for block, corner in zip(self.blocks, self._corners, strict=True):
            self.live[block] = corner.ravel()

    def inverse_size(self, constant: np.ndarray, unknowns: np.ndarray, loop: int) -> float:
        """√(tr YY*), normalised, for the block Y of the pencil's inverse at (loop, loop).

        Unlike tr Y it is never 0. It comes from the fixed point of the map that `spread` measures.
        """
        source = -np.diag(np.arange(self.size) == loop).astype(float)
        (g,), _, (slopes,) = self.linearised(constant[None], unknowns[None], source, mirrored=True)
        energies = self._inverse(np.eye(len(slopes)) - slopes[None, :, :-1])[0] @ slopes[:, -1]
        gradient = g[loop, self._mirrored.row] * g[loop, self._mirrored.column].conj()
        return float(np.sqrt(abs(g[loop, loop]) ** 2 + abs(gradient @ energies)))

    def _inverse(self, stack: np.ndarray) -> np.ndarray:
        """The inverses, in block triangular order: no pivot leaves its block, and zeros stay 0.

        After one step of refinement, large entries no longer pollute small ones (Skeel 1980).
        """
        order = np.argsort(-_reachable(np.abs(stack).sum(axis=0) != 0).sum(axis=1), kind="stable")
        ordered, back = stack[:, order][:, :, order], np.argsort(order)
        inverse = inverted(ordered)
        inverse += inverse @ (np.eye(len(order)) - ordered @ inverse)
        return inverse[:, back][:, :, back]

    def _block(self, k: int, argument: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        value, slope = super()._block(k, argument, mirrored)
        own = self._corners[k]
        pairs = np.einsum("ac,bd->abcd", own, own if mirrored else own.T)
        return value * own, slope * pairs.reshape(own.size, own.size)


def _block_norms(equation: PencilEquation, constant: np.ndarray) -> np.ndarray:
    """About the norm of each block of the pencil."""
    norms = np.abs(constant)
    for edge in equation.gaussians:
        norms[edge.row, edge.column] += abs(edge.weight) * sum(np.sqrt(edge.sides))
    for rows, columns, rule in equation.uses:
        norms[rows, columns] += rule.size
    return norms


def _natural_sizes(equation: PencilEquation, norms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Powers of 2 for the rows and the columns of the bordered pencil.

    A column's size bounds the norm of its node's signal, but with 1/‖A‖ for each inverse A⁻¹.
    A row's size bounds its terms.
    """
    # A node depends on earlier ones, except that a loop's row reads the later nodes inside it.
    flow = np.eye(equation.size) - np.tril(norms, -1)
    for y in sorted(equation.loops, reverse=True):
        flow[y, y] = 1
        inside = solve_triangular(flow[y:, y:], np.eye(equation.size - y)[0], lower=True)
        flow[y, y] = norms[y, y:] @ inside or 1
    inputs = ~np.tril(norms, -1).any(axis=1)
    signals = solve_triangular(flow, 1.0 * inputs, lower=True)
    tall, wide = _power_of_two(signals * flow.diagonal()), _power_of_two(signals)
    border = wide[[column for uses in equation.uses for column in uses.columns]]
    return np.append(tall, border), np.append(wide, border)


def _power_of_two(sizes: np.ndarray) -> np.ndarray:
    """A power of 2 near each size, so that scaling by it rounds nothing."""
    return np.ldexp(0.5, np.frexp(sizes)[1])


def _reachable(links: np.ndarray) -> np.ndarray:
    """Whether a chain of links leads from each row to each column, by repeated squaring."""
    reach = links | np.eye(len(links), dtype=bool)
    while ((longer := (1.0 * reach) @ (1.0 * reach) > 0) != reach).any():
        reach = longer
    return reach
