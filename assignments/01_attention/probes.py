"""Probes that several tests share, and the telltales on which known mistakes show."""

import torch

from headwork.checks import attempt, changed_arguments, gradients, telltale

PAIR = ("output", "weights")


def attending(query, key, value, mask=None):
    return lambda impl: impl.scaled_dot_product_attention(query, key, value, mask)


def through_layer(draw, num_heads, query, key, value, mask=None):
    def probe(impl):
        layer = draw.fill(impl.MultiHeadAttention(query.shape[-1], num_heads)).to(query.dtype)
        return layer(query, key, value, mask)

    return probe


def raises(probe, impl):
    return isinstance(attempt(lambda: probe(impl)), str)


def mixed_mask(draw, *shape):
    """A random mask in which every query has an allowed key and a masked one."""
    mask = draw.booleans(*shape)
    allowed = draw.integers(0, shape[-1], *shape[:-1], 1)
    return mask.scatter(-1, allowed, True).scatter(-1, (allowed + 1) % shape[-1], False)


# Telltales are plain on purpose. Where two sizes are equal, a wrong axis gives a result that can
# be recognised, and not a crash.


@telltale("padding_mask")
def padded_at_the_end(draw):
    return lambda impl: impl.padding_mask(torch.tensor([[5, 3, 0, 0], [4, 2, 6, 0]]), 0)


@telltale("padding_mask")
def padded_anywhere(draw):
    return lambda impl: impl.padding_mask(torch.tensor([[3, 0, 5, 3, 1], [2, 3, 7, 0, 3]]), 3)


@telltale("causal_mask")
def four_positions(draw):
    return lambda impl: impl.causal_mask(4)


@telltale("scaled_dot_product_attention")
def unmasked(draw):
    return attending(draw(2, 3, 7), draw(2, 5, 7), draw(2, 5, 7))


@telltale("scaled_dot_product_attention")
def square(draw):
    return attending(draw(2, 4, 6), draw(2, 4, 6), draw(2, 4, 6))


@telltale("scaled_dot_product_attention")
def narrow_values(draw):
    return attending(draw(2, 3, 7), draw(2, 5, 7), draw(2, 5, 2))


@telltale("scaled_dot_product_attention")
def masked(draw):
    return attending(draw(2, 3, 7), draw(2, 5, 7), draw(2, 5, 7), mixed_mask(draw, 2, 3, 5))


@telltale("scaled_dot_product_attention")
def ruined_by_a_mask(draw):
    """The plain case, and how a mask fails although it leaves every query a key."""
    plain, with_mask = unmasked(draw), masked(draw)

    def symptom(impl):
        try:
            _, weights = with_mask(impl)
        except RuntimeError as error:
            return "no truth value" if "is ambiguous" in str(error) else "raised"
        if weights.isnan().any():
            return "NaN"
        return "none" if weights.any() else "all zero"

    return lambda impl: (plain(impl), symptom(impl))


@telltale("scaled_dot_product_attention")
def one_sequence_and_two(draw):
    single = attending(draw(3, 7), draw(5, 7), draw(5, 7))
    batched = unmasked(draw)
    return lambda impl: (single(impl), raises(batched, impl))


@telltale("scaled_dot_product_attention")
def one_query_sees_nothing(draw):
    mask = mixed_mask(draw, 2, 3, 5)
    mask[1, 1] = False
    return attending(draw(2, 3, 7), draw(2, 5, 7), draw(2, 5, 7), mask)


@telltale("scaled_dot_product_attention")
def health(draw):
    """Whether the plain case is right, and which of the special ones go wrong."""
    query, key, value = draw(2, 3, 7), draw(2, 5, 7), draw(2, 5, 7)
    mask = torch.tensor([[True], [False], [True]]).expand(2, 3, 5)

    def probe(impl):
        attend = impl.scaled_dot_product_attention
        leaf = query.clone().requires_grad_()
        output, plain = attend(leaf, key, value, mask)[0], attend(query, key, value)
        twice = [torch.stack([tensor, tensor]) for tensor in (query, key, value)]

        def gradient_is_finite():
            [gradient] = gradients(output, {"query": leaf}).values()
            return bool(gradient.isfinite().all())

        return {
            "plain": plain,
            "gradient": attempt(gradient_is_finite),
            "large": bool(attend(query * 900, key, value)[0].isfinite().all()),
            "heads": attempt(lambda: attend(*twice)[0][1].allclose(plain[0], atol=1e-4)) is True,
            "changed": changed_arguments(attend, query=query, key=key, value=value),
        }

    return probe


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


@telltale("split_heads")
def numbered_features(draw):
    return lambda impl: impl.split_heads(torch.arange(120.0).view(2, 5, 12), 3)


@telltale("merge_heads")
def numbered_heads(draw):
    def probe(impl):
        x = torch.arange(120.0).view(2, 3, 5, 4)
        return attempt(lambda: impl.merge_heads(x))

    return probe


@telltale("merge_heads")
def two_layouts(draw):
    def probe(impl):
        x = torch.arange(120.0).view(2, 5, 3, 4).transpose(1, 2)
        return impl.merge_heads(x), attempt(lambda: impl.merge_heads(x.contiguous()))

    return probe


@telltale("MultiHeadAttention")
def three_inputs(draw):
    return through_layer(draw, 3, draw(2, 5, 12), draw(2, 5, 12), draw(2, 5, 12))


@telltale("MultiHeadAttention")
def output_alone(draw):
    whole = through_layer(draw, 3, draw(2, 5, 12), draw(2, 5, 12), draw(2, 5, 12))
    return lambda impl: whole(impl)[0]


@telltale("MultiHeadAttention")
def masked_heads(draw):
    x = draw(2, 5, 12)
    return through_layer(draw, 3, x, x, x, mixed_mask(draw, 2, 1, 5, 5))


@telltale("MultiHeadAttention")
def as_many_heads_as_sequences(draw):
    x = draw(3, 5, 12)
    return through_layer(draw, 3, x, x, x, mixed_mask(draw, 3, 5, 5))


@telltale("MultiHeadAttention")
def more_keys_than_queries(draw):
    plain = three_inputs(draw)
    longer = through_layer(draw, 3, draw(2, 5, 12), draw(2, 7, 12), draw(2, 7, 12))
    return lambda impl: (plain(impl), raises(longer, impl))


@telltale("MultiHeadAttention")
def heads_see_nothing(draw):
    x, mask = draw(2, 5, 12), mixed_mask(draw, 2, 1, 5, 5)
    mask[1, 0, 2] = False
    plain, blind = masked_heads(draw), through_layer(draw, 3, x, x, x, mask)
    return lambda impl: (plain(impl), bool(blind(impl)[1][1, :, 2].any()))


@telltale("sinusoidal_positions")
def even_width(draw):
    return lambda impl: impl.sinusoidal_positions(6, 8)


@telltale("sinusoidal_positions")
def odd_width(draw):
    def probe(impl):
        odd = attempt(lambda: list(impl.sinusoidal_positions(5, 7).shape))
        return impl.sinusoidal_positions(6, 8), "raised" if isinstance(odd, str) else odd

    return probe


@telltale("sinusoidal_positions")
def odd_table(draw):
    return lambda impl: impl.sinusoidal_positions(6, 7)
