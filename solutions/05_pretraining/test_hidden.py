"""Hidden tests: more inputs, and no rule that the docstrings do not state."""

import itertools

from test_public import check_no_echo, match_each

from headwork.checks import exercise

from probes import (
    CORRUPTED,
    LOSSES,
    PACKED,
    check_split,
    corrupting,
    loss_gradients,
    losses,
    masking,
    packing,
    padded,
    pairing,
    predictions,
    rounded,
    sentence,
    words,
)


@exercise("pack_pair", weight=2)
def test_every_small_pair(check, draw):
    """Any two lengths are cut to any limit from 5 up."""
    a, b = sentence(draw, 7), sentence(draw, 7)
    sizes = itertools.product((1, 2, 3, 4, 7), (1, 2, 3, 4, 7), (5, 6, 7, 8, 9, 12))
    match_each(check, [packing(a[:m], b[:n], limit) for m, n, limit in sizes], PACKED)


@exercise("pack_pair", weight=0.5)
def test_long_sentences(check, draw):
    """Nothing but max_length limits the length."""
    a, b = sentence(draw, 1300), sentence(draw, 400)
    cases = (a, b, 1400), (b, a, 1300), (b, b, 128), (b, b, 2048)
    match_each(check, [packing(*case) for case in cases], PACKED)


@exercise("mask_tokens", weight=5)
def test_the_split_holds_in_short_rows(check, draw):
    """The shares of 80%, 10% and 10% hold in short padded rows, where few tokens are selected."""
    result = masking(check, draw, padded(draw, [20, 12] * 300, 24), calls=2)
    count, ordinary = result.selected.sum(), result.ordinary.sum()
    check.share(count, ordinary, rounded(0.15, 16), "ordinary tokens were selected")
    check_split(check, result)


@exercise("mask_tokens", weight=1.5)
def test_fates_are_independent(check, draw):
    """What becomes of a token says nothing about other rows, positions or calls."""
    result = masking(check, draw, draw.integers(20, 23, 12, 500), 1.0, calls=4)
    for fate, chance, what in (
        (~result.masked, (0.0399, 0.04), "escaped [MASK]"),
        (result.replaced, (0.0099, 0.01), "became random tokens"),
    ):
        check_no_echo(check, fate, chance, f"pairs of tokens both {what}")
        both = fate[::2] & fate[1::2]
        check.share(both.sum(), both.numel(), chance, f"tokens {what} in two calls running")
    # One coin for all that escape [MASK] in a row would leave the shares above nearly as they are.
    escaped = result.replaced[~result.masked]
    check_no_echo(check, escaped, (0.248, 0.25), "pairs of unmasked tokens were both replaced")


@exercise("mask_tokens", weight=0.5, supporting=True)
def test_calls_never_repeat(check, draw):
    """Every call gives a new result."""
    selected = masking(check, draw, words(draw, 1, 64), 0.5, calls=150).selected
    different = len({row.numpy().tobytes() for row in selected})
    # One repeat is forgiven: a private generator, seeded from the given one, may keep only 32 bits.
    check.that(different >= 149, f"150 calls gave only {different} different selections")


@exercise("mask_tokens", weight=0.5)
def test_a_transposed_batch(check, draw):
    """The token ids need not be contiguous in memory."""
    check_split(check, masking(check, draw, words(draw, 100, 30).T))


@exercise("mask_tokens")
def test_a_large_vocabulary(check, draw):
    """Random tokens come from all over a large vocabulary."""
    tokenizer = ({50_255, 50_256}, 50_255, 50_257)
    token_ids = draw.integers(0, 30_000, 12, 600)
    result = masking(check, draw, token_ids, 0.5, tokenizer=tokenizer)
    drawn = result.inputs[result.replaced]
    for start in 0, 16_750, 33_500:
        hits = (drawn >= start) & (drawn < start + 16_750)
        what = f"random tokens have an id from {start:,} to {start + 16_749:,}"
        check.share(hits.sum(), len(drawn), (0.333, 0.334), what)


@exercise("make_nsp_pairs", weight=1.5)
def test_no_document_is_favoured(check, draw):
    """No document is favoured, whichever A belongs to and wherever the empty ones lie."""
    pairs = pairing(check, draw, [9, 0, 0, 9, 9, 0], calls=400)
    for home, source in (0, 3), (3, 4), (4, 0):
        drawn = pairs.not_next & (pairs.a_document == home)
        what = f"NotNext sentences for document {home} come from document {source}"
        check.share((pairs.b_document[drawn] == source).sum(), drawn.sum(), 0.5, what)


