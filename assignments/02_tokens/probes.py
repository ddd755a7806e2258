"""Probes that several tests share, and the telltales on which known mistakes show."""

import torch

from headwork.checks import attempt, telltale

BATCH = ("token_ids", "attention_mask", "special_mask")
WORDS = ["bark", "climb", "hunt", "jump", "kick", "paint", "talk", "walk", "wash", "work"]
RESERVED = {
    "bert": ["[PAD]", "[CLS]", "[SEP]", "[UNK]"],
    "roberta": ["<s>", "<pad>", "</s>", "<unk>"],
    "t5": ["<pad>", "</s>", "<unk>"],
    "gpt2": ["<|endoftext|>"],
}
MODELS = list(RESERVED)
ALL_RESERVED = sorted({token for tokens in RESERVED.values() for token in tokens})


def words(draw, count):
    """Up to ten different words, in a random order."""
    return draw.shuffled(WORDS)[:count]


def texts(draw, *lengths):
    return [words(draw, length) for length in lengths]


def id_lists(draw, *lengths):
    """Ids from 10 up, which leaves the smaller ones free for special tokens."""
    return [draw.integers(10, 99, length).tolist() for length in lengths]


def numbered(draw, tokens):
    """A vocabulary of the words and these tokens, in which a word has the id 0."""
    ordered = [WORDS[0], *draw.shuffled(WORDS[1:] + tokens)]
    return dict(zip(ordered, range(len(ordered)), strict=True))


def drawn_mask(rows):
    """A mask from a drawing such as ``"xx.. .xxx"``, where each x is True."""
    return torch.tensor([[mark == "x" for mark in row] for row in rows.split()])


def splitting(word, vocab):
    return lambda impl: impl.wordpiece(word, vocab)


def splitting_up_to(word, vocab, max_chars):
    return lambda impl: impl.wordpiece(word, vocab, max_chars)


def splitting_each(words, vocab):
    return lambda impl: {f"the result for {word!r}": impl.wordpiece(word, vocab) for word in words}


def joining(pieces):
    return lambda impl: impl.join_pieces(pieces)


def framing_one(model, first):
    return lambda impl: impl.add_special_tokens(model, first)


def framing(model, first, second):
    return lambda impl: impl.add_special_tokens(model, first, second)


def prompting(model, opening):
    return lambda impl: impl.decoder_prompt(model, opening)


def refusing(model, opening):
    return lambda impl: attempt(lambda: impl.decoder_prompt(model, opening))


def padding(sequences, pad_id, special_ids, side):
    return lambda impl: impl.pad_batch(sequences, pad_id, special_ids, side)


def batching(model, vocab, firsts, seconds=None, side="right"):
    return lambda impl: impl.make_batch(model, vocab, firsts, seconds, side)


def finding_last(rows):
    attention_mask = drawn_mask(rows)
    return lambda impl: impl.last_real_positions(attention_mask)


def finding_ends(rows, eos_id, start):
    return lambda impl: impl.sentence_ends(torch.tensor(rows), eos_id, start)


# Telltales, for the few mistakes that fail the tests differently in each style of code. Where one
# has a second result, the first is a plain case: a deeper fault must not pass for the small one.


@telltale("wordpiece")
def two_ways_to_cut(draw):
    """A search from the right also finds the fewest pieces, but cuts "under" elsewhere."""
    vocab = {"un", "und", "##deed", "##e", "##d", "sp", "spi", "##ider", "##er", "##der"}
    return splitting_each(["undeed", "spider", "under", "spid", "undo"], vocab)


@telltale("pad_batch")
def an_empty_sequence_on_each_side(draw):
    plain = padding([[11, 12, 2], [13, 14, 15, 16, 2], [17, 2]], 1, {1, 2}, "left")
    right, left = (padding([[11, 12], []], 1, {1}, side) for side in ("right", "left"))

    def probe(impl):
        attended = attempt(lambda: bool(left(impl)[1][1].any()))
        return plain(impl)[:2], right(impl)[1], attended is not False

    return probe


@telltale("sentence_ends")
def an_end_at_once(draw):
    return finding_ends([[4, 5, 9, 6, 9, 8], [4, 5, 6, 9, 7, 8]], 9, 2)
