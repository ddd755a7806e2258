"""Hidden tests: more inputs, and no rule that the docstrings do not state."""

import itertools

import pytest
import torch
from test_public import SIDES

from headwork.checks import exercise

from probes import (
    BATCH,
    MODELS,
    RESERVED,
    WORDS,
    batching,
    drawn_mask,
    finding_ends,
    finding_last,
    framing,
    framing_one,
    id_lists,
    joining,
    numbered,
    padding,
    prompting,
    splitting_each,
    splitting_up_to,
    texts,
    words,
)

HUGE_ID = 2**24 + 1  # the first whole number that float32 cannot hold


def spellings(letters, longest):
    """Every string of these letters, from one of them to ``longest``."""
    sizes = range(1, longest + 1)
    return ["".join(word) for size in sizes for word in itertools.product(letters, repeat=size)]


def long_text(draw, length):
    return [WORDS[index] for index in draw.integers(0, len(WORDS), length).tolist()]


def in_turn(first, second):
    """One probe that keeps the first result while it makes the second call."""
    return lambda impl: {"the first result": first(impl), "the second result": second(impl)}


@exercise("wordpiece", weight=2.5)
def test_every_short_word(check, draw):
    """All the words of up to five letters are cut by the same rule."""
    a, b, c = draw.shuffled("aeiknorst")[:3]
    starts = {a, b, a + b, a + b + c + a, b + b + b, c + a}
    later = {a, b, b + c, a + a + a, b + c + a + b, c + c, a + b + b + b}
    vocab = starts | {f"##{piece}" for piece in later}
    check.matches_reference(splitting_each(spellings(a + b + c, 5), vocab))


@exercise("wordpiece", weight=2)
def test_random_vocabularies(check, draw):
    """Any vocabulary works, and nothing is remembered from the one before."""
    entries = [mark + piece for mark in ("", "##") for piece in spellings("abc", 3)]
    sample = draw.shuffled(spellings("abc", 6))[:80]
    # The word "xyzw" has a dead end, and "xyzzz" a gap between matches, whatever else is drawn.
    sample += ["xyzw", "xyzzz"]
    fixed = {"x", "xy", "##yzw", "##z", "##zzz"}
    for size in (45, 25, 60):
        check.matches_reference(splitting_each(sample, fixed | {*draw.shuffled(entries)[:size]}))


@exercise("wordpiece", weight=0.5)
def test_a_vocabulary_that_changes(check, draw):
    """The vocabulary counts as it is at each call, even if it is the same set as before."""
    [stem] = words(draw, 1)
    word = f"{stem}ers"

    def probe(impl):
        vocab = {stem, "##e", "##r", "##s"}
        before = impl.wordpiece(word, vocab)
        vocab.remove("##e")
        vocab.add("##ers")
        return before, impl.wordpiece(word, vocab)

    check.matches_reference(probe, ("the first result", "the result once ##ers replaces ##e"))


@exercise("wordpiece", weight=0.5)
def test_long_pieces_and_many_pieces(check):
    """A piece may be of any length, and a word may have any number of them."""
    vocab = {"a", "a" * 70, "##a", "##b", "##" + "b" * 90}
    check.matches_reference(splitting_each(["a" * 72, "a" + "b" * 92, "a" + "ab" * 45], vocab))
    check.matches_reference(splitting_up_to("a" * 130 + "b", vocab | {"a" * 129}, 200))


@exercise("join_pieces", weight=2)
def test_a_long_text_of_pieces(check, draw):
    """A word may have any number of pieces, and pieces and words may repeat."""
    pieces = ["ha", "##ha", "##ha", "ha", "ha"]
    for word in long_text(draw, 250):
        pieces += [word, *(f"##{piece}" for piece in words(draw, draw.integer(0, 5)))]
    check.matches_reference(joining(pieces))


@exercise("join_pieces", weight=0.25)
def test_each_joining_stands_alone(check, draw):
    """A result is not changed by the call that follows it."""
    check.matches_reference(in_turn(*(joining([word, "##s"]) for word in words(draw, 2))))