@exercise("make_nsp_pairs")
def test_every_sentence_has_the_same_chances(check, draw):
    """The place of A in its document affects neither the label nor B."""
    pairs = pairing(check, draw, [4, 4], calls=600)
    for number, (not_next, b_place) in enumerate(
        zip(pairs.not_next.T, pairs.b_place.T, strict=True)
    ):
        check.share(not_next.sum(), 600, 0.5, f"calls made example {number} NotNext")
        for place in range(4):
            what = f"the NotNext sentences of example {number} stand at place {place}"
            check.share((b_place[not_next] == place).sum(), not_next.sum(), 0.25, what)


@exercise("make_nsp_pairs")
def test_a_large_corpus(check, draw):
    """Every document of a large corpus is within reach, and every sentence of a long one."""
    pairs = pairing(check, draw, [2] * 301, calls=5)
    source, home = pairs.b_document[pairs.not_next], pairs.a_document[pairs.not_next]
    far = ((source - home) % 301 - 150.5).abs() < 75
    check.share(far.sum(), len(far), 0.5, "NotNext sentences come from the more distant documents")
    what = "NotNext sentences come from the later half of the documents"
    check.share((source > 150).sum(), len(far), (0.496, 0.5), what)
    pairs = pairing(check, draw, [600, 600], calls=1)
    places = pairs.b_place[pairs.not_next]
    what = "NotNext sentences come from a document's second half"
    check.share((places >= 300).sum(), len(places), 0.5, what)


@exercise("pretraining_loss", weight=2)
def test_rows_without_a_selected_position(check, draw):
    """A row with nothing selected still counts for the next-sentence loss, and for no more."""
    check.matches_reference(losses(**predictions(draw, [0, 7, 1, 0, 2])), LOSSES)


@exercise("pretraining_loss")
def test_other_sizes(check, draw):
    """Any sizes work: equal ones, sizes of 1, and long rows. So do transposed tensors."""
    for counts, length, vocab in ([1], 1, 3), ([1, 2], 2, 2), ([0, 1], 5, 5):
        check.matches_reference(losses(**predictions(draw, counts, length, vocab)), LOSSES)
    for counts, length in ([600, 9], 600), ([1, 2] * 40, 2):
        arguments = predictions(draw, counts, length, 3)
        check.matches_reference(losses(**arguments), LOSSES)
        # The mean of a part can equal the whole's by chance. Its gradients cannot.
        check.matches_reference(loss_gradients(**arguments))
    arguments = predictions(draw, [1, 4, 2])
    for name in "mlm_logits", "mlm_labels", "nsp_logits":
        arguments[name] = arguments[name].transpose(0, 1).contiguous().transpose(0, 1)
    check.matches_reference(losses(**arguments), LOSSES)


@exercise("pretraining_loss", weight=1.5)
def test_gradients_skip_unselected_rows(check, draw):
    """Rows with nothing selected get a gradient of zero, and the others their full share."""
    check.matches_reference(loss_gradients(**predictions(draw, [0, 7, 1, 0])))


@exercise("corrupt_spans", weight=2)
def test_every_choice_of_spans(check, draw):
    """Any spans work, from one token to the whole text."""
    token_ids = sentence(draw, 6)
    edges = (each for count in (2, 4, 6) for each in itertools.combinations(range(7), count))
    choices = [list(zip(each[::2], each[1::2], strict=True)) for each in edges]
    match_each(check, [corrupting(token_ids, spans) for spans in choices], CORRUPTED)


@exercise("corrupt_spans", weight=0.5)
def test_the_shortest_texts(check):
    """A text may have one token, or none."""
    probes = [corrupting([], []), corrupting([5], []), corrupting([5], [(0, 1)])]
    match_each(check, probes, CORRUPTED)


@exercise("corrupt_spans", weight=0.5)
def test_many_spans(check, draw):
    """There is no limit to the length of the text, or to the number or length of the spans."""
    spans = [(start, start + draw.integer(1, 5)) for start in range(2, 700, 5)] + [(800, 1100)]
    check.matches_reference(corrupting(sentence(draw, 1200), spans, 32_099), CORRUPTED)
