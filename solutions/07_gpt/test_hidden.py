"""Hidden tests: more inputs, and no rule that the docstrings do not state."""

import pytest
import torch
from test_public import ATTENTION, continuing, weights_of

from headwork.checks import exercise

from probes import (
    LOGITS,
    OUTPUT,
    SMALL,
    attempting,
    counting,
    demand_use_of_the_cache,
    drawn_cache,
    drawn_caches,
    embedding,
    generating,
    scoring,
    through_attention,
    through_gpt,
)


def masking(new, past):
    return lambda impl: impl.cache_mask(new, past)


@exercise("cache_mask", weight=2)
def test_masks_of_many_sizes(check, draw):
    """The new tokens may be more than the cached ones, as many, or fewer."""
    for new, past in (draw.integer(6, 12), 2), (4, 4), (2, 1), (1, 0), (2, draw.integer(3, 30)):
        check.matches_reference(masking(new, past))


@exercise("cache_mask", weight=0.5)
def test_long_masks(check):
    """However long the past is, all of it is seen."""
    check.matches_reference(masking(3, 4_200))
    check.matches_reference(masking(270, 1))


@exercise(ATTENTION, weight=1.5)
@pytest.mark.parametrize(
    "sizes",
    [
        [(1, 3, 1, 8), (3, 2, 8, 1)],
        [(4, 4, 4, 4), (1, 1, 1, 1)],
    ],
    ids=["one head or many", "equal sizes"],
)
def test_attention_of_other_sizes(check, draw, sizes):
    """Any batch, number of heads and number of tokens works, 1 included."""
    for batch, tokens, heads, d_head in sizes:
        x = draw(batch, tokens, heads * d_head)
        for cache in None, drawn_cache(draw, tokens, batch, heads, d_head):
            check.matches_reference(through_attention(draw, x, cache, heads), OUTPUT)


@exercise(ATTENTION)
def test_short_and_long_caches(check, draw):
    """A cache may be empty, shorter than the new tokens, or very long."""
    for past in 0, 1:
        probe = through_attention(draw, draw(2, 5, 12), drawn_cache(draw, past))
        check.matches_reference(probe, OUTPUT)
    cache = drawn_cache(draw, 1_100, batch=1, heads=2, d_head=2)
    check.matches_reference(through_attention(draw, draw(1, 3, 4), cache, 2), OUTPUT)


@exercise(ATTENTION, weight=0.5)
def test_a_long_text_and_wide_heads(check, draw):
    """Neither the number of new tokens nor the width of a head has a limit."""
    check.matches_reference(through_attention(draw, draw(1, 140, 2), num_heads=1), OUTPUT)
    check.matches_reference(through_attention(draw, draw(1, 3, 72), num_heads=1), OUTPUT)


@exercise(ATTENTION, weight=0.25)
def test_zeros_are_no_padding(check, draw):
    """A key or an input of zeros is a token like any other."""
    keys, values = drawn_cache(draw, 6)
    keys[:, :, 2], values[:, :, 2] = 0, 0
    x = draw(2, 5, 12)
    x[:, 1] = 0
    check.matches_reference(through_attention(draw, x, (keys, values)), OUTPUT)


@exercise("Block", weight=1.5)
def test_a_block_continues_its_own_cache(check, draw):
    """In evaluation there is no dropout, and one cache can be continued in two ways."""
    first, second, third = draw(2, 5, 12), draw(2, 2, 12), draw(2, 1, 12)
    check.matches_reference(
        lambda impl: continuing(draw, impl.Block(12, 3, dropout=0.3), first, second, third)
    )


@exercise("Block", weight=0.5)
def test_the_mlp_reads_what_dropout_left(check, draw):
    """mlp reads the running sum, which holds only what dropout left of the attention's result."""
    x = draw(2, 5, 12)

    def probe(impl):
        block = draw.fill(impl.Block(12, 3, dropout=0.2))
        # The attention adds only to the first six features, and the mlp only to the others.
        for part, silent in ("attention.out_proj", slice(6, 12)), ("mlp.2", slice(6)):
            for weight in weights_of(block, [part]).values():
                weight.data[silent] = 0
        output, _ = block(x)
        stream = torch.cat([output[..., :6], x[..., 6:]], dim=-1)
        return output - stream, block.mlp(block.mlp_norm(stream))

    added, whole = check.run(probe)
    check.that(added.any(), "the mlp added nothing")
    check.equal(added, torch.where(added.abs() < 1e-5, 0, whole / 0.8), "what the mlp added")


