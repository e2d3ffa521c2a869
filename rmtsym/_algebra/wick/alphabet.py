"""Matrices as characters, and their products as strings.

A matrix, its transpose, its conjugate and its adjoint each have a character, unless they are equal.
So Python's own strings transpose, compare and hash the many words that an expectation goes through.
"""

from collections.abc import Hashable
from fractions import Fraction
from functools import cache


class Alphabet:
    """``rows`` has the side of each letter's rows, which may be anything that can be a key."""

    def __init__(self) -> None:
        self.rows: dict[str, Hashable] = {}
        self.identities: dict[Hashable, str] = {}
        self.powers: dict[str, tuple[str, Fraction]] = {}  # with its base and its exponent
        self.size = 0  # the letters of all the traces that were put in order
        self._transposes: dict[int, str] = {}
        self._conjugates: dict[int, str] = {}
        self._products: dict[str, str] = {}  # pairs of letters that stand for one
        self._traces: dict[str, str] = {}
        self._merged = cache(self._product)

    def new(
        self, rows: Hashable, columns: Hashable, *, is_real: bool = True, is_hermitian: bool = False
    ) -> str:
        """The letter of one more matrix. It sorts before its transpose."""

        # A variant is a pair of flags: whether it is transposed, and whether it is conjugated.
        def reduced(flipped: bool, conjugated: bool) -> tuple[bool, bool]:
            flipped, conjugated = (
                (False, flipped != conjugated) if is_hermitian else (flipped, conjugated)
            )
            return flipped, conjugated and not is_real

        variants = sorted({reduced(t, c) for t in (False, True) for c in (False, True)})
        letters = {own: chr(len(self.rows) + k) for k, own in enumerate(variants)}
        for (flipped, conjugated), letter in letters.items():
            self.rows[letter] = columns if flipped else rows
            self._transposes[ord(letter)] = letters[reduced(not flipped, conjugated)]
            self._conjugates[ord(letter)] = letters[reduced(flipped, not conjugated)]
        return letters[False, False]

    def identity(self, side: Hashable) -> str:
        if side not in self.identities:
            self.identities[side] = self.new(side, side, is_hermitian=True)
            self.powers[self.identities[side]] = self.identities[side], Fraction(0)
        return self.identities[side]

    def power(self, letter: str, exponent: Fraction) -> str:
        """Of a real, square matrix. Powers of one matrix merge where they meet."""
        base, own = self.powers.setdefault(letter, (letter, Fraction(1)))
        flipped = self.transposed(base)
        self.powers.setdefault(base, (base, Fraction(1)))
        self.powers.setdefault(flipped, (flipped, Fraction(1)))
        if not (exponent := own * exponent):
            return self.identity(self.rows[base])
        if flipped < base:
            return self.transposed(self.power(flipped, exponent))
        if found := [k for k, value in self.powers.items() if value == (base, exponent)]:
            return found[0]
        result = self.new(self.rows[base], self.rows[base], is_hermitian=flipped == base)
        self.powers |= {self.transposed(result): (flipped, exponent), result: (base, exponent)}
        return result

    def define(self, pair: str, letter: str) -> None:
        """From now on these two letters in a row are that one, and so for their variants."""
        for change in str, self.transposed, self.conjugated, self.adjoint:
            self._products[change(pair)] = change(letter)
        self._traces.clear()
        self._merged.cache_clear()

    # ---- Words

    def columns(self, letter: str) -> Hashable:
        return self.rows[self._transposes[ord(letter)]]

    def variants(self, letter: str) -> str:
        """The letter, its conjugate, its transpose and its adjoint."""
        return letter + self.conjugated(letter) + self.transposed(letter) + self.adjoint(letter)

    def transposed(self, word: str) -> str:
        return word[::-1].translate(self._transposes)

    def conjugated(self, word: str) -> str:
        return word.translate(self._conjugates)

    def adjoint(self, word: str) -> str:
        return self.conjugated(self.transposed(word))

    def reduced(self, word: str) -> str:
        """With all neighbours merged that can be."""
        result = ""
        for letter in word:
            while result and (merged := self._merged(result[-1], letter)):
                result, letter = result[:-1], merged
            result += letter
        return result

    def trace(self, word: str) -> str:
        """One word for all that have the same trace: the least rotation of it or its transpose."""
        if (found := self._traces.get(word)) is None:
            own, self.size = word, self.size + len(word)
            if any(map(self._merged, word, word[1:] + word[0])):
                own = self.reduced(word)
                while own[1:] and (merged := self._merged(own[-1], own[0])):
                    own = self.reduced(merged + own[1:-1])
            size, both = len(own), 2 * own + 2 * self.transposed(own)
            first, starts = min(both), (*range(size), *range(2 * size, 3 * size))
            found = self._traces[word] = min(
                [both[k : k + size] for k in starts if both[k] == first]
            )
        return found

    def _product(self, left: str, right: str) -> str | None:
        if left not in self.powers and right not in self.powers:
            return self._products.get(left + right)
        (a, p), (b, q) = (self.powers.get(own, (own, Fraction(1))) for own in (left, right))
        if not (p and q):
            return left if p else right
        return self.power(a, p + q) if a == b else None