@exercise("add_special_tokens", weight=1.5)
def test_texts_of_any_length(check, draw):
    """Texts of any length are framed whole, and either one of a pair may be the longer."""
    short, long = words(draw, 1), long_text(draw, 1_100)
    for model in MODELS:
        check.matches_reference(framing_one(model, long))
        check.matches_reference(framing(model, short, long))
        check.matches_reference(framing(model, long, short))


@exercise("add_special_tokens", weight=0.5)
def test_each_framing_stands_alone(check, draw):
    """A result is not changed by the calls that follow it."""
    one, two = texts(draw, 2, 3)
    check.matches_reference(
        lambda impl: [
            impl.add_special_tokens(model, *map(list, pair))
            for model in MODELS
            for pair in ((one, two), (two,), (two, one))
        ]
    )


@exercise("decoder_prompt", weight=1.5)
def test_openings_of_any_length(check, draw):
    """An opening of any length is kept whole."""
    for model in ("t5", "gpt2"):
        for length in (1, 1_100, 2):
            check.matches_reference(prompting(model, long_text(draw, length)))


@exercise("decoder_prompt", weight=0.25)
def test_each_prompt_stands_alone(check, draw):
    """A result is not changed by the call that follows it."""
    for model in ("t5", "gpt2"):
        check.matches_reference(in_turn(*(prompting(model, [word]) for word in words(draw, 2))))


@exercise("pad_batch")
@pytest.mark.parametrize("pad_id", [0, 3, 250_001])
def test_any_id_may_be_anywhere(check, draw, pad_id):
    """Any id may be the pad id, or special, or text, at any place in a sequence."""
    sequences = [draw.integers(0, 6, length).tolist() for length in (3, 9, 1, 6)]
    sequences += [[pad_id, 0, 1, pad_id, 250_002, 4, 250_003, pad_id], [pad_id, pad_id]]
    for side in SIDES:
        for special_ids in ({pad_id, 4}, {1, 4, 250_003}, {0, 5}):
            check.matches_reference(padding(sequences, pad_id, special_ids, side), BATCH)


@exercise("pad_batch")
def test_batches_of_other_shapes(check, draw):
    """One row, one column, equal lengths and equal rows all work, with no special ids too."""
    [twin] = id_lists(draw, 2)
    for side in SIDES:
        for lengths in ((4,), (1,), (1, 1), (3, 3, 3), (3, 2, 1), (0, 2), (0,)):
            check.matches_reference(padding(id_lists(draw, *lengths), 5, set(), side), BATCH)
        check.matches_reference(padding([twin, [1], [*twin]], 5, {1}, side), BATCH)


@exercise("pad_batch", weight=0.5)
def test_large_batches(check, draw):
    """No sequence is too long, and no id or batch too large."""
    check.matches_reference(padding([[HUGE_ID, HUGE_ID - 1], [5]], 1, {HUGE_ID}, "right"), BATCH)
    check.matches_reference(padding(id_lists(draw, 3, 1_100), 1, {1, 20}, "left"), BATCH)
    sequences = id_lists(draw, *draw.integers(1, 4, 140).tolist())
    check.matches_reference(padding(sequences, 1, set(range(20, 60)), "right"), BATCH)


@exercise("pad_batch", weight=0.25)
def test_each_padding_stands_alone(check, draw):
    """A result is not changed by the call that follows it."""
    sequences = id_lists(draw, 1, 3)
    check.matches_reference(in_turn(*(padding(sequences, 1, {1}, side) for side in SIDES)))


@exercise("make_batch", weight=1.5)
@pytest.mark.parametrize("side", SIDES)
def test_every_model_on_each_side(check, draw, side):
    """Every model can be padded on either side, with single texts and with pairs."""
    firsts, seconds = texts(draw, 2, 5, 1), texts(draw, 3, 2, 1)
    for model in MODELS:
        vocab = numbered(draw, RESERVED[model])
        check.matches_reference(batching(model, vocab, firsts, None, side), BATCH)
        check.matches_reference(batching(model, vocab, firsts, seconds, side), BATCH)


