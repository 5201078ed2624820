"""Which differences between electrodes to compare. A difference is the same under any reference."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

Names = tuple[str, ...]  # a recording's channels
Derivation = tuple[str, ...]  # the first electrode minus the second, or one channel as recorded

SHARED = 4


def choose_derivations(caps: Sequence[Names]) -> dict[Names, list[Derivation]]:
    """Give each cap a few derivations, so that any two caps have SHARED in common if they can.

    All caps go through their derivations in one order. Each takes those that are among the first
    SHARED that it has in common with some cap, so both of two caps take the same ones.
    """
    counts = Counter(name for cap in caps for name in cap)
    ranked = sorted(counts, key=lambda name: (-counts[name], zlib.crc32(name.encode()), name))
    rank = {name: index for index, name in enumerate(ranked)}
    distinct = list(dict.fromkeys(caps))
    holders: dict[str, int] = defaultdict(int)  # a set of caps is an integer, with a bit for each
    for index, cap in enumerate(distinct):
        for name in cap:
            holders[name] |= 1 << index
    bipolar = [pair for name in ranked if len(pair := _electrodes(name)) == 2]

    def having(derivation: Derivation) -> int:
        if len(derivation) == 1:
            return holders[derivation[0]]
        a, b = derivation
        return holders[a] & holders[b] | holders[f"{a}-{b}"] | holders[f"{b}-{a}"]

    chosen: dict[Names, list[Derivation]] = {}
    for index, cap in enumerate(distinct):
        own = [pair for pair in bipolar if having(pair) >> index & 1]
        ranks = {rank[name] for name in cap if len(_electrodes(name)) == 1}
        singles = [(ranked[at],) for at in sorted(ranks)]
        related = 0
        for derivation in (*own, *singles):
            related |= having(derivation)
        lacking, taken = [related] * SHARED, {}  # the caps with at most 0, 1, ... in common so far
        for derivation in chain(own, _pairs(ranked, ranks), singles):
            if derivation not in taken and (served := having(derivation)) & lacking[-1]:
                taken[derivation] = True
                lacking = [now & ~served | fewer for fewer, now in pairwise([0, *lacking])]
                if not lacking[-1]:
                    break
        chosen[cap] = list(taken)
    return chosen


def common_derivations(one: Names, other: Names, most: int) -> list[Derivation]:
    """Return derivations that two caps have, or else the one channel that they share."""
    pairs = {pair for name in (*one, *other) if len(pair := _electrodes(name)) == 2}
    found = [pair for pair in sorted(pairs) if _row(one, pair).any() and _row(other, pair).any()]
    shared = [name for name in set(one) & set(other) if len(_electrodes(name)) == 1]
    shared.sort(key=lambda name: (zlib.crc32(name.encode()), name))
    ring = [*shared, shared[0]] if len(shared) > 2 else shared  # one bad channel spoils two
    return [*found, *pairwise(ring)][:most] or [(name,) for name in shared]


def weights(cap: Names, derivations: Sequence[Derivation]) -> np.ndarray:
    """Return the matrix from a cap's channels to these derivations."""
    return np.array([_row(cap, derivation) for derivation in derivations])


def _row(cap: Names, derivation: Derivation) -> np.ndarray:
    row = np.zeros(len(cap), np.float32)
    if (name := "-".join(derivation)) in cap:
        row[cap.index(name)] = 1
    elif (name := "-".join(derivation[::-1])) in cap:
        row[cap.index(name)] = -1
    elif all(name in cap for name in derivation):
        row[[cap.index(name) for name in derivation]] = 1, -1
    return row


def _electrodes(name: str) -> Derivation:
    return tuple(sorted(name.split("-"))) if name.count("-") == 1 else (name,)


def _pairs(ranked: list[str], ranks: set[int]) -> Iterator[Derivation]:
    """Yield all pairs of these ranks, such that those in a row seldom share an electrode."""
    ordered = sorted(ranks)
    for gap in range(1, max(ranks, default=0) - min(ranks, default=0) + 1):
        for turn in (0, 1):
            for at in ordered:
                if at // gap % 2 == turn and at + gap in ranks:
                    yield tuple(sorted((ranked[at], ranked[at + gap])))
