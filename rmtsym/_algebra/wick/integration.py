"""The expectation of a sum of products of traces, over one random matrix after another.

A Gaussian matrix is integrated by parts (Wick 1950): one occurrence is contracted with each other
one in turn, and equal results are merged before the next. The rest are variations on that step.

- A Haar matrix is a Gaussian one whose columns have a covariance S, where S is a formal matrix
  whose moments are Weingarten's sums (Collins & Śniady 2006).
- An inverse Wishart matrix is such an S itself, at a negative side (Matsumoto 2012).
- Beside its inverse Q, the matrix W = XᴴX is integrated by parts too (Haff 1979). An X that stands
  apart from Xᴴ is a Haar matrix times the root of W.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from rmtsym._algebra.ring import Polynomial
from rmtsym._algebra.wick import weingarten
from rmtsym._algebra.wick.alphabet import Alphabet
from rmtsym._core.errors import TooLargeError

MAX_STATES = 500_000  # where a state with long words or a long polynomial counts as several
MAX_WEINGARTEN = 14  # the degree

State = tuple[str, ...]  # a product of traces: sorted words, each as `Alphabet.trace` has it
Terms = dict[State, Polynomial]
Step = Callable[[list[str]], Iterable[tuple[int, list[str]]]]  # from words to signs and words


class Gaussian(NamedTuple):
    """With independent entries, or Hermitian. ``gram`` and ``inverse`` are XᴴX and its inverse."""

    letter: str
    gram: str = ""
    inverse: str = ""


class Haar(NamedTuple):
    """A corner of a Haar matrix of this side."""

    letter: str
    side: Hashable


class Bound(NamedTuple):
    """A formula needs larger ≥ smaller + margin. Unless ``is_sharp``, the moment exists anyway."""

    larger: Hashable
    smaller: Hashable
    margin: int
    is_sharp: bool


class Budget:
    """The states that one request may go through."""

    def __init__(self) -> None:
        self._left = float(MAX_STATES)

    def spend(self, states: float) -> None:
        self._left -= states
        if self._left < 0:
            raise TooLargeError(
                f"this expectation goes through more than the limit of {MAX_STATES:,} states. Use "
                f"a lower degree, or fewer different matrices. For the limit in large sides, and "
                f"its first correction, use derive."
            )


class Integral:
    """``terms`` over the product of the ``divisors``, within some ``bounds`` on the sides."""

    def __init__(
        self,
        alphabet: Alphabet,
        terms: Terms,
        denominator: Polynomial,
        size: Callable[[Hashable], Polynomial],
        budget: Budget,
    ) -> None:
        self.alphabet, self.terms, self.divisors = alphabet, terms, [denominator]
        self.bounds: set[Bound] = set()
        self._size, self._budget = size, budget

    def over(self, matrix: Gaussian | Haar) -> None:
        """Replace the terms by their mean over one random matrix."""
        if isinstance(matrix, Haar):
            self._over_haar(matrix.letter, matrix.side, lambda s: s)
        elif matrix.inverse:
            self._over_wishart(*matrix)
        else:
            self._over_gaussian(matrix.letter)

    # ---- The kinds of matrix

    def _over_gaussian(self, letter: str, covariance: str = "") -> None:
        """``covariance`` is a word for that of the columns."""
        alphabet, variants = self.alphabet, self.alphabet.variants(letter)

        def step(words: list[str]) -> Iterator[tuple[int, list[str]]]:
            front, rest, others = self._opened(words, letter, variants)
            after = covariance if front == letter else alphabet.conjugated(covariance)
            for own in self._contractions(front, rest, others, front, after=after):
                yield 1, own

        self.terms = {s: c for s, c in self.terms.items() if _count(s, variants) % 2 == 0}
        self._expand(variants, variants, step)

    def _over_haar(self, letter: str, side: Hashable, dressed: Callable[[str], str]) -> None:
        alphabet, old = self.alphabet, self.alphabet.variants(letter)
        if not (degree := max((_count(state, old) for state in self.terms), default=0) // 2):
            self.terms = {s: c for s, c in self.terms.items() if not _count(s, old)}
            return
        is_real, columns = old[0] == old[1], alphabet.columns(letter)
        _require_degree(degree)
        # The Gaussian matrix gets new letters, as none of the old ones' products hold for it.
        gaussian = alphabet.new(alphabet.rows[letter], columns, is_real=is_real)
        renaming, terms = str.maketrans(old, alphabet.variants(gaussian)), self.terms
        self.terms = {}
        for state, coefficient in terms.items():
            renamed = sorted(alphabet.trace(word.translate(renaming)) for word in state)
            add(self.terms, tuple(renamed), coefficient)
        formal = alphabet.new(columns, columns, is_real=is_real, is_hermitian=True)
        self._over_gaussian(gaussian, dressed(formal))
        self._over_invariant(formal, self._size(side), sign=1)
        self.bounds.add(Bound(side, 0, degree, is_sharp=False))

    def _over_wishart(self, letter: str, gram: str, inverse: str) -> None:
        alphabet, is_real = self.alphabet, self.alphabet.conjugated(letter) == letter
        samples, side = alphabet.rows[letter], alphabet.columns(letter)
        root = alphabet.new(side, side, is_real=is_real)
        alphabet.define(alphabet.adjoint(root) + root, gram)
        before = max((_count(s, alphabet.variants(inverse)) for s in self.terms), default=0)
        self._over_haar(letter, samples, lambda s: alphabet.adjoint(root) + s + root)
        degree = max((_count(s, alphabet.variants(inverse)) for s in self.terms), default=0)
        # An odd term has the mean 0 only where it has a mean at all.
        margin = degree * (1 + is_real) if self.terms else max(before * (1 + is_real) - 1, 0)
        self.bounds.add(Bound(samples, side, margin, is_sharp=True))

        def step(words: list[str]) -> Iterator[tuple[int, list[str]]]:
            _, rest, others = self._opened(words, gram, gram + alphabet.transposed(gram), True)
            yield 1, [alphabet.identity(samples), rest or alphabet.identity(side), *others]
            yield from (
                (1, own) for own in self._contractions(gram, rest, others, gram, before=gram)
            )
            for own in self._contractions(gram, rest, others, inverse, after=inverse):
                yield -1, own

        self._expand(
            alphabet.variants(gram) + alphabet.variants(inverse), alphabet.variants(gram), step
        )
        self._over_invariant(inverse, is_real + self._size(side) - self._size(samples), sign=-1)

    def _over_invariant(self, letter: str, side: Polynomial, sign: int) -> None:
        """A Hermitian matrix whose entries pair with Weingarten's weights, at this side.

        A chain starts at one occurrence. It either closes into a loop, or takes in one more.
        """
        alphabet, variants = self.alphabet, self.alphabet.variants(letter)
        is_real, rows = variants[0] == variants[1], alphabet.rows[letter]
        _require_degree(degree := max((_count(s, variants) for s in self.terms), default=0))
        chains = "".join(
            alphabet.new(rows, rows, is_real=is_real, is_hermitian=True) for _ in range(degree)
        )
        loops = {alphabet.new(1, 1, is_hermitian=True): k + 1 for k in range(degree)}
        closed, started = [*loops], "".join(map(alphabet.variants, chains))

        def step(words: list[str]) -> Iterator[tuple[int, list[str]]]:
            chain = next((c for c in chains if _count(words, alphabet.variants(c))), None)
            start, length = chain or letter, chains.index(chain) if chain else 0
            _, rest, others = self._opened(words, start, alphabet.variants(start), True)
            yield sign, [closed[length], rest or alphabet.identity(rows), *others]
            longer = chains[length + 1 : length + 2]
            for own in self._contractions(letter, rest, others, letter, before=longer):
                yield sign, own

        self._expand(variants + started, variants + started, step)
        common, terms = weingarten.denominator(degree, is_real), self.terms
        self.terms, weights = {}, {}
        for state, coefficient in terms.items():
            own = tuple(sorted((loops[word] for word in state if word in loops), reverse=True))
            if own not in weights:
                lift = common // weingarten.denominator(sum(own), is_real)
                weights[own] = _at(lift * weingarten.numerators(sum(own), is_real)[own], side)
            rest = tuple(word for word in state if word not in loops)
            self._budget.spend(len(coefficient) * len(weights[own]) / 300)
            add(self.terms, rest, coefficient * weights[own])
        self.divisors += [side + shift for shift in weingarten.shifts(degree, is_real)]

    # ---- One step

    def _opened(
        self, words: list[str], letter: str, variants: str, is_exact: bool = False
    ) -> tuple[str, str, list[str]]:
        """A letter or its conjugate, the rest of its trace, and the other traces."""
        k = min(
            (k for k, w in enumerate(words) if _count([w], variants)), key=lambda k: len(words[k])
        )
        fronts = letter if is_exact else variants[:2]
        for word in words[k], self.alphabet.transposed(words[k]):
            if (place := max(map(word.find, fronts))) >= 0:
                break
        return word[place], word[place + 1 :] + word[:place], words[:k] + words[k + 1 :]

    def _contractions(
        self, front: str, rest: str, others: list[str], like: str, before: str = "", after: str = ""
    ) -> Iterator[list[str]]:
        """Tr(front·rest) and some other traces, with the front joined to each adjoint or conjugate
        of a letter. The words ``before`` and ``after`` bridge its rows and its columns."""
        alphabet, flipped = self.alphabet, self.alphabet.transposed
        adjoint, conjugate = alphabet.adjoint(like), alphabet.conjugated(like)
        rows, columns = map(alphabet.identity, (alphabet.rows[front], alphabet.columns(front)))
        for k, letter in enumerate(rest):
            if letter == adjoint:
                yield [after + rest[:k] or columns, rest[k + 1 :] + before or rows, *others]
            if letter == conjugate:
                yield [flipped(after + rest[:k]) + rest[k + 1 :] + before or rows, *others]
        for j, word in enumerate(others):
            for own in word, flipped(word):  # in which a conjugate has become an adjoint
                for k in (k for k, letter in enumerate(own) if letter == adjoint):
                    joined = after + rest + before + own[k + 1 :] + own[:k]
                    yield [joined or rows, *others[:j], *others[j + 1 :]]

    def _expand(self, active: str, counted: str, step: Step) -> None:
        """Apply a step, which lowers the number of counted letters, until there is none.

        The step sees only the words with an active letter, and is made once for all their factors.
        """
        levels: dict[int, dict[State, Terms]] = defaultdict(lambda: defaultdict(dict))
        is_active, trace = set(active).intersection, self.alphabet.trace

        def parted(words: Iterable[str]) -> tuple[State, State]:
            own = sorted(words)
            return tuple(filter(is_active, own)), tuple(w for w in own if not is_active(w))

        for state, coefficient in self.terms.items():
            live, done = parted(state)
            levels[_count(live, counted)][live][done] = coefficient
        while degree := max(levels, default=0):
            for live, factors in levels.pop(degree).items():
                children: dict[State, int] = defaultdict(int)
                known = self.alphabet.size
                for sign, words in step([*live]):
                    children[tuple(sorted(map(trace, words)))] += sign
                    self._budget.spend(0.5)
                terms = sum(1 + len(own) / 30 for own in factors.values())
                self._budget.spend((self.alphabet.size - known) / 8 + len(children) * terms / 5)
                for state, count in children.items():
                    child, weight = without_identities(self.alphabet, state, self._size)
                    child, new = parted(child)
                    target, weight = levels[_count(child, counted)][child], weight * count
                    for done, coefficient in factors.items():
                        key = tuple(sorted(done + new)) if new else done
                        add(target, key, coefficient if weight == 1 else coefficient * weight)
        self.terms = {}
        for live, factors in levels[0].items():
            for done, coefficient in factors.items():
                add(self.terms, tuple(sorted(live + done)), coefficient)


def without_identities(
    alphabet: Alphabet, words: Iterable[str], size: Callable[[Hashable], Polynomial]
) -> tuple[State, Polynomial]:
    """The trace of an identity is its side."""
    kept, weight = [], 1
    for word in words:
        if len(word) == 1 and alphabet.identities.get(side := alphabet.rows[word]) == word:
            weight = weight * size(side)
        else:
            kept.append(word)
    return tuple(kept), weight


def add(terms: Terms, state: State, coefficient: Polynomial) -> None:
    if total := terms.pop(state) + coefficient if state in terms else coefficient:
        terms[state] = total


def _count(words: Iterable[str], letters: str) -> int:
    return sum(map("".join(words).count, set(letters)))


def _at(polynomial: weingarten.fmpz_poly, side: Polynomial) -> Polynomial:
    result = 0 * side
    for coefficient in polynomial.coeffs()[::-1]:
        result = result * side + coefficient
    return result


def _require_degree(degree: int) -> None:
    if degree > MAX_WEINGARTEN:
        raise TooLargeError(
            f"this expectation needs Weingarten's functions of degree {degree}, and the limit is "
            f"{MAX_WEINGARTEN}. Use a lower power of the Haar or the inverse Wishart matrix."
        )
