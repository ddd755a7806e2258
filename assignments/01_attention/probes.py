"""Probes that several tests share, and the telltales on which known mistakes show."""

import torch

from headwork.checks import telltale

PAIR = ("output", "weights")


def attending(query, key, value, mask=None):
    return lambda impl: impl.scaled_dot_product_attention(query, key, value, mask)


def through_layer(draw, num_heads, query, key, value, mask=None):
    def probe(impl):
        layer = draw.fill(impl.MultiHeadAttention(query.shape[-1], num_heads)).to(query.dtype)
        return layer(query, key, value, mask)

    return probe


def mixed_mask(draw, *shape):
    """A random mask in which every query has an allowed key and a masked one."""
    mask = draw.booleans(*shape)
    allowed = draw.integers(0, shape[-1], *shape[:-1], 1)
    return mask.scatter(-1, allowed, True).scatter(-1, (allowed + 1) % shape[-1], False)


# Telltales, for the few mistakes that fail the tests differently in each style of code. Where one
# has a second result, the first is a plain case: a deeper fault must not pass for the small one.


def masked(draw):
    return attending(draw(2, 3, 7), draw(2, 5, 7), draw(2, 5, 7), mixed_mask(draw, 2, 3, 5))


@telltale("scaled_dot_product_attention")
def ruined_by_a_mask(draw):
    """Whether a mask gives NaN, although it leaves every query a key."""
    plain, with_mask = attending(draw(2, 3, 7), draw(2, 5, 7), draw(2, 5, 7)), masked(draw)
    return lambda impl: (plain(impl), bool(with_mask(impl)[1].isnan().any()))


@telltale("scaled_dot_product_attention")
def very_low_scores(draw):
    """Whether the only allowed key keeps all the weight, beside a masked one that scores higher."""
    plain = masked(draw)

    def keeps_the_weight(impl, allowed_score, masked_score):
        key = torch.tensor([[[allowed_score], [masked_score]]])
        mask = torch.tensor([[[True, False], [True, False]]])
        _, weights = attending(torch.ones(1, 2, 1), key, key, mask)(impl)
        return bool(weights[0, 0, 0] > 0.999)

    return lambda impl: {
        "plain": plain(impl),
        "far apart": keeps_the_weight(impl, -10_000.0, 10_000.0),
        "closer": keeps_the_weight(impl, 0.0, 200.0),
    }


@telltale("MultiHeadAttention")
def as_many_heads_as_sequences(draw):
    x = draw(3, 5, 12)
    return through_layer(draw, 3, x, x, x, mixed_mask(draw, 3, 5, 5))


@telltale("MultiHeadAttention")
def heads_see_nothing(draw):
    x, mask = draw(2, 5, 12), mixed_mask(draw, 2, 1, 5, 5)
    plain = through_layer(draw, 3, x, x, x, mask.clone())
    mask[1, 0, 2] = False
    blind = through_layer(draw, 3, x, x, x, mask)
    return lambda impl: (plain(impl), bool(blind(impl)[1][1, :, 2].any()))
