"""Probes that several tests share, and the telltales on which known mistakes show."""

import torch

from headwork.checks import attempt, changed_arguments, telltale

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


# Telltales are plain on purpose, and each looks at one thing. Where a telltale has a second
# result, the first is a plain case: it keeps a deeper fault from passing for the small one.
# No word is cut with two vocabularies, or a remembered answer would pass for another mistake.

LETTERS = {mark + letter for mark in ("", "##") for letter in "adeiklnprsuy"}
PIECES = LETTERS | {"pl", "pla", "play", "er", "ers", "##er", "##ers"}


def plain_word_and(other):
    return lambda impl: (impl.wordpiece("players", PIECES), attempt(lambda: other(impl)))


@telltale("wordpiece")
def known_words(draw):
    return splitting_each(["play", "players"], PIECES)


@telltale("wordpiece")
def two_spellings(draw):
    return splitting("prayers", LETTERS | {"pr", "pra", "pray", "er", "ers", "##er"})


@telltale("wordpiece")
def many_pieces(draw):
    return plain_word_and(splitting("playerdunik", PIECES))


@telltale("wordpiece")
def a_gap_between_matches(draw):
    return plain_word_and(splitting("under", LETTERS | {"un", "unde"}))


@telltale("wordpiece")
def two_ways_to_cut(draw):
    vocab = LETTERS | {"un", "und", "##deed", "##eed", "sp", "spi", "##ider", "##er"}
    return plain_word_and(splitting_each(["undeed", "spider"], vocab))


@telltale("wordpiece")
def a_dead_end(draw):
    return plain_word_and(splitting("plays", {"p", "pl", "pla", "play", "##ays"}))


@telltale("wordpiece")
def single_letters(draw):
    return plain_word_and(splitting("plaid", PIECES))


@telltale("wordpiece")
def an_unknown_letter(draw):
    return plain_word_and(splitting("play7er", PIECES))


@telltale("wordpiece")
def around_the_limit(draw):
    return plain_word_and(lambda impl: [impl.wordpiece("players", PIECES, n) for n in (3, 6, 7, 8)])


@telltale("wordpiece")
def the_empty_word(draw):
    return plain_word_and(splitting("", PIECES))


@telltale("wordpiece")
def a_capital(draw):
    return plain_word_and(splitting("Players", PIECES | {"P", "Pl", "Pla", "Play"}))


@telltale("join_pieces")
def three_words(draw):
    return joining(["the", "em", "##bed", "##ding", "work", "##s"])


@telltale("join_pieces")
def hashes_in_the_text(draw):
    return joining(["em", "##bed", "##s", "c", "###", "too"])


@telltale("join_pieces")
def a_lone_hash(draw):
    return joining(["em", "##bed", "##s", "#", "too"])


@telltale("join_pieces")
def a_fragment_first(draw):
    plain, special = three_words(draw), joining(["##ing", "work", "##s"])
    return lambda impl: (plain(impl), attempt(lambda: special(impl)))


@telltale("join_pieces")
def no_pieces(draw):
    plain, special = three_words(draw), joining([])
    return lambda impl: (plain(impl), attempt(lambda: special(impl)))


A, B = ["a", "b"], ["c", "d", "e"]


@telltale("add_special_tokens")
def bert_text(draw):
    return framing_one("bert", A)


@telltale("add_special_tokens")
def bert_pair(draw):
    return framing("bert", A, B)


@telltale("add_special_tokens")
def roberta_text(draw):
    return framing_one("roberta", A)


@telltale("add_special_tokens")
def roberta_pair(draw):
    return framing("roberta", A, B)


@telltale("add_special_tokens")
def t5_text(draw):
    return framing_one("t5", A)


@telltale("add_special_tokens")
def t5_pair(draw):
    return framing("t5", A, B)


@telltale("add_special_tokens")
def gpt2_text(draw):
    return framing_one("gpt2", A)


@telltale("add_special_tokens")
def gpt2_pair(draw):
    return framing("gpt2", A, B)


@telltale("add_special_tokens")
def an_empty_second_text(draw):
    return lambda impl: [impl.add_special_tokens("bert", [*A], second) for second in ([*B], [])]


@telltale("add_special_tokens")
def texts_afterwards(draw):
    def probe(impl):
        frame = impl.add_special_tokens
        return any(changed_arguments(frame, model=m, first=[*A], second=[*B]) for m in MODELS)

    return probe


@telltale("decoder_prompt")
def t5_opening(draw):
    return prompting("t5", A)


@telltale("decoder_prompt")
def gpt2_opening(draw):
    return prompting("gpt2", A)


@telltale("decoder_prompt")
def gpt2_without_an_opening(draw):
    return prompting("gpt2", [])


@telltale("decoder_prompt")
def an_encoder(draw):
    return lambda impl: isinstance(refusing("bert", A)(impl), str)


SEQUENCES = [[11, 12, 2], [13, 14, 15, 16, 2], [17, 2]]


def part_of(probe, index):
    return lambda impl: probe(impl)[index]


@telltale("pad_batch")
def ids_padded_on_the_right(draw):
    return part_of(padding(SEQUENCES, 1, {1, 2}, "right"), 0)


