"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

import pytest
import torch

from headwork.checks import changed_arguments, exercise, gradients

from probes import PAIR, attending, mixed_mask, through_layer

ATTENTION = "scaled_dot_product_attention"
FLOAT64 = {"rtol": 1e-9, "atol": 1e-9}
BFLOAT16 = {"atol": 0.25}  # it keeps about two digits


@exercise("padding_mask", weight=2)
def test_padding_at_the_end_is_masked(check, draw):
    """Real tokens are True and padding is False."""
    token_ids = draw.integers(1, 50, 3, 6)
    token_ids[0, draw.integer(1, 6) :] = 0
    token_ids[2, draw.integer(1, 6) :] = 0
    check.matches_reference(lambda impl: impl.padding_mask(token_ids, 0))


@exercise("padding_mask")
def test_another_pad_id(check, draw):
    """Any id may be the pad id, and padding may be anywhere, or fill a row."""
    token_ids, pad_id = draw.integers(0, 4, 2, 9), 2
    token_ids[0, :3] = torch.tensor([2, 0, 3])
    check.matches_reference(lambda impl: impl.padding_mask(token_ids, pad_id))
    check.matches_reference(lambda impl: impl.padding_mask(torch.tensor([[-1, -1], [0, -1]]), -1))


@exercise("padding_mask", weight=0.5, supporting=True)
def test_padding_mask_leaves_its_argument_alone(check):
    """The token ids are not modified."""
    ids = torch.tensor([[4, 1, 0, 6]])
    check.unchanged(lambda impl: changed_arguments(impl.padding_mask, token_ids=ids, pad_id=1))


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
    """A query with no allowed key gets zero weights and a zero output, even if it is alone."""
    mask = mixed_mask(draw, 2, 3, 5)
    mask[1, 2] = False
    check.matches_reference(attending(draw(2, 3, 8), draw(2, 5, 8), draw(2, 5, 6), mask), PAIR)
    nothing = torch.tensor([[False]])
    check.matches_reference(attending(draw(1, 8), draw(1, 8), draw(1, 6), nothing), PAIR)


@exercise(ATTENTION)
@pytest.mark.parametrize("leading", [(), (2, 4), (2, 1, 3)], ids=["none", "two", "three"])
def test_any_leading_dimensions(check, draw, leading):
    """There may be any number of leading dimensions, each with its own mask."""
    query, key, value = draw(*leading, 3, 7), draw(*leading, 5, 7), draw(*leading, 5, 6)
    mask = mixed_mask(draw, *leading, 3, 5)
    check.matches_reference(attending(query, key, value, mask), PAIR)


@exercise(ATTENTION)
@pytest.mark.parametrize("shape", [(5,), (3, 5), (3, 1, 1, 5), (4, 3, 5)], ids=str)
def test_the_mask_broadcasts(check, draw, shape):
    """The mask broadcasts to the shape of the weights."""
    # As many sequences as queries, so that a mask of two axes could be misread as [batch, keys].
    query, key, value = draw(3, 4, 3, 7), draw(3, 4, 5, 7), draw(3, 4, 5, 6)
    check.matches_reference(attending(query, key, value, mixed_mask(draw, *shape)), PAIR)


def extreme_scores():
    """A query, key and mask. Whole numbers and a width of 1 keep every score exact in float32."""
    query = torch.tensor([[1.0], [-1.0], [1.0], [-1.0], [0.0]])
    key = torch.tensor([[10_000.0], [9_999.0], [-10_000.0], [-9_998.0]])
    mask = torch.tensor([[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 0, 0], [0, 1, 1, 1]])
    return query, key, mask.bool()


@exercise(ATTENTION)
def test_extreme_scores(check, draw):
    """Scores may be as low as -10,000 or as high as 10,000, with or without a mask."""
    query, key, mask = extreme_scores()
    value = draw(4, 3)
    check.matches_reference(attending(query, key, value), PAIR, atol=5e-3)
    check.matches_reference(attending(query, key, value, mask), PAIR, atol=5e-3)


@exercise(ATTENTION, weight=0.5, supporting=True)
def test_masked_weights_are_exactly_zero(check, draw):
    """Masked weights are exactly 0, and so is the output of a query with no allowed key."""
    mask = mixed_mask(draw, 2, 3, 5)
    mask[0, 1] = False
    output, weights = check.run(attending(draw(2, 3, 7), draw(2, 5, 7), draw(2, 5, 6), mask))
    check.equal(weights * ~mask, torch.zeros(2, 3, 5), "a masked weight", atol=0)
    check.equal(output[0, 1], torch.zeros(6), "that query's output", atol=0)


