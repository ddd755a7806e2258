"""Hidden tests: more inputs, and no rule that the docstrings do not state."""

import itertools
import random

import numpy as np
import pytest
import torch

from headwork.checks import attempt, changed_arguments, exercise

from probes import (
    CORRUPTED,
    LOSSES,
    PACKED,
    check_split,
    corpus,
    corrupting,
    disturb_global_generators,
    loss_gradients,
    losses,
    mask_once,
    masking,
    packing,
    padded,
    pairing,
    predictions,
    rounded,
    sentence,
    words,
)


def match_each(check, probes, names):
    """Many small cases in one journey. The first that differs is then shown with its inputs."""
    actual, expected = check.both(lambda impl: [probe(impl) for probe in probes])
    for probe, got, wanted in zip(probes, actual, expected, strict=True):
        if got != wanted:
            check.run(probe)
        check.that(isinstance(got, list) and len(got) == 2, f"the result is not a pair {names}")
        for name, part, wanted_part in zip(names, got, wanted, strict=True):
            check.equal(part, wanted_part, name)


def check_no_echo(check, flags, chance, what):
    """Demand that two flags are both set as often as chance says, however far apart they lie.

    The first half nominates the distance at which flags are most alike, or most unlike. The second
    half judges it on disjoint pairs, so the search adds nothing to the risk of a false alarm.
    """
    scout, judge = flags.flatten().chunk(2)
    spectrum = torch.fft.rfft(scout.float() - scout.float().mean(), 2 * len(scout))
    echoes = torch.fft.irfft(spectrum.abs().square())[1 : len(scout) // 2 + 1]
    for distance in (1, int(echoes.abs().argmax()) + 1):
        left = torch.arange(len(judge) - distance)
        left = left[left // distance % 2 == 0]
        both = judge[left] & judge[left + distance]
        check.share(both.sum(), len(left), chance, f"{what}, {distance} apart in reading order")


def check_no_global_draws(check, action):
    """Demand that the global generators go on after ``action(impl)`` as they would without it."""

    def upcoming():
        return {
            "torch": torch.rand(2).tolist(),
            "numpy": np.random.rand(),
            "random": random.random(),
        }

    def probe(impl):
        disturb_global_generators(1)
        without = upcoming()
        disturb_global_generators(1)
        return action(impl), without, upcoming()

    result, without, after = check.run(probe)
    for name in "torch", "numpy", "random":
        check.that(after[name] == without[name], f"the call used the global generator of {name}")
    return result


@exercise("pack_pair", weight=2)
def test_every_small_pair(check, draw):
    """Any two lengths are cut to any limit from 5 up."""
    a, b = sentence(draw, 7), sentence(draw, 7)
    sizes = itertools.product((1, 2, 3, 4, 7), (1, 2, 3, 4, 7), (5, 6, 7, 8, 9, 12))
    match_each(check, [packing(a[:m], b[:n], limit) for m, n, limit in sizes], PACKED)


@exercise("pack_pair")
def test_any_ids_in_a_pair(check):
    """Any ids work: 0 as [CLS] or as a word, repeated words, and two equal sentences."""
    probes = [
        packing([7, 8, 7, 9, 7], [9, 4, 9], 9, cls_id=0, sep_id=2),
        packing([0, 5, 0], [6, 0, 7, 0, 6, 0], 10, cls_id=50_256, sep_id=3),
        packing([5, 6, 7], [5, 6, 7], 8, cls_id=4, sep_id=0),
        packing([5, 6], [7], 8, cls_id=9, sep_id=9),
    ]
    match_each(check, probes, PACKED)


@exercise("pack_pair", weight=0.5)
def test_an_empty_sentence(check, draw):
    """An empty sentence still gets its [SEP]."""
    full = sentence(draw, 5)
    cases = itertools.product([([], full), (full, []), ([], [])], (5, 9))
    match_each(check, [packing(a, b, limit) for (a, b), limit in cases], PACKED)


@exercise("pack_pair", weight=0.5)
def test_long_sentences(check, draw):
    """Nothing but max_length limits the length."""
    a, b = sentence(draw, 1300), sentence(draw, 400)
    cases = (a, b, 1400), (b, a, 1300), (b, b, 128), (b, b, 2048)
    match_each(check, [packing(*case) for case in cases], PACKED)


@exercise("pack_pair", weight=0.5, supporting=True)
def test_packing_never_modifies(check):
    """The sentences are not modified, whether they fit or not."""

    def probe(impl):
        cases = [([5, 6], [7, 8]), ([5, 6, 7, 8, 9], [4]), ([4], [5, 6, 7, 8, 9])]
        ids = {"cls_id": 1, "sep_id": 2, "max_length": 7}
        return [n for a, b in cases for n in changed_arguments(impl.pack_pair, a=a, b=b, **ids)]

    check.unchanged(probe)


@exercise("mask_tokens", weight=2)
def test_any_ids_may_be_special(check, draw):
    """Only special_ids says what is special, and special tokens may stand anywhere."""
    for special_ids, mask_id in ({1, 4, 9}, 9), ({0, 2, 3, 7, 8}, 0), ({5}, 5):
        token_ids = torch.tensor([draw.shuffled(list(range(10)) * 3) for _ in range(8)])
        token_ids[0, 0], token_ids[1, -1] = 6, 6
        tokenizer = (special_ids, mask_id, 10)
        masking(check, draw, token_ids, 0.5, tokenizer=tokenizer)
        result = masking(check, draw, token_ids, 1.0, tokenizer=tokenizer)
        missed = token_ids[(result.ordinary & ~result.selected)[0]].unique().tolist()
        check.that(not missed, f"with select_prob=1, the ordinary ids {missed} went unselected")
        check.share(result.masked.sum(), result.selected.sum(), (0.7, 0.9), "tokens became [MASK]")


@exercise("mask_tokens", weight=0.5)
def test_rows_with_little_to_select(check, draw):
    """A row, or a whole batch, may have one ordinary token or none."""
    token_ids = padded(draw, [0, 1, 5, 0, 2] * 6, 9)
    token_ids[3] = 0
    for batch in token_ids, token_ids[3:4], token_ids[:1, :1], words(draw, 1, 1), words(draw, 5, 1):
        for select_prob in 0.15, 1.0:
            result = masking(check, draw, batch.clone(), select_prob)
        check.equal(result.selected[0], result.ordinary[0], "with select_prob=1, labels != -100")


@exercise("mask_tokens", weight=2)
def test_other_shares(check, draw):
    """Any select_prob from 0 to 1 is followed, in every row."""
    token_ids = padded(draw, [2000, 1000, 1500, 1500], 2003)
    result = masking(check, draw, token_ids, 0.0)
    most = int(result.selected.sum(-1).max())
    check.that(most <= 1, f"with select_prob=0, {most} tokens of one row were selected")
    for select_prob in 0.4, 0.9:
        result = masking(check, draw, token_ids, select_prob)
        for row, (chosen, ordinary) in enumerate(
            zip(result.selected[0], result.ordinary[0], strict=True)
        ):
            what = f"the ordinary tokens in row {row} were selected"
            check.share(chosen.sum(), ordinary.sum(), rounded(select_prob, 1000), what)
    selected = masking(check, draw, words(draw, 5, 4000), 0.004).selected
    check.share(selected.sum(), selected.numel(), rounded(0.004, 4000), "tokens were selected")


@exercise("mask_tokens", weight=1.5)
def test_every_position_is_as_likely(check, draw):
    """Selection favours no position and no id."""
    token_ids = padded(draw, [8], 12).expand(500, 12).contiguous()
    result = masking(check, draw, token_ids, 0.25, calls=3)
    chosen = result.selected.flatten(0, 1)[:, result.ordinary[0, 0]]
    # A quarter of 8 needs no rounding. Only a minimum of one, on top of coins, could add a little.
    check.share(chosen.sum(), chosen.numel(), (0.25, 0.263), "ordinary tokens were selected")
    for number, column in enumerate(chosen.T, 1):
        what = f"rows had their ordinary token number {number} selected"
        check.share(column.sum(), len(column), chosen.float().mean().item(), what)


@exercise("mask_tokens", weight=5)
def test_the_split_holds_in_short_rows(check, draw):
    """The split holds in short padded rows, where only a few tokens are selected."""
    result = masking(check, draw, padded(draw, [20, 12] * 300, 24), calls=2)
    count, ordinary = result.selected.sum(), result.ordinary.sum()
    check.share(count, ordinary, rounded(0.15, 16), "ordinary tokens were selected")
    check_split(check, result)


@exercise("mask_tokens")
def test_the_split_holds_in_tiny_batches(check, draw):
    """The split is a chance for each token, not a quota for the batch."""
    result = masking(check, draw, words(draw, 1, 5), 1.0, calls=500)
    check_split(check, result)
    escaped, replaced = (~result.masked).sum(-1), result.replaced.sum(-1)
    check.share((escaped == 0).sum(), 500, (0.327, 0.329), "calls masked all five tokens")
    what = "calls in which two tokens escaped [MASK] replaced just one of them"
    check.share((replaced[escaped == 2] == 1).sum(), (escaped == 2).sum(), 0.5, what)


@exercise("mask_tokens", weight=1.5)
def test_selection_is_independent(check, draw):
    """Whether a token is selected says nothing about other rows, positions or calls."""
    token_ids = draw.integers(20, 23, 16, 600)
    selected = masking(check, draw, token_ids, 0.3, calls=4).selected
    chance = (0.297**2, 0.302**2)  # a fixed count is rounded, and makes two tokens compete a little
    check_no_echo(check, selected, chance, "pairs of tokens were both selected")
    both = selected[::2] & selected[1::2]
    check.share(both.sum(), both.numel(), chance, "tokens were selected in two calls running")
    counts = masking(check, draw, words(draw, 2, 20), 0.5, calls=30).selected.sum(-1)
    for tie, name in (counts.sum(-1), "total"), (counts.diff(), "difference"):
        check.that(
            len(counts.unique()) == 1 or len(tie.unique()) > 1,
            f"the counts selected in two rows vary between calls, but their {name} never does",
        )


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


@exercise("mask_tokens", weight=0.5, supporting=True)
def test_masking_seeds_nothing(check, draw):
    """The generator is not seeded, and no global one is used."""
    token_ids, seed = words(draw, 4, 100), draw.seed()

    def action(impl):
        generator = torch.Generator().manual_seed(seed)
        mask_once(impl, token_ids, generator, 0.9)
        return str(generator.initial_seed())

    check.that(check_no_global_draws(check, action) == str(seed), "the call seeded the generator")


@exercise("mask_tokens")
def test_random_tokens_are_independent(check, draw):
    """Each random token is a draw of its own."""
    result = masking(check, draw, words(draw, 20, 500), 1.0, calls=2)
    drawn = result.inputs.where(result.replaced, -1)
    in_order = [call[call >= 0] for call in drawn]
    fewest = min(map(len, in_order))
    check.that(fewest > 100, f"only {fewest} of 10,000 selected tokens became a random token")
    for (left, right), where in (
        (drawn, "at one position in two calls"),
        ((in_order[0][:fewest], in_order[1][:fewest]), "in the same turn of two calls"),
        ((drawn[:, ::2], drawn[:, 1::2]), "in one column of two rows"),
        (in_order[0][: fewest // 2 * 2].view(-1, 2).T, "one after the other"),
    ):
        both = (left >= 0) & (right >= 0)
        what = f"pairs of random tokens {where} were equal"
        check.share((left == right)[both].sum(), both.sum(), (0, 0.0011), what)
    seen, missing = len(in_order[0].unique()), 0.999 ** len(in_order[0])
    chance = (max(missing - 0.005, 0), missing + 0.005)
    check.share(1000 - seen, 1000, chance, "the ids were never drawn in a call")
    rows = [row[row >= 0] for row in drawn.flatten(0, 1)]
    repeats = sum(len(row.unique()) < len(row) for row in rows)  # about 50 draws from 1,000 ids
    check.share(repeats, len(rows), (0.69, 0.72), "rows hold some random token twice")


@exercise("mask_tokens")
@pytest.mark.parametrize("case", ["ordinary ends", "special ends"])
def test_random_tokens_are_uniform(check, draw, case):
    """A random token is uniform over the whole vocabulary, or over all its ordinary tokens."""
    pad_id, mask_id, vocab_size, original, rows = {
        "ordinary ends": (1, 3, 6, 2, 24),
        "special ends": (0, 3, 4, 1, 64),
    }[case]
    token_ids, tokenizer = (
        torch.full((rows, 500), original),
        ({pad_id, mask_id}, mask_id, vocab_size),
    )
    # Nothing may be remembered of another tokenizer of the same size.
    masking(check, draw, token_ids[:1], 1.0, tokenizer=({mask_id}, mask_id, vocab_size))
    inputs = masking(check, draw, token_ids, 1.0, tokenizer=tokenizer).inputs
    left_out = () if (inputs == pad_id).any() else (pad_id, mask_id)
    for token in range(vocab_size):
        chance = 0.1 * (token not in left_out) / (vocab_size - len(left_out))
        chance += {mask_id: 0.8, original: 0.1}.get(token, 0)
        what = f"selected tokens, all {original} at first, ended as {token}"
        check.share((inputs == token).sum(), inputs.numel(), chance, what)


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


@exercise("make_nsp_pairs", weight=2)
def test_sentences_are_kept_whole_and_in_order(check, draw):
    """Sentences of any length come back as they are, in order, from documents of any size."""
    sizes, ids = [1, 5, 2, 1, 9, 3], iter(draw.shuffled(range(900)))
    documents = [[[*itertools.islice(ids, draw.integer(1, 9))] for _ in range(n)] for n in sizes]
    documents[1][2], documents[4][0] = list(range(1000, 1600)), [1000, 0, 1000]
    documents[4][3] = []
    not_next = pairing(check, draw, sizes, 40, documents).not_next
    check.share(not_next.sum(), not_next.numel(), 0.5, "examples are NotNext")


@exercise("make_nsp_pairs", weight=2)
def test_documents_of_unequal_length(check, draw):
    """Either every other document is as likely, or every one of their sentences."""
    sizes = [1, 0, 31, 2, 7]
    pairs = pairing(check, draw, sizes, calls=200)
    drawn = pairs.not_next & (pairs.a_document == 2)
    document_first = (pairs.b_document[drawn] == 0).float().mean() > (1 / 3 + 1 / 10) / 2
    for number in 0, 3, 4:
        for place in range(sizes[number]):
            hits = drawn & (pairs.b_document == number) & (pairs.b_place == place)
            chance = 1 / (3 * sizes[number]) if document_first else 1 / 10
            what = f"NotNext sentences for document 2 are sentence {place} of document {number}"
            check.share(hits.sum(), drawn.sum(), chance, what)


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


@exercise("make_nsp_pairs", weight=1.5)
def test_labels_are_independent(check, draw):
    """Each example tosses its own coin: there is no pattern, and no quota."""
    not_next = pairing(check, draw, [13, 13, 13], calls=100).not_next
    check_no_echo(check, not_next, 0.25, "pairs of examples are both NotNext")
    for sizes in [3, 1], [2, 2]:
        both = pairing(check, draw, sizes, calls=400).not_next.all(-1)
        check.share(both.sum(), 400, 0.25, "calls with two examples made both NotNext")


@exercise("make_nsp_pairs", weight=1.5)
def test_strangers_are_independent(check, draw):
    """Each NotNext example draws its own document and its own sentence."""
    pairs = pairing(check, draw, [3, 3, 25, 3], calls=240)
    drawn = pairs.not_next & (pairs.a_document == 2)
    for values, chance, alike in (
        (pairs.b_document, 1 / 3, "share their document"),
        (pairs.b_place, 1 / 3, "share their place"),
        (pairs.b_document * 3 + pairs.b_place, 1 / 9, "are the same sentence"),
    ):
        values = values.where(drawn, -1)
        in_order = values[drawn][: drawn.sum() // 2 * 2]
        firsts = values.gather(1, drawn.int().argmax(1, keepdim=True))
        for (left, right), where in (
            ((in_order[::2], in_order[1::2]), "one after the other"),
            ((values[::2], values[1::2]), "for one A in two calls"),
            ((firsts[::2], firsts[1::2]), "that came first in two calls"),
        ):
            both = (left >= 0) & (right >= 0)
            what = f"pairs of NotNext sentences {where} {alike}"
            check.share((left == right)[both].sum(), both.sum(), chance, what)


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


@exercise("make_nsp_pairs", weight=0.5)
def test_documents_that_read_alike(check, draw):
    """Two documents may read alike, and a sentence may occur twice."""
    twin, seed = [[5], [6], [5], [7]], draw.seed()
    documents = [twin, twin, [[8], [8], [8], [8]]]

    def probe(impl):
        rng = random.Random(seed)
        return [impl.make_nsp_pairs([[*map(list, d)] for d in documents], rng) for _ in range(400)]

    runs, strangers = check.run(probe), []
    for pairs in runs:
        firsts = [a for a, _, _ in pairs]
        check.that(firsts == [[5], [6], [5]] * 2 + [[8]] * 3, f"the first sentences are {firsts}")
        for (a, b, label), successor in zip(pairs, [[6], [5], [7]] * 2 + [[8]] * 3, strict=True):
            check.that(label or b == successor, f"({a}, {b}, 0) should have {successor} as its B")
        strangers += [
            (b, [[6], [5], [7]][n % 3]) for n, (_, b, label) in enumerate(pairs[:6]) if label
        ]
    count = len(strangers)
    check.share(count, 2400, 0.5, "the twin documents' examples are NotNext")
    what = "the twin documents' NotNext sentences"
    check.share(sum(b != [8] for b, _ in strangers), count, 0.5, f"{what} come from the other twin")
    alike = sum(b == successor for b, successor in strangers)
    check.share(alike, count, (1 / 8, 1 / 4), f"{what} happen to read like the successor")


@exercise("make_nsp_pairs", weight=0.5, supporting=True)
def test_too_few_documents(check):
    """ValueError is raised exactly when fewer than two documents are non-empty."""

    def pairing_once(sizes):
        return lambda impl: attempt(lambda: impl.make_nsp_pairs(corpus(sizes), random.Random(1)))

    for sizes in [1, 1], [0, 1, 1, 1], [], [0, 0], [1], [0, 1, 0], [3], [0, 3]:
        enough = sum(map(bool, sizes)) > 1
        check.equal(check.run(pairing_once(sizes)), [] if enough else "raised ValueError")
    documents = [[[]], [[5]]]
    check.matches_reference(lambda impl: impl.make_nsp_pairs(documents, random.Random(1)))


@exercise("make_nsp_pairs", weight=0.5, supporting=True)
def test_pairing_seeds_nothing(check):
    """The generator is not seeded, and no global one is used."""

    def action(impl):
        rng, seeds = random.Random(1), []
        rng.seed = lambda *_, **__: seeds.append("seeded")
        impl.make_nsp_pairs(corpus([20, 20, 20]), rng)
        return seeds

    check.that(not check_no_global_draws(check, action), "the call seeded rng")


@exercise("make_nsp_pairs", weight=0.5, supporting=True)
def test_pairing_leaves_the_documents_alone(check):
    """The documents are not modified."""
    documents = corpus([9, 0, 12, 1, 8, 7, 6, 5, 4, 3])

    def probe(impl):
        rng = random.Random(1)
        return changed_arguments(lambda d: impl.make_nsp_pairs(d, rng), documents=documents)

    check.unchanged(probe)


@exercise("pretraining_loss", weight=2)
def test_rows_without_a_selected_position(check, draw):
    """A row with nothing selected still counts for the next-sentence loss, and for no more."""
    check.matches_reference(losses(**predictions(draw, [0, 7, 1, 0, 2])), LOSSES)


@exercise("pretraining_loss")
def test_any_label(check, draw):
    """Any id may be a label, from 0 to the last, and a batch may hold one class only."""
    for label in 0, 1:
        arguments = predictions(draw, [2, 1, 3], vocab=130)
        arguments["mlm_labels"][1, :4] = torch.tensor([0, 129, 100, 1])
        arguments["nsp_labels"][:] = label
        check.matches_reference(losses(**arguments), LOSSES)
    arguments["mlm_labels"].clamp_(max=0)
    check.matches_reference(losses(**arguments), LOSSES)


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


@exercise("pretraining_loss", weight=0.5)
def test_large_logits(check, draw):
    """Logits may reach ±1,000."""
    arguments = predictions(draw, [1, 4, 2])
    for name in "mlm_logits", "nsp_logits":
        arguments[name] = (arguments[name] * 150).clamp(-1000, 1000)
    arguments["mlm_logits"][0, :, :2] = arguments["nsp_logits"][0] = torch.tensor([1e3, -1e3])
    arguments["mlm_labels"][0, 0] = arguments["nsp_labels"][0] = 1
    arguments["mlm_logits"][0, 1, 2:], arguments["mlm_labels"][0, 1] = 0, 0  # a loss of exactly 0
    check.matches_reference(losses(**arguments), LOSSES)
    check.matches_reference(loss_gradients(**arguments))


@exercise("pretraining_loss", weight=1.5)
def test_gradients_skip_unselected_rows(check, draw):
    """Rows with nothing selected get a gradient of zero, and the others their full share."""
    check.matches_reference(loss_gradients(**predictions(draw, [0, 7, 1, 0])))


@exercise("pretraining_loss")
def test_gradients_with_nothing_selected(check, draw):
    """With no selected position the sum still supports backward(), and gives no NaN."""
    check.matches_reference(loss_gradients(**predictions(draw, [0, 0])))


@exercise("pretraining_loss", weight=0.5)
def test_the_losses_follow_the_dtype(check, draw):
    """Float64 logits give float64 losses."""
    for counts in [3, 5], [0, 0]:
        arguments = predictions(draw, counts, dtype=torch.float64)
        check.matches_reference(losses(**arguments), LOSSES, rtol=1e-6, atol=1e-6)


@exercise("pretraining_loss", weight=0.5, supporting=True)
def test_the_loss_leaves_its_arguments_alone(check, draw):
    """The logits and the labels are not modified."""
    some, none = predictions(draw, [1, 4, 0]), predictions(draw, [0, 0])
    check.unchanged(lambda impl: changed_arguments(impl.pretraining_loss, **some))
    check.unchanged(lambda impl: changed_arguments(impl.pretraining_loss, **none))


@exercise("corrupt_spans", weight=2)
def test_every_choice_of_spans(check, draw):
    """Any spans work, from one token to the whole text."""
    token_ids = sentence(draw, 6)
    edges = (each for count in (2, 4, 6) for each in itertools.combinations(range(7), count))
    choices = [list(zip(each[::2], each[1::2], strict=True)) for each in edges]
    match_each(check, [corrupting(token_ids, spans) for spans in choices], CORRUPTED)


@exercise("corrupt_spans")
def test_any_ids_in_a_text(check):
    """Any ids work: 0 as a word or as the end, words that occur twice, and eos_id as a word."""
    probes = [
        corrupting(
            [7, 0, 7, 8, 0, 7, 8, 0, 0, 7], [(2, 4), (7, 8)], first_sentinel_id=32_099, eos_id=2
        ),
        corrupting([50, 50, 50, 60, 50], [(1, 2), (3, 4)], first_sentinel_id=9, eos_id=0),
        corrupting([5, 3, 6, 3, 7, 8], [(2, 5)], first_sentinel_id=1, eos_id=3),
        corrupting([5, 6, 7, 1], [(1, 2)], eos_id=1),
    ]
    match_each(check, probes, CORRUPTED)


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


@exercise("corrupt_spans", weight=0.5, supporting=True)
def test_corrupting_leaves_its_arguments_alone(check):
    """The text and the spans are not modified."""

    def probe(impl):
        ids, changed = {"first_sentinel_id": 99, "eos_id": 1}, []
        for spans in [(0, 2), (3, 4)], []:
            text = [5, 6, 7, 8, 9]
            changed += changed_arguments(impl.corrupt_spans, token_ids=text, spans=spans, **ids)
        return changed

    check.unchanged(probe)