@exercise("make_batch", weight=0.5)
def test_empty_and_long_texts_in_a_batch(check, draw):
    """Any text may be empty or long, and one row is a batch too."""
    firsts, seconds = texts(draw, 0, 2, 0), texts(draw, 1, 0, 0)
    for model in MODELS:
        vocab = numbered(draw, RESERVED[model])
        check.matches_reference(batching(model, vocab, firsts, seconds), BATCH)
        check.matches_reference(batching(model, vocab, [[]], [[]]), BATCH)
        check.matches_reference(batching(model, vocab, [long_text(draw, 1_100), []]), BATCH)


@exercise("make_batch", weight=0.25)
def test_each_batch_stands_alone(check, draw):
    """A result is not changed by the call that follows it."""
    vocab, firsts = numbered(draw, RESERVED["t5"]), texts(draw, 1, 3)
    check.matches_reference(in_turn(*(batching("t5", vocab, firsts, None, side) for side in SIDES)))


@exercise("last_real_positions")
def test_masks_of_other_shapes(check):
    """One row, one column, a square, no padding, long rows and a slice of a mask all work."""
    long = f"{'x' * 2_101}.. ..{'x' * 2_100}."
    for rows in ("..xx.", "x", "x x x", "x.. .x. xxx", "xxx xxx", "..x .xx", "xx.. x...", long):
        check.matches_reference(finding_last(rows))
    wider = drawn_mask("xx..x ..x.x x..x.")
    check.matches_reference(lambda impl: impl.last_real_positions(wider[:, :-1]))


@exercise("last_real_positions", weight=0.25)
def test_each_last_position_stands_alone(check):
    """A result is not changed by the call that follows it."""
    check.matches_reference(in_turn(finding_last("x.. .xx"), finding_last("..x xx.")))


@exercise("sentence_ends")
@pytest.mark.parametrize("eos_id", [0, 1, 50_256])
def test_every_pattern_of_ends(check, draw, eos_id):
    """Any id may be the end token, it may stand anywhere, and start may be any column."""
    others = [other for other in (0, 1, 2, eos_id - 1, eos_id + 1) if other not in (eos_id, -1)]
    rows = [
        [
            eos_id if ends else others[(row + column) % len(others)]
            for column, ends in enumerate(pattern)
        ]
        for row, pattern in enumerate(itertools.product([True, False], repeat=4))
    ]
    for start in range(4):
        check.matches_reference(finding_ends(draw.shuffled(rows), eos_id, start))


@exercise("sentence_ends", weight=0.5)
def test_large_ids_in_a_slice(check):
    """Ids may be of any size, and may be a slice of a wider tensor."""
    eos_id = HUGE_ID
    wider = eos_id + torch.tensor([[0, -1, 1, 0, 1], [0, 1, 0, -1, 0], [0, -1, -1, 1, -1]])
    check.matches_reference(lambda impl: impl.sentence_ends(wider[:, 1:], eos_id, 0))


@exercise("sentence_ends")
def test_rows_of_other_shapes(check, draw):
    """One row, one column, a square, no end at all and long rows work; start is 0 by default."""
    long = id_lists(draw, 2_103, 2_103, 2_103)
    long[0][2_101], long[1][5:] = 2, [2] * 2_098
    for rows in ([[7, 2, 8]], [[2]], [[7], [2]], [[7, 2], [2, 2]], [[7, 8, 9], [4, 5, 6]], long):
        check.matches_reference(ends_by_default(torch.tensor(rows), 2))


def ends_by_default(token_ids, eos_id):
    return lambda impl: impl.sentence_ends(token_ids, eos_id)


@exercise("sentence_ends", weight=0.25)
def test_each_end_stands_alone(check):
    """A result is not changed by the call that follows it."""
    check.matches_reference(
        in_turn(*(finding_ends([[7, 8, 9], [9, 7, 8]], end, 0) for end in (8, 9)))
    )
