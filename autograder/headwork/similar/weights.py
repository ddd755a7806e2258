"""How much it says that two submissions share something, given how many others have it too."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
Holdings = Sequence[Collection[Hashable]]  # what each submission has

COMMON = 0.25  # what this share of the class has counts for nothing
RING = 6  # so many near copies of each other count as one writer
NEAR = (0.5, 0.8)  # shares of all fingerprints, between which two become near copies
DOUBT = 10  # fingerprints: a line or two that are alike and rare can still be chance
_BLOCK = 2048


def overlap(holdings: Holdings, weights: Mapping[Hashable, float], rows: int) -> Matrix:
    """The weight that each of the first ``rows`` submissions shares with every other one."""
    holders: dict[Hashable, list[int]] = {}
    for place, held in enumerate(holdings):
        for key in held:
            if weights.get(key):
                holders.setdefault(key, []).append(place)
    # The fingerprints of one passage have the same holders, and so need only one column.
    columns: dict[tuple[int, ...], float] = {}
    for key, places in holders.items():
        if places[1:] and places[0] < rows:
            column = tuple(places)
            columns[column] = columns.get(column, 0) + weights[key]
    shared, ordered = np.zeros((rows, len(holdings)), np.float32), sorted(columns)
    for start in range(0, len(ordered), _BLOCK):
        block = ordered[start : start + _BLOCK]
        has = np.zeros((len(block), len(holdings)), np.float32)
        for row, column in zip(has, block, strict=True):
            row[list(column)] = 1
        shared += (has[:, :rows].T * np.array([columns[c] for c in block], np.float32)) @ has
    return shared


def nearness(holdings: Holdings) -> Matrix:
    """From 0 to 1: how far each two are near copies, whatever the rest of the class wrote."""
    sizes = np.array([max(len(held), 1) for held in holdings], np.float32)
    shared = overlap(holdings, {key: 1 for held in holdings for key in held}, len(holdings))
    low, high = NEAR
    near = np.clip((2 * shared / np.add.outer(sizes, sizes) - low) / (high - low), 0, 1)
    np.fill_diagonal(near, 1)
    return near.astype(np.float32)


def voices(near: Matrix) -> list[float]:
    """A ring of copies speaks with one voice, or it would make its own code look common.

    Past ``RING`` each further member counts: that many are more likely to have converged.
    """
    alike = near.sum(axis=1)
    return list(map(float, np.maximum(1, alike - RING + 1) / alike))


def rarity(
    holdings: Holdings, voices: Sequence[float], fewest: int, spared: int = 0
) -> dict[Hashable, float]:
    """1 for what one writer has, or ``spared`` more.

    It falls to 0 for what much of the class has, which in a small one is ``fewest`` writers.
    """
    writers: dict[Hashable, float] = defaultdict(lambda: -spared)
    for held, voice in zip(holdings, voices, strict=True):
        for key in held:
            writers[key] += voice
    common = max(fewest, COMMON * sum(voices)) - spared
    counts = np.clip(list(writers.values()), 1, common)
    return dict(zip(writers, (1 - np.log(counts) / np.log(common)).tolist(), strict=True))


def resemblance(holdings: Holdings, weights: Mapping[Hashable, float], rows: int) -> Matrix:
    """The share of their weight that two have in common, held down where there is little of it."""
    totals = np.array([math.fsum(weights[key] for key in held) for held in holdings], np.float32)
    return overlap(holdings, weights, rows) / (np.sqrt(np.outer(totals[:rows], totals)) + DOUBT)


def crowds(near: Matrix) -> Iterator[list[int]]:
    """Sets of near copies that are too large to count as one writer."""
    alike = near >= 0.5
    while len(members := np.flatnonzero(alike[alike.sum(axis=1).argmax()])) > RING:
        yield members.tolist()
        alike[members] = alike[:, members] = False
