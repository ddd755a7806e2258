"""As fast libraries do it: a linked list of tokens and a heap. No exercise calls another."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate, pairwise

Word = tuple[bytes, ...]
Counts = dict[Word, int]
PATTERN = re.compile(r"'(?:s|t|re|ve|m|ll|d)| ?[^\W\d_]+| ?\d+| ?(?:[^\s\w]|_)+|\s+(?!\S)|\s+")
BYTES = [value.to_bytes() for value in range(256)]


def spell(word: str) -> Word:
    return tuple(map(BYTES.__getitem__, word.encode()))


def stretches(text: str, specials: list[str]) -> Iterator[tuple[str, str]]:
    """Each stretch of ordinary text, with the special token after it."""
    while found := [(text.find(each), -len(each)) for each in specials if each in text]:
        start, minus_length = min(found)
        yield text[:start], text[start : start - minus_length]
        text = text[start - minus_length :]
    yield text, ""


def split_words(text: str) -> list[Word]:
    return list(map(spell, re.findall(PATTERN, text)))


def split_special(text: str, specials: list[str]) -> list[str]:
    return [part for both in stretches(text, specials) for part in both if part]


def count_words(text: str, specials: list[str]) -> Counts:
    counts = Counter(w for plain, _ in stretches(text, specials) for w in PATTERN.findall(plain))
    return {spell(word): count for word, count in counts.most_common()}


def count_pairs(words: Counts) -> Counts:
    counts = defaultdict(int)
    for word, frequency in words.items():
        for pair, times in Counter(pairwise(word)).items():
            counts[pair] += times * frequency
    return counts


def merge_pair(word: Word, pair: Word) -> Word:
    tokens = list(word)
    for i in range(len(tokens) - 1):
        if (tokens[i], tokens[i + 1]) == pair:
            tokens[i : i + 2] = pair[0] + pair[1], None
    return tuple(filter(None, tokens))


def learn(words: Counts, num_merges: int) -> list[Word]:
    tokens, weights = [None], [0]  # None stands between words
    for word, frequency in words.items():
        tokens += [*word, None]
        weights += [frequency] * (len(word) + 1)
    before, after = list(range(-1, len(tokens))), list(range(1, len(tokens) + 1))
    counts, places, heap = defaultdict(int), defaultdict(set), []

    def change(i: int, sign: int) -> None:
        if tokens[i] and tokens[after[i]]:
            pair = tokens[i], tokens[after[i]]
            counts[pair] += sign * weights[i]
            (places[pair].add if sign > 0 else places[pair].discard)(i)
            heapq.heappush(heap, (-counts[pair], pair))

    for i in range(len(tokens)):
        change(i, 1)
    merges = []
    while heap and len(merges) < num_merges:
        minus_count, pair = heapq.heappop(heap)
        if minus_count and counts[pair] == -minus_count:
            merges.append(pair)
            for i in sorted(places[pair]):
                if i in places[pair]:
                    for place in before[i], i, after[i]:
                        change(place, -1)
                    tokens[i], after[i] = b"".join(pair), after[after[i]]
                    before[after[i]] = i
                    change(before[i], 1)
                    change(i, 1)
    return merges


def train(words: Counts, num_merges: int) -> list[Word]:
    return learn(words, num_merges)


def train_fast(words: Counts, num_merges: int) -> list[Word]:
    return learn(words, num_merges)


def one_at_a_time(word: Word, ranks: Counts) -> Word:
    rank, i = min(
        ((ranks.get(pair, len(ranks)), i) for i, pair in enumerate(pairwise(word))),
        default=(len(ranks), 0),
    )
    if rank == len(ranks):
        return word
    return one_at_a_time((*word[:i], word[i] + word[i + 1], *word[i + 2 :]), ranks)


def encode_word(word: Word, ranks: Counts) -> Word:
    return one_at_a_time(word, ranks)


def encode(text: str, ranks: Counts, vocab: dict[bytes, int], specials: list[str]) -> list[int]:
    tokens = []
    for plain, special in stretches(text, specials):
        tokens += [t for word in PATTERN.findall(plain) for t in one_at_a_time(spell(word), ranks)]
        tokens.append(special.encode())
    return [vocab[token] for token in tokens if token]


def decode(ids: list[int], tokens: list[bytes]) -> str:
    return bytes(byte for id_ in ids for byte in tokens[id_]).decode("utf8", "replace")


def decode_stream(ids: list[int], tokens: list[bytes]) -> list[str]:
    def readable(data: bytes) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            return data[: error.start].decode()

    so_far = map(readable, accumulate((tokens[id_] for id_ in ids), initial=b""))
    return [now[len(earlier) :] for earlier, now in pairwise(so_far)]
