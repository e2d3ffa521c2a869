"""Block matrices whose blocks are multiples of an identity, diagonal, or dense.

The blocks of one side are of one kind. Diagonal ones never meet those of another side, so together
they are a stack of small matrices, one for each place on the diagonal. The dense ones are one.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

Stacks = list[np.ndarray]  # one for each part of a layout


class Space(NamedTuple):
    """The nodes of one side, and where their rows are within a part."""

    nodes: np.ndarray
    rows: slice
    width: int  # of one block: the side if it is dense, and 1 otherwise


class Part(NamedTuple):
    spaces: list[Space]
    weights: np.ndarray  # how often each matrix of the stack occurs


class Layout:
    """``diagonals`` has weights for the sides that have diagonal blocks."""

    def __init__(
        self, sides: Sequence[float], diagonals: Mapping[float, np.ndarray], dense: set[float]
    ) -> None:
        self.size, self._places = len(sides), dict[int, tuple[int, slice]]()
        self.parts: dict[float | None, Part] = {}
        for side in sorted({*sides}):
            key, width = (None, int(side)) if side in dense else (side, 1)
            weights = np.ones(1) if side in dense else diagonals.get(side, np.array([side]))
            spaces = self.parts.setdefault(key, Part([], weights)).spaces
            nodes, start = (
                np.flatnonzero(np.equal(sides, side)),
                spaces[-1].rows.stop if spaces else 0,
            )
            spaces.append(Space(nodes, slice(start, start + width * len(nodes)), width))
            for k, node in enumerate(nodes.tolist()):
                rows = slice(start + k * width, start + (k + 1) * width)
                self._places[node] = [*self.parts].index(key), rows

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [
            (len(weights), *[spaces[-1].rows.stop] * 2) for spaces, weights in self.parts.values()
        ]

    def scalars(self, values: np.ndarray) -> Stacks:
        """Each block is its number times an identity."""
        stacks = [np.zeros(shape, values.dtype) for shape in self.shapes]
        for stack, (spaces, _) in zip(stacks, self.parts.values(), strict=True):
            for nodes, rows, width in spaces:
                stack[:, rows, rows] = np.kron(values[np.ix_(nodes, nodes)], np.eye(width))
        return stacks

    def arrays(self, entries: Iterable[tuple[int, int, np.ndarray]]) -> Stacks:
        """The sum of some blocks, each a diagonal or a matrix."""
        stacks: Stacks = [np.zeros(shape) for shape in self.shapes]
        for row, column, array in entries:
            (part, rows), (_, columns) = self._places[row], self._places[column]
            block = stacks[part][:, rows, columns]
            if [*self.parts][part] is None:
                block += np.diag(array) if array.ndim == 1 else array
            else:
                block += array[:, None, None]
        return stacks

    def blocks(
        self, stacks: Stacks
    ) -> Iterator[tuple[tuple, Space, Space, np.ndarray, np.ndarray]]:
        """For each pair of spaces: a key, both, the weights, and blocks[i, j, place, x, y]."""
        for stack, (key, (spaces, weights)) in zip(stacks, self.parts.items(), strict=True):
            for a, b in product(spaces, repeat=2):
                shape = len(stack), len(a.nodes), a.width, len(b.nodes), b.width
                own = stack[:, a.rows, b.rows].reshape(shape).transpose(1, 3, 0, 2, 4)
                yield (key, a.width, b.width), a, b, weights, own

    def traces(self, stacks: Stacks) -> np.ndarray:
        """That of each square block."""
        found = np.zeros((self.size,) * 2, np.result_type(*stacks))
        for _, a, b, weights, own in self.blocks(stacks):
            if a is b:
                found[np.ix_(a.nodes, a.nodes)] = np.einsum("ijpxx,p->ij", own, weights)
        return found

    def log_determinant(self, stacks: Stacks) -> float:
        pairs = zip(stacks, self.parts.values(), strict=True)
        return sum(part.weights @ np.linalg.slogdet(stack)[1] for stack, part in pairs)


def inner_products(first: Layout, left: Stacks, second: Layout, right: Stacks) -> np.ndarray:
    """At [i, j, k, l], the trace of left[i, j]·right[k, l]ᵀ."""
    shape = first.size, first.size, second.size, second.size
    found = np.zeros(shape, np.result_type(*left, *right))
    others = {key: (a, b, own) for key, a, b, _, own in second.blocks(right)}
    for key, a, b, weights, own in first.blocks(left):
        if key in others:
            c, d, other = others[key]
            values = np.tensordot(own * weights[:, None, None], other, ([2, 3, 4], [2, 3, 4]))
            found[np.ix_(a.nodes, b.nodes, c.nodes, d.nodes)] = values
    return found
