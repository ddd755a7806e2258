"""Public tests. The grader runs them again on other inputs, along with hidden ones.

A statistical bound fails a correct function less than once in a billion runs.
"""

import itertools
import random

import numpy as np
import pytest
import torch

from headwork.checks import attempt, changed_arguments, exercise

from probes import (
    BERT,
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


@exercise("pack_pair", weight=2)
def test_a_pair_that_fits(check, draw):
    """A pair that fits becomes [CLS] A [SEP] B [SEP], with a segment id for each token."""
    check.matches_reference(packing(sentence(draw, 4), sentence(draw, 3), 16), PACKED)


@exercise("pack_pair", weight=2)
def test_the_longer_sentence_is_cut(check, draw):
    """When the pair is too long, the longer sentence loses its last tokens."""
    long, short = sentence(draw, 9), sentence(draw, 3)
    check.matches_reference(packing(long, short, 11), PACKED)
    check.matches_reference(packing(short, long, 11), PACKED)


@exercise("pack_pair")
def test_both_sentences_are_cut(check, draw):
    """Which sentence is longer is decided anew for each token, and B loses a tie."""
    check.matches_reference(packing(sentence(draw, 8), sentence(draw, 6), 10), PACKED)


@exercise("pack_pair", weight=0.5, supporting=True)
def test_packing_leaves_the_sentences_alone(check, draw):
    """The sentences are not modified, even when both are cut."""
    a, b = sentence(draw, 6), sentence(draw, 5)
    check.unchanged(
        lambda impl: changed_arguments(impl.pack_pair, a=a, b=b, cls_id=1, sep_id=2, max_length=8)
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


@exercise("pack_pair", weight=0.5, supporting=True)
def test_packing_never_modifies(check):
    """The sentences are not modified, whether they fit or not."""

    def probe(impl):
        cases = [([5, 6], [7, 8]), ([5, 6, 7, 8, 9], [4]), ([4], [5, 6, 7, 8, 9])]
        ids = {"cls_id": 1, "sep_id": 2, "max_length": 7}
        return [n for a, b in cases for n in changed_arguments(impl.pack_pair, a=a, b=b, **ids)]

    check.unchanged(probe)


@exercise("mask_tokens", weight=3)
def test_every_ordinary_token_can_be_selected(check, draw):
    """With select_prob=1, every ordinary token gets its label, and no special token does."""
    result = masking(check, draw, padded(draw, [37, 9, 22, 30] * 3, 40), 1.0, calls=2)
    missed = int((result.ordinary & ~result.selected).sum())
    check.that(not missed, f"{missed} of {result.ordinary.sum()} ordinary tokens have no label")
    check.that(result.masked.any(), "no token became [MASK]")


@exercise("mask_tokens", weight=3)
def test_fifteen_percent_are_selected(check, draw):
    """By default 15% of the ordinary tokens are selected, however much padding there is."""
    result = masking(check, draw, padded(draw, [1000, 500] * 16, 1010), calls=2)
    count, ordinary = result.selected.sum(), result.ordinary.sum()
    check.share(count, ordinary, rounded(0.15, 750), "ordinary tokens were selected")


@exercise("mask_tokens", weight=6)
def test_the_three_fates(check, draw):
    """Of the selected tokens, about 80% become [MASK], 10% a random token, and 10% stay."""
    check_split(check, masking(check, draw, words(draw, 100, 200)))


@exercise("mask_tokens", weight=2)
def test_the_three_fates_to_a_percent(check, draw):
    """Over many tokens the three shares are 80%, 10% and 10%, and not 81%, 10% and 9%."""
    # A share of 9% or 11% lies 12 standard deviations from 10% after 141,000 tokens.
    check_split(check, masking(check, draw, words(draw, 160, 1000), 1.0))


@exercise("mask_tokens", weight=2)
def test_the_generator_decides_the_masking(check, draw):
    """The same seed gives the same result; another seed, or the next call, gives another."""
    token_ids, seed = words(draw, 6, 100), draw.seed()

    def probe(impl):
        results = []
        for global_seed, own_seed in enumerate([seed, seed, seed + 1]):
            disturb_global_generators(global_seed)
            generator = torch.Generator().manual_seed(own_seed)
            results += [torch.stack(mask_once(impl, token_ids, generator, 0.5)) for _ in range(2)]
        return torch.stack(results).view(3, 2, -1)

    first, again, other = check.run(probe)
    check.that(torch.equal(first, again), "the same seed gave two different results")
    check.that(not torch.equal(first, other), "two seeds gave the same result")
    check.that(not torch.equal(*first), "two calls with one generator gave the same result")


@exercise("mask_tokens", supporting=True)
def test_masking_leaves_the_batch_alone(check, draw):
    """The token ids and the set of special ids are not modified."""
    token_ids, (special_ids, mask_id, vocab_size) = padded(draw, [90, 60, 80], 95), BERT

    def probe(impl):
        def mask(token_ids, special_ids):
            impl.mask_tokens(token_ids, special_ids, mask_id, vocab_size, torch.Generator(), 0.5)

        return changed_arguments(mask, token_ids=token_ids, special_ids=special_ids)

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


@exercise("mask_tokens")
def test_the_split_holds_in_tiny_batches(check, draw):
    """80%, 10% and 10% are each token's own chances, not fixed counts for a row or a batch."""
    result = masking(check, draw, words(draw, 1, 5), 1.0, calls=500)
    check_split(check, result)
    escaped, replaced = (~result.masked).sum(-1), result.replaced.sum(-1)
    check.share((escaped == 0).sum(), 500, (0.327, 0.329), "calls masked all five tokens")
    what = "calls in which two tokens escaped [MASK] replaced just one of them"
    check.share((replaced[escaped == 2] == 1).sum(), (escaped == 2).sum(), 0.5, what)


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
@pytest.mark.parametrize("case", ["ordinary ends", "special ends"])
def test_random_tokens_are_uniform(check, draw, case):
    """Every token of the vocabulary, or every ordinary one, is as likely to be the random one."""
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


@exercise("make_nsp_pairs", weight=2)
def test_labels_tell_where_b_came_from(check, draw):
    """A sentence is paired with the next (label 0), or with one of another document (label 1)."""
    not_next = pairing(check, draw, [4, 2, 3], calls=60).not_next
    check.that(not_next.any() and not not_next.all(), "all the examples have the same label")


@exercise("make_nsp_pairs", weight=5)
def test_half_of_the_pairs_are_consecutive(check, draw):
    """B is the successor with chance 50%."""
    not_next = pairing(check, draw, [21, 31], calls=400).not_next
    check.share(not_next.sum(), not_next.numel(), 0.5, "examples are NotNext")


@exercise("make_nsp_pairs", weight=4.5)
def test_any_sentence_of_another_document(check, draw):
    """A NotNext sentence is any sentence of any other document, a first or last one included."""
    pairs = pairing(check, draw, [3, 21, 3], calls=200)
    drawn = pairs.not_next & (pairs.a_document == 1)
    for number, place in itertools.product((0, 2), range(3)):
        hits = drawn & (pairs.b_document == number) & (pairs.b_place == place)
        what = f"NotNext sentences for document 1 are sentence {place} of document {number}"
        check.share(hits.sum(), drawn.sum(), 1 / 6, what)


@exercise("make_nsp_pairs", weight=1.5)
def test_the_generator_decides_the_pairs(check, draw):
    """The same seed gives the same pairs; another seed, or the next call, gives others."""
    sizes, seed = [30, 20, 40], draw.seed()

    def probe(impl):
        results = []
        for global_seed, own_seed in enumerate([seed, seed, seed + 1]):
            disturb_global_generators(global_seed)
            rng = random.Random(own_seed)
            results.append([impl.make_nsp_pairs(corpus(sizes), rng) for _ in range(2)])
        return results

    first, again, other = check.run(probe)
    check.that(first == again, "the same seed gave two different results")
    check.that(first != other, "two seeds gave the same result")
    check.that(first[0] != first[1], "two calls with one generator gave the same result")


@exercise("make_nsp_pairs")
def test_empty_documents_are_passed_over(check, draw):
    """Documents may be empty."""
    not_next = pairing(check, draw, [0, 3, 0, 0, 2, 0], calls=200).not_next
    check.share(not_next.sum(), not_next.numel(), 0.5, "examples are NotNext")


@exercise("make_nsp_pairs", weight=0.5, supporting=True)
def test_one_document_is_not_enough(check):
    """Fewer than two non-empty documents raise ValueError."""
    documents = [[[5, 6]], []]
    outcome = check.run(
        lambda impl: attempt(lambda: impl.make_nsp_pairs(documents, random.Random(0)))
    )
    check.equal(outcome, "raised ValueError")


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
    """For NotNext, either all other documents are equally likely, or all their sentences are."""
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
def test_labels_are_independent(check, draw):
    """Each example tosses its own coin: there is no pattern, and no fixed count of each label."""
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
def test_both_losses(check, draw):
    """Each loss is a mean cross-entropy, and positions labelled -100 take no part."""
    check.matches_reference(losses(**predictions(draw, [2, 2, 2])), LOSSES)


@exercise("pretraining_loss", weight=2)
def test_every_selected_position_counts_the_same(check, draw):
    """Every selected position counts the same, however many its row has."""
    check.matches_reference(losses(**predictions(draw, [1, 6, 3])), LOSSES)


@exercise("pretraining_loss")
def test_nothing_selected(check, draw):
    """With no selected position, the masked-word loss is zero."""
    check.matches_reference(losses(**predictions(draw, [0, 0, 0])), LOSSES)


@exercise("pretraining_loss", weight=4)
def test_gradients_reach_both_heads(check, draw):
    """The sum of the two losses gives both sets of logits their gradients."""
    check.matches_reference(loss_gradients(**predictions(draw, [1, 6, 3])))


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


@exercise("pretraining_loss", weight=0.5)
def test_large_logits(check, draw):
    """Logits may be as low as -1,000 or as high as 1,000."""
    arguments = predictions(draw, [1, 4, 2])
    for name in "mlm_logits", "nsp_logits":
        arguments[name] = (arguments[name] * 150).clamp(-1000, 1000)
    arguments["mlm_logits"][0, :, :2] = arguments["nsp_logits"][0] = torch.tensor([1e3, -1e3])
    arguments["mlm_labels"][0, 0] = arguments["nsp_labels"][0] = 1
    arguments["mlm_logits"][0, 1, 2:], arguments["mlm_labels"][0, 1] = 0, 0  # a loss of exactly 0
    check.matches_reference(losses(**arguments), LOSSES)
    check.matches_reference(loss_gradients(**arguments))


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
def test_spans_become_sentinels(check, draw):
    """Each span gives way to one sentinel, and follows that sentinel in the targets."""
    check.matches_reference(corrupting(sentence(draw, 11), [(1, 4), (6, 8)]), CORRUPTED)


@exercise("corrupt_spans")
def test_spans_at_both_ends(check, draw):
    """A span may begin or end the text."""
    check.matches_reference(corrupting(sentence(draw, 8), [(0, 2), (3, 4), (6, 8)]), CORRUPTED)


@exercise("corrupt_spans")
def test_no_spans(check, draw):
    """With no spans, the targets still have their closing sentinel."""
    check.matches_reference(corrupting(sentence(draw, 5), []), CORRUPTED)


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
