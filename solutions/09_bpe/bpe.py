"""Byte-pair encoding: learning a vocabulary from text, and turning text into ids and back.

Throughout this file:

- A token is a non-empty ``bytes``. Text becomes bytes by UTF-8, and is never changed first: case,
  accents and white space stay as they are.
- A word is a tuple of one or more tokens, and a pair is a tuple of two neighbours, left then right.
- ``words`` is a dict from each word to its frequency, a whole number from 1 up. It may be empty.
- ``specials`` lists the special tokens, as different, non-empty strings. It may be empty.
- Any kind of dict will do as a result, such as a ``Counter``, and its order does not matter.
- A function never modifies its arguments.
- The ``transformers``, ``tokenizers``, ``tiktoken`` and ``sentencepiece`` libraries are off limits,
  and so is ``regex``, which the grader lacks. Python's own ``re`` is all that you need.
"""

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
    r"""Cut a text into words, and each word into its single bytes.

    The words are the successive matches of ``PATTERN``, which together are the whole text. So a
    word may begin with a space, or be nothing but white space. The empty text has no words.

    >>> split_words("I'm a é!")
    [(b'I',), (b"'", b'm'), (b' ', b'a'), (b' ', b'\xc3', b'\xa9'), (b'!',)]
    """
    # BEGIN SOLUTION
    return [tuple(bytes([byte]) for byte in word.encode()) for word in PATTERN.findall(text)]
    # END SOLUTION


def split_special(text: str, specials: list[str]) -> list[str]:
    """Cut a text into its special tokens and the stretches of ordinary text between them.

    The parts are in order, none is empty, and together they are the whole text.

    - Read from the left: the special token that begins first wins, and the search goes on after
      its end. Of several that begin at one place, the longest wins.
    - A special token may hold any characters, and they stand for themselves. It counts wherever it
      stands, even inside a word.

    >>> split_special("hi<|end|> yo<|end|><|end|>", ["<|end|>"])
    ['hi', '<|end|>', ' yo', '<|end|>', '<|end|>']
    >>> split_special("a<s>!b<s>", ["<s>", "<s>!"])
    ['a', '<s>!', 'b', '<s>']
    """
    # BEGIN SOLUTION
    if not specials:
        return [text] if text else []
    longest_first = sorted(specials, key=len, reverse=True)
    any_special = "|".join(re.escape(special) for special in longest_first)
    return [part for part in re.split(f"({any_special})", text) if part]
    # END SOLUTION


def count_words(text: str, specials: list[str]) -> dict[Word, int]:
    """How often each word occurs in a training text. The words are tuples of single bytes.

    First the text is cut at its special tokens, as ``split_special`` does. Those are left out, and
    each stretch between them is cut into words on its own, as ``split_words`` does. So no word
    holds a part of a special token, or reaches across one.

    >>> sorted(count_words("a b<s>a b b", ["<s>"]).items())
    [((b' ', b'b'), 3), ((b'a',), 2)]
    """
    # BEGIN SOLUTION
    words: Counter[Word] = Counter()
    for part in split_special(text, specials):
        if part not in specials:
            words.update(split_words(part))
    return words
    # END SOLUTION


def count_pairs(words: dict[Word, int]) -> dict[Pair, int]:
    """How often each pair occurs in the text that ``words`` sums up.

    Every place in a word counts, as often as the word occurs. Places may overlap: ``a a a`` holds
    the pair ``a a`` twice. No pair reaches from one word to the next, and a pair that does not
    occur has no entry. A token may be longer than one byte.

    >>> sorted(count_pairs({(b"a", b"a", b"a", b"ng"): 5, (b"a", b"ng"): 2, (b"a",): 9}).items())
    [((b'a', b'a'), 10), ((b'a', b'ng'), 7)]
    """
    # BEGIN SOLUTION
    counts: Counter[Pair] = Counter()
    for word, frequency in words.items():
        for pair in pairwise(word):
            counts[pair] += frequency
    return counts
    # END SOLUTION