@telltale("pad_batch")
def ids_padded_on_each_side(draw):
    return lambda impl: [
        impl.pad_batch([[*ids] for ids in SEQUENCES], 1, {1, 2}, side)[0]
        for side in ("right", "left")
    ]


@telltale("pad_batch")
def attention_on_the_right(draw):
    return part_of(padding(SEQUENCES, 1, {1, 2}, "right"), 1)


@telltale("pad_batch")
def kinds_of_mask(draw):
    whole = padding(SEQUENCES, 1, {1, 2}, "right")
    return lambda impl: [mask.dtype == torch.bool for mask in whole(impl)[1:]]


@telltale("pad_batch")
def ids_and_attention_on_the_left(draw):
    return part_of(padding(SEQUENCES, 1, {1, 2}, "left"), slice(2))


@telltale("pad_batch")
def attention_with_a_borrowed_pad(draw):
    plain, borrowed = attention_on_the_right(draw), padding(SEQUENCES, 2, {2}, "right")
    return lambda impl: (plain(impl), borrowed(impl)[1])


@telltale("pad_batch")
def special_tokens_and_padding(draw):
    return part_of(padding(SEQUENCES, 1, {2}, "right"), 2)


@telltale("pad_batch")
def sequences_afterwards(draw):
    return lambda impl: changed_arguments(
        impl.pad_batch, sequences=SEQUENCES, pad_id=1, special_ids={1, 2}
    )


@telltale("pad_batch")
def nothing_but_empty_sequences(draw):
    plain, empty = ids_padded_on_the_right(draw), padding([[], []], 1, {1, 2}, "right")
    return lambda impl: (plain(impl), empty(impl)[0].is_floating_point())


@telltale("pad_batch")
def an_empty_sequence_on_each_side(draw):
    plain = ids_and_attention_on_the_left(draw)
    right, left = (padding([[11, 12], []], 1, {1}, side) for side in ("right", "left"))

    def probe(impl):
        attended = attempt(lambda: bool(left(impl)[1][1].any()))
        return plain(impl), right(impl)[1], attended is not False

    return probe


VOCAB = {"a": 0, "b": 1, "c": 2, "d": 3, "e": 4, "<s>": 5, "</s>": 6, "<pad>": 7}


@telltale("make_batch")
def roberta_ids(draw):
    return part_of(batching("roberta", VOCAB, [A, B]), 0)


@telltale("make_batch")
def roberta_pairs(draw):
    return part_of(batching("roberta", VOCAB, [A, B], [["e"], A]), 0)


@telltale("make_batch")
def roberta_on_the_left(draw):
    return part_of(batching("roberta", VOCAB, [A, B], None, "left"), 0)


@telltale("make_batch")
def roberta_masks(draw):
    return batching("roberta", VOCAB, [A, B])


@telltale("make_batch")
def no_pad_token(draw):
    plain = roberta_ids(draw)
    gpt2 = batching("gpt2", {"a": 0, "b": 1, "<|endoftext|>": 2}, [A, ["b"]])
    return lambda impl: (plain(impl), attempt(lambda: gpt2(impl)[0]))


@telltale("make_batch")
def strings_given_to_pad_batch(draw):
    def probe(impl):
        given = []

        def record(sequences, pad_id, special_ids, side="right"):
            given.extend([*sequences[0], pad_id, *special_ids])

        scope = impl.make_batch.__globals__
        pad_batch, scope["pad_batch"] = scope["pad_batch"], record
        try:
            attempt(lambda: impl.make_batch("roberta", VOCAB, [A, B]))
        finally:
            scope["pad_batch"] = pad_batch
        return any(isinstance(item, str) for item in given)

    return probe


@telltale("last_real_positions")
def padded_on_either_side(draw):
    return finding_last("xxx... ....xx xxxxxx")


@telltale("last_real_positions")
def padded_on_the_right(draw):
    return finding_last("xxx... xx.... xxxxx.")


@telltale("last_real_positions")
def padded_in_between(draw):
    return finding_last("xxx... ....xx .xx... xx..x.")


@telltale("sentence_ends")
def one_end_in_each_row(draw):
    return finding_ends([[4, 5, 9, 6, 7, 8], [4, 5, 6, 7, 9, 8]], 9, 0)


@telltale("sentence_ends")
def several_ends(draw):
    return finding_ends([[4, 9, 5, 9, 6, 7], [4, 5, 9, 9, 9, 8]], 9, 0)


@telltale("sentence_ends")
def a_row_with_no_end(draw):
    return finding_ends([[4, 5, 9, 6, 7, 8], [4, 5, 6, 7, 3, 8]], 9, 0)


@telltale("sentence_ends")
def after_a_prompt(draw):
    return finding_ends([[9, 4, 5, 6, 9, 8], [4, 5, 6, 7, 8, 9]], 9, 2)


@telltale("sentence_ends")
def an_end_at_once(draw):
    return finding_ends([[4, 5, 9, 6, 9, 8], [4, 5, 6, 9, 7, 8]], 9, 2)


@telltale("sentence_ends")
def nothing_generated(draw):
    plain, special = after_a_prompt(draw), finding_ends([[4, 9, 5], [6, 7, 8]], 9, 3)
    return lambda impl: (plain(impl), isinstance(attempt(lambda: special(impl)), str))
