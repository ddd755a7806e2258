"""Public tests. The grader runs them again on other inputs, along with hidden ones.

A statistical bound fails a correct function less than once in a billion runs.
"""

import itertools
import random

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
    """Over many tokens the split is 80/10/10, and not 81/10/9."""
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


@exercise("make_nsp_pairs", weight=2)
def test_labels_tell_where_b_came_from(check, draw):
    """Each sentence with a successor is paired with it (0), or with one from elsewhere (1)."""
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