def merge_pair(word: Word, pair: Pair) -> Word:
    """The word with each occurrence of ``pair`` joined into one token.

    Go from left to right, and use no token twice. Only two whole tokens that equal the pair's are
    an occurrence. There may be none. The result is a tuple, so that it can be the key of a dict.

    >>> merge_pair((b"a", b"a", b"a", b"b", b"a", b"a"), (b"a", b"a"))
    (b'aa', b'a', b'b', b'aa')
    >>> merge_pair((b"t", b"he", b"th", b"e"), (b"th", b"e"))
    (b't', b'he', b'the')
    """
    # BEGIN SOLUTION
    merged: list[bytes] = []
    for token in word:
        if merged and (merged[-1], token) == pair:
            merged[-1] += token
        else:
            merged.append(token)
    return tuple(merged)
    # END SOLUTION


def train(words: dict[Word, int], num_merges: int) -> list[Pair]:
    """Learn ``num_merges`` merges from words of single bytes, and return their pairs in order.

    In each round, count the pairs as ``count_pairs`` does, choose the one with the highest count,
    and join it in every word as ``merge_pair`` does.

    - On a tie, choose the smallest pair, as Python's ``<`` compares two tuples of ``bytes``: by the
      left tokens, and only if those are equal by the right ones.
    - A count of 1 is enough. Stop early only when no pair is left. ``num_merges`` may be 0.

    >>> train({(b"h", b"u", b"g"): 3, (b"u", b"g", b"h"): 2, (b"a", b"h"): 2}, 3)
    [(b'u', b'g'), (b'h', b'ug'), (b'a', b'h')]
    """
    # BEGIN SOLUTION
    merges: list[Pair] = []
    for _ in range(num_merges):
        counts = count_pairs(words)
        if not counts:
            break
        best = min(counts, key=lambda pair: (-counts[pair], pair))
        merges.append(best)
        words = {merge_pair(word, best): frequency for word, frequency in words.items()}
    return merges
    # END SOLUTION


def train_fast(words: dict[Word, int], num_merges: int) -> list[Pair]:
    """Learn the same merges as ``train``, but count the pairs once and then update the counts.

    The words are of single bytes. Each round merges the pair with the highest count, the smallest
    on a tie, until there are ``num_merges`` merges, which may be 0, or no pair is left.

    A merge changes only the words that hold its pair, so do not count the other words again. That
    is graded by the work done, and not by speed:

    - The tests ask for 60 merges, and include some words that no merge changes. Adding those words
      to the counts is one pass, and so is subtracting them. You need 1 pass, and may take 10.
    - Other work is free. You may look through all the words, or all the counts, in every round,
      and treat the words that change in any way you like.
    - The tests see your passes by watching the frequencies, so calculate with those as they come.
      Do not turn them into floats or arrays, or put them through ``int()`` or ``range()``.

    >>> train_fast({(b"h", b"u", b"g"): 3, (b"u", b"g", b"h"): 2, (b"a", b"h"): 2}, 3)
    [(b'u', b'g'), (b'h', b'ug'), (b'a', b'h')]
    """
    # BEGIN SOLUTION
    spellings, frequencies = list(words), list(words.values())
    counts: Counter[Pair] = Counter()
    holders: dict[Pair, set[int]] = defaultdict(set)  # the words that hold a pair, or once did

    def tally(index: int, change: int) -> None:
        for pair in pairwise(spellings[index]):
            counts[pair] += change
            holders[pair].add(index)
            if counts[pair] == 0:
                del counts[pair]

    for index, frequency in enumerate(frequencies):
        tally(index, frequency)
    merges: list[Pair] = []
    for _ in range(num_merges):
        if not counts:
            break
        best = min(counts, key=lambda pair: (-counts[pair], pair))
        merges.append(best)
        for index in holders.pop(best):
            tally(index, -frequencies[index])
            spellings[index] = merge_pair(spellings[index], best)
            tally(index, frequencies[index])
    return merges
    # END SOLUTION