@exercise("Embeddings", weight=2)
def test_embeddings_of_other_sizes(check, draw):
    """One row, token or feature works, anywhere in a context of any length, and id 0 is a token."""
    check.matches_reference(embedding(draw, torch.tensor([[0]]), past=13, d_model=1))
    check.matches_reference(embedding(draw, torch.tensor([[0, 16, 0, 0], [5, 5, 0, 1]]), past=1))
    check.matches_reference(embedding(draw, draw.integers(0, 17, 14, 15).T, past=0))
    check.matches_reference(embedding(draw, draw.integers(0, 17, 3, 2), 1_090, context=1_100))


@exercise("Embeddings", weight=0.5, supporting=True)
def test_every_way_to_overflow(check, draw):
    """Too many tokens raise ValueError, whether they are new or past."""
    for new, past in (15, 0), (2, 13), (1, 14), (3, 40):
        probe = embedding(draw, draw.integers(0, 17, 2, new), past)
        check.matches_reference(attempting(probe, new, past))


@exercise("GPT")
@pytest.mark.parametrize("sizes", [(9, 8, 8, 1, 1), (5, 20, 8, 2, 7)], ids=["one block", "seven"])
def test_models_of_other_sizes(check, draw, sizes):
    """Any number of blocks works, and so do one row, one token and an empty cache."""
    for batch, new, past in (1, 1, 7), (3, 2, 0):
        token_ids, cache = draw.integers(0, 5, batch, new), drawn_caches(draw, past, batch, sizes)
        token_ids[0, 0] = 0
        check.matches_reference(through_gpt(draw, token_ids, cache, sizes), LOGITS, atol=5e-4)


@exercise("GPT", weight=2)
def test_a_model_continues_its_own_cache(check, draw):
    """In evaluation there is no dropout, and one cache can be continued in two ways."""
    first, second, third = (draw.integers(0, 17, 2, new) for new in (5, 2, 1))
    check.matches_reference(
        lambda impl: continuing(draw, impl.GPT(impl.Config(*SMALL, 0.3)), first, second, third)
    )


@exercise("next_token_loss", weight=2)
def test_losses_of_other_sizes(check, draw):
    """Any batch, length and vocabulary works, also where two of the sizes are equal."""
    for batch, length, vocab in (1, 2, 3), (4, 2, 5), (4, 4, 4), (2, 6, 5), (2, 140, 3):
        token_ids = draw.integers(0, vocab, batch, length)
        check.matches_reference(scoring(draw(batch, length, vocab, scale=2), token_ids))


@exercise("next_token_loss")
def test_every_id_counts(check, draw):
    """No id is padding: not the first, not the last, and not one that is repeated."""
    token_ids = torch.tensor([[4, 0, 0, 0, 0], [0, 1, 2, 3, 4], [2, 2, 4, 4, 4]])
    check.matches_reference(scoring(draw(3, 5, 5, scale=2), token_ids))
    check.matches_reference(scoring(draw(1, 3, 50_257), torch.tensor([[7, 50_256, 100]])))


@exercise("generate")
@pytest.mark.parametrize("batch, length", [(1, 1), (1, 5), (3, 3)])
def test_prompts_of_other_sizes(check, draw, batch, length):
    """The cache is used for any number of rows and any length of prompt, 1 included."""
    demand_use_of_the_cache(check, generating(draw.integers(0, 23, batch, length), 7))


@exercise("generate")
def test_no_token_is_special(check):
    """No token ends or pads a text, and the cache is used however long the text grows."""
    demand_use_of_the_cache(check, generating(torch.tensor([[0, 2, 0, 0]]), 140, vocab_size=3))
    demand_use_of_the_cache(check, generating(torch.arange(1_080).view(2, 540) % 5, 2))
    # The model's favourite after this token is 50,256, which ends a text for GPT-2.
    demand_use_of_the_cache(check, generating(torch.tensor([[0]]), 3, vocab_size=50_257))


@exercise("count_parameters", weight=2)
def test_counts_of_other_sizes(check, draw):
    """Every size counts as it should, and neither heads nor dropout count at all."""
    vocab_size, context = draw.integer(100, 999), draw.integer(20, 99)
    check.matches_reference(counting(vocab_size, context, 30, 5, draw.integer(2, 9), dropout=0.1))
    check.matches_reference(counting(3, context, 7, 7, 2))
    check.matches_reference(counting(1, 1, 1, 1, 1))
