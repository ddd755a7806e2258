"""Probes that several tests share, and the telltales on which known mistakes show."""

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


# Telltales are plain on purpose. Where two sizes are equal, a wrong axis gives a result that can
# be recognised, and not a crash.