def encode_word(word: Word, ranks: dict[Pair, int]) -> Word:
    """Cut a word of single bytes into the tokens that training would have left it in.

    ``ranks`` gives each merge's place in the order of learning, from 0. Of the word's pairs that
    have a rank, take the one with the lowest, and join it as ``merge_pair`` does. Repeat until no
    pair of the word has a rank. Return the tokens, as a tuple or a list.

    - Only a listed pair is joined: ``a bc`` is not ``ab c``, although both spell ``abc``.
    - Each token of a listed pair is a single byte, or is made by a merge of lower rank. No two
      merges make the same token.
    - ``ranks`` may be empty, and its entries may stand in any order.

    >>> ranks = {(b"b", b"c"): 0, (b"a", b"b"): 1, (b"bc", b"d"): 2}
    >>> tuple(encode_word((b"a", b"b", b"c", b"d"), ranks))
    (b'a', b'bcd')
    """
    # BEGIN SOLUTION
    while known := [pair for pair in pairwise(word) if pair in ranks]:
        word = merge_pair(word, min(known, key=lambda pair: ranks[pair]))
    return word
    # END SOLUTION


def encode(
    text: str, ranks: dict[Pair, int], vocab: dict[bytes, int], specials: list[str]
) -> list[int]:
    """The ids of a text's tokens, in order. Nothing is added, so the empty text has none.

    Cut the text as ``split_special`` does. A special token is one token. Each other part is cut
    into words as ``split_words`` does, and each word into tokens as ``encode_word`` does.

    - ``vocab`` gives the id of every single byte, of every token that a merge makes, and of each
      special token's UTF-8 bytes. Ids follow no rule: a byte's id need not be its value.
    - Only what ``specials`` lists is special. Anything else is ordinary text, even if it is in
      ``vocab``.

    >>> vocab = {b"h": 7, b"i": 3, b" ": 0, b"hi": 5, b"<s>": 9}  # the other bytes are left out
    >>> encode("hi<s> hih", {(b"h", b"i"): 0}, vocab, ["<s>"])
    [5, 9, 0, 5, 7]
    """
    # BEGIN SOLUTION
    tokens: list[bytes] = []
    for part in split_special(text, specials):
        if part in specials:
            tokens.append(part.encode())
        else:
            for word in split_words(part):
                tokens.extend(encode_word(word, ranks))
    return [vocab[token] for token in tokens]
    # END SOLUTION


def decode(ids: list[int], tokens: list[bytes]) -> str:
    r"""The text that some ids spell, where ``tokens[i]`` is the token with the id ``i``.

    A character's bytes may lie in several tokens. A model may also write bytes that are not UTF-8
    at all. Those become U+FFFD, the replacement character, exactly as ``errors="replace"`` has it.
    Nothing is added or left out, not even a special token. There may be no ids.

    >>> tokens = [b"caf", b"\xc3", b"\xa9!"]
    >>> decode([0, 1, 2], tokens)
    'café!'
    >>> decode([0, 1], tokens) == "caf\ufffd"
    True
    """
    # BEGIN SOLUTION
    return b"".join(tokens[id_] for id_ in ids).decode(errors="replace")
    # END SOLUTION


def decode_stream(ids: list[int], tokens: list[bytes]) -> list[str]:
    r"""What a chat window adds as each id arrives: the characters that its token completes.

    ``tokens[i]`` is the token with the id ``i``. There is one string for each id, and there may be
    no ids. A character belongs to the token that holds its last byte, so a string may be empty.

    - The bytes are valid UTF-8, except that they may stop inside the last character. That one is
      never shown.
    - The text may hold any character, even U+FFFD, the replacement character, itself.
    - ``codecs.getincrementaldecoder`` and ``codecs.iterdecode`` are off limits.

    >>> tokens = [b"caf\xc3", b"\xa9 \xe2", b"\x82", b"\xac"]
    >>> decode_stream([0, 1, 2, 3], tokens)
    ['caf', 'é ', '', '€']
    """
    # BEGIN SOLUTION
    shown: list[str] = []
    waiting = b""
    for id_ in ids:
        waiting += tokens[id_]
        complete = waiting.decode(errors="ignore")  # only an unfinished last character is invalid
        shown.append(complete)
        waiting = waiting[len(complete.encode()) :]
    return shown
    # END SOLUTION