@exercise(ATTENTION)
@pytest.mark.parametrize("masking", ["none", "some keys", "a whole row"])
def test_attention_gradients(check, draw, masking):
    """Gradients reach query, key and value, and stay finite for a query with no allowed key."""
    query, key, value = draw(2, 3, 7), draw(2, 5, 7), draw(2, 5, 6)
    mask = None if masking == "none" else mixed_mask(draw, 2, 3, 5)
    if masking == "a whole row":
        mask[1, 0] = False

    def probe(impl):
        inputs = {"query": query, "key": key, "value": value}
        leaves = [tensor.requires_grad_() for tensor in inputs.values()]
        return gradients(impl.scaled_dot_product_attention(*leaves, mask)[0], inputs)

    check.matches_reference(probe)


@exercise(ATTENTION, weight=0.5)
def test_attention_follows_the_dtype(check, draw):
    """Float64 inputs give float64 results, and bfloat16 inputs bfloat16 ones."""
    mask = mixed_mask(draw, 2, 3, 5)
    mask[0, 0] = False
    for dtype, tolerance in (
        (torch.float64, {"rtol": 1e-6, "atol": 1e-6}),
        (torch.bfloat16, BFLOAT16),
    ):
        query, key, value = (draw(2, n, 7, dtype=dtype) for n in (3, 5, 5))
        check.matches_reference(attending(query, key, value), PAIR, **tolerance)
        check.matches_reference(attending(query, key, value, mask), PAIR, **tolerance)


@exercise(ATTENTION, weight=0.5, supporting=True)
def test_attention_leaves_its_arguments_alone(check, draw):
    """The arguments are not modified."""
    inputs = {"query": draw(2, 3, 7), "key": draw(2, 5, 7), "value": draw(2, 5, 6)}
    mask = mixed_mask(draw, 2, 3, 5)
    mask[0, 0], mask[:, :, 4] = False, False
    check.unchanged(lambda impl: changed_arguments(impl.scaled_dot_product_attention, **inputs))
    check.unchanged(
        lambda impl: changed_arguments(impl.scaled_dot_product_attention, **inputs, mask=mask)
    )


@exercise("split_heads", weight=2)
def test_each_head_takes_a_slice_of_every_token(check, draw):
    """Each head takes its own slice of every token's features, in a batch of one too."""
    x, num_heads = draw(2, 5, 12), 3
    check.matches_reference(lambda impl: impl.split_heads(x, num_heads))
    check.matches_reference(lambda impl: impl.split_heads(x[:1], num_heads))


def splitting(x, num_heads):
    return lambda impl: impl.split_heads(x, num_heads)


@exercise("split_heads", weight=0.5)
def test_splitting_any_layout_and_dtype(check, draw):
    """The input need not be contiguous in memory, and the result has its dtype."""
    check.matches_reference(splitting(draw(12, 5, 2).permute(2, 1, 0), 3))
    check.matches_reference(splitting(draw(2, 5, 12, dtype=torch.float64), 3), **FLOAT64)


@exercise("split_heads", weight=0.5)
def test_gradients_flow_through_splitting(check, draw):
    """Gradients flow from the result back to x."""
    x = draw(2, 5, 12)
    check.matches_reference(
        lambda impl: gradients(impl.split_heads(x.requires_grad_(), 3), {"x": x})
    )


@exercise("split_heads", weight=0.5, supporting=True)
def test_splitting_leaves_its_argument_alone(check, draw):
    """The argument is not modified."""
    x = draw(2, 5, 12)
    check.unchanged(lambda impl: changed_arguments(impl.split_heads, x=x, num_heads=3))


@exercise("merge_heads", weight=2)
def test_heads_return_to_their_token(check, draw):
    """Each token gets back its features from all the heads, in order."""
    x = draw(2, 3, 5, 4)
    check.matches_reference(lambda impl: impl.merge_heads(x))


def merging(x):
    return lambda impl: impl.merge_heads(x)


@exercise("merge_heads")
def test_merging_any_layout_and_dtype(check, draw):
    """The input need not be contiguous in memory, and the result has its dtype."""
    check.matches_reference(merging(draw(2, 5, 3, 4).transpose(1, 2)))
    check.matches_reference(merging(draw(4, 5, 3, 2).permute(3, 2, 1, 0)))
    check.matches_reference(merging(draw(2, 3, 5, 4, dtype=torch.float64)), **FLOAT64)


