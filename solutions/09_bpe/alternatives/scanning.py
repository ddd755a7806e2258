"""Index loops and no regular expressions of its own. Its fast trainer keeps no record of where
pairs are, and makes a new table of counts for each word that changes.
"""

import re
from collections import Counter

Word = tuple[bytes, ...]
Counts = dict[Word, int]
PATTERN = re.compile(r"'(?:s|t|re|ve|m|ll|d)| ?[^\W\d_]+| ?\d+| ?(?:[^\s\w]|_)+|\s+(?!\S)|\s+")


def split_words(text: str) -> list[Word]:
    words = []
    for match in PATTERN.finditer(text):
        data = match.group().encode("utf-8")
        words.append(tuple(data[i : i + 1] for i in range(len(data))))
    return words


def split_special(text: str, specials: list[str]) -> list[str]:
    parts, start, i = [], 0, 0
    while i < len(text):
        here = [special for special in specials if text.startswith(special, i)]
        if not here:
            i += 1
            continue
        if start < i:
            parts.append(text[start:i])
        parts.append(max(here, key=len))
        start = i = i + len(parts[-1])
    if start < len(text):
        parts.append(text[start:])
    return parts


def count_words(text: str, specials: list[str]) -> Counts:
    counts = {}
    for part in split_special(text, specials):
        for word in [] if part in specials else split_words(part):
            counts[word] = counts.get(word, 0) + 1
    return counts


def count_pairs(words: Counts) -> Counts:
    counts = {}
    for word in words:
        for i in range(len(word) - 1):
            counts[word[i : i + 2]] = counts.get(word[i : i + 2], 0) + words[word]
    return counts


def merge_pair(word: Word, pair: Word) -> Word:
    result, i = (), 0
    while i < len(word):
        size = 2 if word[i : i + 2] == pair else 1
        result += (b"".join(word[i : i + size]),)
        i += size
    return result


def commonest(counts: Counts) -> Word:
    most = max(counts.values())
    return sorted(pair for pair in counts if counts[pair] == most)[0]


def train(words: Counts, num_merges: int) -> list[Word]:
    merges = []
    while len(merges) < num_merges and any(len(word) > 1 for word in words):
        merges.append(commonest(count_pairs(words)))
        words = {merge_pair(word, merges[-1]): words[word] for word in words}
    return merges


def train_fast(words: Counts, num_merges: int) -> list[Word]:
    counts, merges = Counter(count_pairs(words)), []
    while len(merges) < num_merges and counts:
        merges.append(commonest(counts))
        after = Counter()
        for word, frequency in words.items():
            new = merge_pair(word, merges[-1]) if merges[-1][0] in word else word
            after[new] += frequency
            if new != word:
                counts = counts - Counter(count_pairs({word: frequency}))
                counts = counts + Counter(count_pairs({new: frequency}))
        words = after
    return merges


def encode_word(word: Word, ranks: Counts) -> list[bytes]:
    for pair in sorted(ranks, key=ranks.get):
        word = merge_pair(word, pair)
    return list(word)


def encode(text: str, ranks: Counts, vocab: dict[bytes, int], specials: list[str]) -> list[int]:
    ids = []
    for part in split_special(text, specials):
        if part in specials:
            ids.append(vocab[bytes(part, "utf-8")])
            continue
        for word in split_words(part):
            ids += [vocab[token] for token in encode_word(word, ranks)]
    return ids


def decode(ids: list[int], tokens: list[bytes]) -> str:
    data = bytearray()
    for id_ in ids:
        data += tokens[id_]
    return str(data, "utf-8", "replace")


def decode_stream(ids: list[int], tokens: list[bytes]) -> list[str]:
    shown, character, missing = [], [], 0
    for id_ in ids:
        shown.append("")
        for byte in tokens[id_]:
            if not character:
                missing = 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
            character.append(byte)
            missing -= 1
            if missing == 0:
                shown[-1] += bytes(character).decode()
                character = []
    return shown
