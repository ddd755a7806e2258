"""Generated from the handout alone."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

Word = tuple[bytes, ...]
Pair = tuple[bytes, bytes]

# GPT-2's pattern, written for ``re``. The handout says where the two differ.
PATTERN = re.compile(
    r"'(?:s|t|re|ve|m|ll|d)"  # the end of an English contraction
    r"| ?[^\W\d_]+"  # letters, with the space before them
    r"| ?\d+"  # digits, likewise
    r"| ?(?:[^\s\w]|_)+"  # punctuation and symbols, likewise
    r"|\s+(?!\S)"  # white space, less its last character if something follows
    r"|\s+"
)


def split_words(text: str) -> list[Word]:
    return [tuple(bytes([b]) for b in w.encode("utf-8")) for w in PATTERN.findall(text)]


def split_special(text: str, specials: list[str]) -> list[str]:
    if not specials:
        return [text] if text else []
    alts = "|".join(re.escape(s) for s in sorted(specials, key=len, reverse=True))
    return [part for part in re.split(f"({alts})", text) if part]


def count_words(text: str, specials: list[str]) -> dict[Word, int]:
    tally = Counter()
    for chunk in split_special(text, specials):
        if chunk not in specials:
            tally.update(split_words(chunk))
    return tally


def count_pairs(words: dict[Word, int]) -> dict[Pair, int]:
    seen = Counter()
    for w, freq in words.items():
        for duo in pairwise(w):
            seen[duo] += freq
    return seen


def merge_pair(word: Word, pair: Pair) -> Word:
    out, i = [], 0
    while i < len(word):
        if i + 1 < len(word) and (word[i], word[i + 1]) == pair:
            out.append(word[i] + word[i + 1])
            i += 2
        else:
            out.append(word[i])
            i += 1
    return tuple(out)


def train(words: dict[Word, int], num_merges: int) -> list[Pair]:
    learnt = []
    for _ in range(num_merges):
        stats = count_pairs(words)
        if not stats:
            break
        top = min(stats, key=lambda p: (-stats[p], p))
        learnt.append(top)
        words = {merge_pair(w, top): f for w, f in words.items()}
    return learnt


def train_fast(words: dict[Word, int], num_merges: int) -> list[Pair]:
    counts = Counter(count_pairs(words))
    table = list(words.items())
    merges = []
    while counts and len(merges) < num_merges:
        best = min(counts, key=lambda p: (-counts[p], p))
        merges.append(best)
        for k, (before, n) in enumerate(table):
            if best not in pairwise(before):
                continue
            after = merge_pair(before, best)
            for p in pairwise(before):
                counts[p] -= n
                if counts[p] == 0:
                    del counts[p]
            for p in pairwise(after):
                counts[p] += n
            table[k] = (after, n)
    return merges


def encode_word(word: Word, ranks: dict[Pair, int]) -> Word:
    while True:
        known = [p for p in pairwise(word) if p in ranks]
        if not known:
            return word
        word = merge_pair(word, min(known, key=ranks.get))


def encode(
    text: str, ranks: dict[Pair, int], vocab: dict[bytes, int], specials: list[str]
) -> list[int]:
    result = []
    for piece in split_special(text, specials):
        if piece in specials:
            result.append(vocab[piece.encode("utf-8")])
        else:
            for w in split_words(piece):
                result.extend(vocab[t] for t in encode_word(w, ranks))
    return result


def decode(ids: list[int], tokens: list[bytes]) -> str:
    return b"".join(tokens[i] for i in ids).decode("utf-8", errors="replace")


def decode_stream(ids: list[int], tokens: list[bytes]) -> list[str]:
    shown, waiting = [], b""
    for i in ids:
        waiting += tokens[i]
        ready = waiting.decode("utf-8", errors="ignore")
        shown.append(ready)
        waiting = waiting[len(ready.encode("utf-8")) :]
    return shown