@exercise("merge_heads", weight=0.5)
def test_gradients_flow_through_merging(check, draw):
    """Gradients flow from the result back to x."""
    x = draw(2, 3, 5, 4)
    check.matches_reference(lambda impl: gradients(impl.merge_heads(x.requires_grad_()), {"x": x}))


@exercise("merge_heads", weight=0.5, supporting=True)
def test_merging_leaves_its_argument_alone(check, draw):
    """The argument is not modified."""
    x = draw(2, 3, 5, 4)
    check.unchanged(lambda impl: changed_arguments(impl.merge_heads, x=x))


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


@exercise("MultiHeadAttention")
@pytest.mark.parametrize("shape", [(7,), (5, 7), (3, 5, 7), (2, 3, 5, 7)], ids=str)
def test_the_layers_mask_broadcasts(check, draw, shape):
    """The mask broadcasts to [batch, heads, queries, keys]."""
    query, key, value = draw(2, 5, 12), draw(2, 7, 12), draw(2, 7, 12)
    mask = mixed_mask(draw, *shape)
    check.matches_reference(through_layer(draw, 3, query, key, value, mask), PAIR)


@exercise("MultiHeadAttention", weight=0.5)
def test_a_head_with_no_allowed_key(check, draw):
    """A query with no allowed key gets zero weights in that head, and no NaN."""
    x, mask = draw(2, 5, 12), mixed_mask(draw, 2, 3, 5, 5)
    mask[0, :, 1], mask[1, 2, 3] = False, False
    check.matches_reference(through_layer(draw, 3, x, x, x, mask), PAIR)
    only, nothing = draw(2, 1, 12), torch.zeros(2, 1, 1, 1, dtype=torch.bool)
    check.matches_reference(through_layer(draw, 3, x, only, only, nothing), PAIR)


@exercise("MultiHeadAttention")
def test_layer_gradients(check, draw):
    """Gradients reach the inputs and the four projections, in training and in evaluation."""
    inputs = {"query": draw(2, 3, 8), "key": draw(2, 5, 8), "value": draw(2, 5, 8)}
    mask = mixed_mask(draw, 2, 1, 3, 5)
    mask[1, 0, 2] = False

    def backward(layer, mask):
        draw.fill(layer)
        output, _ = layer(*(tensor.requires_grad_() for tensor in inputs.values()), mask)
        names = [f"{p}_proj.{part}" for p in ("q", "k", "v", "out") for part in ("weight", "bias")]
        return gradients(output, inputs | {name: layer.get_parameter(name) for name in names})

    check.matches_reference(lambda impl: backward(impl.MultiHeadAttention(8, 2), mask))
    check.matches_reference(lambda impl: backward(impl.MultiHeadAttention(8, 2), None))
    check.matches_reference(lambda impl: backward(impl.MultiHeadAttention(8, 2).eval(), mask))


@exercise("MultiHeadAttention", weight=0.5)
def test_the_layer_follows_the_dtype(check, draw):
    """A float64 layer gives float64 results, and a bfloat16 layer bfloat16 ones."""
    for dtype, tolerance in (torch.float64, {}), (torch.bfloat16, BFLOAT16):
        x, mask = draw(2, 5, 12, scale=0.5, dtype=dtype), mixed_mask(draw, 5, 5)
        check.matches_reference(through_layer(draw, 3, x, x, x, mask), PAIR, **tolerance)


@exercise("MultiHeadAttention", weight=0.5, supporting=True)
def test_the_layer_leaves_its_arguments_alone(check, draw):
    """The arguments are not modified."""
    inputs = {"query": draw(2, 3, 8), "key": draw(2, 5, 8), "value": draw(2, 5, 8)}
    mask = mixed_mask(draw, 3, 5)
    check.unchanged(
        lambda impl: changed_arguments(impl.MultiHeadAttention(8, 2), **inputs, mask=mask)
    )


@exercise("MultiHeadAttention", weight=0.5, supporting=True)
def test_extreme_scores_in_the_heads(check, draw):
    """The scores in a head may be as low as -10,000 or as high as 10,000."""
    query, key, mask = extreme_scores()
    query, key, value = query.repeat(1, 1, 2), key.repeat(1, 1, 2), draw(1, 4, 2)

    def probe(impl):
        layer = impl.MultiHeadAttention(2, 2)
        for projection in layer.q_proj, layer.k_proj, layer.v_proj, layer.out_proj:
            projection.load_state_dict({"weight": torch.eye(2), "bias": torch.zeros(2)})
        return layer(query, key, value, mask)

    check.matches_reference(probe, PAIR, atol=5e-3)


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
