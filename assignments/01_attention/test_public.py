"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

import torch

from headwork.checks import exercise

from probes import PAIR, attending, mixed_mask, through_layer


@exercise("padding_mask", weight=2)
def test_padding_at_the_end_is_masked(check, draw):
    """Real tokens are True and padding is False."""
    token_ids = draw.integers(1, 50, 3, 6)
    token_ids[0, draw.integer(1, 6) :] = 0
    token_ids[2, draw.integer(1, 6) :] = 0
    check.matches_reference(lambda impl: impl.padding_mask(token_ids, 0))


@exercise("padding_mask")
def test_another_pad_id(check, draw):
    """The pad id need not be 0, and padding may be anywhere."""
    token_ids, pad_id = draw.integers(0, 4, 2, 9), 2
    token_ids[0, :3] = torch.tensor([2, 0, 3])
    check.matches_reference(lambda impl: impl.padding_mask(token_ids, pad_id))


@exercise("causal_mask")
def test_a_position_sees_itself_and_the_past(check, draw):
    """A position sees itself and the past."""
    length = draw.integer(3, 20)
    check.matches_reference(lambda impl: impl.causal_mask(length))


@exercise("scaled_dot_product_attention", supporting=True)
def test_weights_sum_to_one(check, draw):
    """Each query's weights sum to 1."""
    result = check.run(attending(draw(2, 3, 8), draw(2, 5, 8), draw(2, 5, 8)))
    check.that(isinstance(result, list), "the result is not a pair; expected (output, weights)")
    _, weights = result
    check.equal(weights.sum(dim=-1), torch.ones(2, 3), "weights.sum(dim=-1)")


@exercise("scaled_dot_product_attention", weight=2)
def test_attention_without_a_mask(check, draw):
    """The weights are the softmax of the scaled scores, and the output averages the values."""
    check.matches_reference(attending(draw(2, 3, 8), draw(2, 5, 8), draw(2, 5, 6)), PAIR)


@exercise("scaled_dot_product_attention", weight=3)
def test_attention_with_a_mask(check, draw):
    """A query shares all its weight among the keys that it may attend to."""
    mask = mixed_mask(draw, 2, 3, 5)
    check.matches_reference(attending(draw(2, 3, 8), draw(2, 5, 8), draw(2, 5, 6), mask), PAIR)


@exercise("scaled_dot_product_attention")
def test_a_query_with_no_allowed_key(check, draw):
    """A query with no allowed key gets zero weights and a zero output."""
    mask = mixed_mask(draw, 2, 3, 5)
    mask[1, 2] = False
    check.matches_reference(attending(draw(2, 3, 8), draw(2, 5, 8), draw(2, 5, 6), mask), PAIR)


@exercise("split_heads", weight=2)
def test_each_head_takes_a_slice_of_every_token(check, draw):
    """Each head takes its own slice of every token's features."""
    x, num_heads = draw(2, 5, 12), 3
    check.matches_reference(lambda impl: impl.split_heads(x, num_heads))


@exercise("merge_heads", weight=2)
def test_heads_return_to_their_token(check, draw):
    """Each token gets back its features from all the heads, in order."""
    x = draw(2, 3, 5, 4)
    check.matches_reference(lambda impl: impl.merge_heads(x))


@exercise("MultiHeadAttention")
def test_self_attention(check, draw):
    """A sequence attends to itself."""
    x = draw(2, 5, 12)
    check.matches_reference(through_layer(draw, 3, x, x, x), PAIR)


@exercise("MultiHeadAttention", weight=2)
def test_cross_attention(check, draw):
    """Query, key and value may all differ, and keys may outnumber queries."""
    query, key, value = draw(2, 5, 12), draw(2, 7, 12), draw(2, 7, 12)
    check.matches_reference(through_layer(draw, 3, query, key, value), PAIR)


@exercise("MultiHeadAttention", weight=2)
def test_padded_keys_get_no_attention(check, draw):
    """A padding mask applies to every head and every query."""
    x, mask = draw(2, 5, 12), mixed_mask(draw, 2, 1, 1, 5)
    check.matches_reference(through_layer(draw, 3, x, x, x, mask), PAIR)


@exercise("sinusoidal_positions", weight=3)
def test_sines_and_cosines_alternate(check, draw):
    """Even columns hold sines, and odd columns the cosines of the same angles."""
    length, d_model = draw.integer(5, 12), 2 * draw.integer(6, 12)
    check.matches_reference(lambda impl: impl.sinusoidal_positions(length, d_model))


@exercise("sinusoidal_positions")
def test_an_odd_width(check, draw):
    """The width may be odd."""
    length, d_model = draw.integer(8, 12), 2 * draw.integer(2, 4) + 1
    check.matches_reference(lambda impl: impl.sinusoidal_positions(length, d_model))
