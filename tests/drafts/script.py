#!/usr/bin/env python
from collections import Counter
import random

def get_stats(ids):
    # count consecutive pairs
    return Counter(zip(ids, ids[1:]))

def merge(ids, pair, idx):
    """Replace each occurrence of pair, from the left, with idx.

    >>> merge([1, 2, 3, 1, 2], (1, 2), 4)
    [4, 3, 4]
    """
    out, i = [], 0
    while i < len(ids):
        if i + 1 < len(ids) and (ids[i], ids[i + 1]) == pair:
            out.append(idx)
            i += 2
        else:
            out.append(ids[i])
            i += 1
    return out

def ngrams(tokens: list[str], n: int = 2) -> list[tuple[str, ...]]:
    """All runs of n tokens. Raises ValueError if n < 1."""
    if n < 1:
        raise ValueError("n must be positive")
    return [tuple(tokens[i:i + n]) for i in range(len(tokens) - n + 1)]

def most_frequent(text): return Counter(text.split()).most_common(1)[0][0]

def sample_word(words):
    "A uniformly random word."
    return random.choice(words)

class Vocab:
    """Words in order of first appearance, from 1. 0 is unknown."""
    def __init__(self, lowercase=True):
        self.lowercase = lowercase
        self.stoi = {}

    def fit(self, texts):
        for text in texts:
            for w in text.split():
                self.stoi.setdefault(w, len(self.stoi) + 1)

    def encode(self, text):
        return [self.stoi.get(w, 0) for w in text.split()]

    def __len__(self):
        return len(self.stoi) + 1

def test_merge():
    assert merge([1, 2], (1, 2), 3) == [3]

v = Vocab()
v.fit(["a b"])
print(v.encode("a"))

if __name__ == '__main__':
    test_merge()
