"""Hidden tests: more inputs, and no rule that the docstrings do not state."""

import pytest
import torch

from headwork.checks import changed_arguments, exercise, gradients

from probes import PAIR, attending, mixed_mask, through_layer

ATTENTION = "scaled_dot_product_attention"
FLOAT64 = {"rtol": 1e-9, "atol": 1e-9}
BFLOAT16 = {"atol": 0.25}  # it keeps about two digits


@exercise("padding_mask")
@pytest.mark.parametrize("pad_id", [0, 1, 50_256])
def test_padding_may_be_anywhere(check, draw, pad_id):
    """Padding may lead, trail or interrupt a row, and ids on either side of it are real."""
    token_ids = (pad_id + draw.integers(-1, 3, 4, 9)).clamp(min=0)
    token_ids[0, :4] = torch.tensor([pad_id, 0, pad_id + 1, pad_id])
    check.matches_reference(lambda impl: impl.padding_mask(token_ids, pad_id))


@exercise("padding_mask", weight=0.25)
@pytest.mark.parametrize("pad_id", [-100, 2**24])
def test_unusual_pad_ids_and_rows(check, pad_id):
    """The pad id may be negative or large, and a row may be all padding or have none."""
    token_ids = torch.tensor([[pad_id + 1, 0, pad_id, 7], [pad_id] * 4, [5, 6, 7, 8]])
    check.matches_reference(lambda impl: impl.padding_mask(token_ids, pad_id))


@exercise("padding_mask", weight=0.5)
def test_padding_mask_keeps_axes_of_size_one(check):
    """One sequence, one token or no padding at all still give four axes."""
    batches = [torch.tensor([[4, 1, 6]]), torch.tensor([[4], [1]]), torch.tensor([[4, 5], [6, 7]])]
    check.matches_reference(lambda impl: [impl.padding_mask(ids, 1) for ids in batches])


@exercise("padding_mask", weight=0.5, supporting=True)
def test_padding_mask_leaves_its_argument_alone(check):
    """The token ids are not modified."""
    ids = torch.tensor([[4, 1, 0, 6]])
    check.unchanged(lambda impl: changed_arguments(impl.padding_mask, token_ids=ids, pad_id=1))


@exercise("causal_mask", weight=2)
def test_causal_masks_of_many_lengths(check, draw):
    """Any length works, in any order of calls."""
    lengths = [draw.integer(20, 40), 2, draw.integer(5, 9)]
    check.matches_reference(lambda impl: [impl.causal_mask(length) for length in lengths])


@exercise("causal_mask", weight=0.25, supporting=True)
@pytest.mark.parametrize("length", [1, 520])
def test_extreme_lengths(check, length):
    """One position, and a long sequence, follow the same rule."""
    check.matches_reference(lambda impl: impl.causal_mask(length))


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


@exercise(ATTENTION, weight=0.5)
def test_a_mask_that_broadcasts_over_the_keys(check, draw):
    """A mask of one column allows a query all the keys, or none."""
    mask = torch.tensor([[True], [False], [True]])
    check.matches_reference(attending(draw(2, 3, 7), draw(2, 5, 7), draw(2, 5, 6), mask), PAIR)


@exercise(ATTENTION, weight=0.5)
def test_masks_at_the_limits(check, draw):
    """A mask may allow everything or nothing, and applies to a single query or a single key."""
    everything, some = torch.ones(3, 3, dtype=torch.bool), torch.tensor([[True, False, True]])
    for mask in everything, ~everything, some, some.T:
        queries, keys = mask.shape
        query, key, value = draw(2, queries, 7), draw(2, keys, 7), draw(2, keys, 6)
        check.matches_reference(attending(query, key, value, mask), PAIR)


@exercise(ATTENTION, weight=0.5)
def test_attention_in_any_layout(check, draw):
    """The inputs may have any memory layout, as they do when they come from split_heads."""
    query, key, value = (draw(7, n, 4, 2).permute(3, 2, 1, 0) for n in (3, 5, 5))
    mask = mixed_mask(draw, 3, 2, 5).transpose(0, 1)[:, None].expand(2, 4, 3, 5)
    check.matches_reference(attending(query, key, value, mask), PAIR)


@exercise(ATTENTION)
def test_equal_sizes_and_sizes_of_one(check, draw):
    """Nothing depends on two sizes being different, or larger than 1."""
    square = attending(draw(4, 4, 4), draw(4, 4, 4), draw(4, 4, 4))
    single = attending(draw(1, 1, 3), draw(1, 1, 3), draw(1, 1, 1))
    check.matches_reference(square, PAIR)
    check.matches_reference(single, PAIR)


@exercise(ATTENTION, weight=0.5)
def test_wide_keys_and_many_of_them(check, draw):
    """The scale follows the width of the keys, and no key is left out however many there are."""
    check.matches_reference(attending(draw(2, 96), draw(70, 96), draw(70, 3)), PAIR)
    key = draw(600, 2, scale=2)
    check.matches_reference(attending(draw(1, 2), key, draw(600, 1)), PAIR, atol=1e-5)


def extreme_scores():
    """A query, key and mask. Whole numbers and a width of 1 keep every score exact in float32."""
    query = torch.tensor([[1.0], [-1.0], [1.0], [-1.0], [0.0]])
    key = torch.tensor([[10_000.0], [9_999.0], [-10_000.0], [-9_998.0]])
    mask = torch.tensor([[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 0, 0], [0, 1, 1, 1]])
    return query, key, mask.bool()


@exercise(ATTENTION)
def test_extreme_scores(check, draw):
    """Scores may reach ±10,000, with or without a mask."""
    query, key, mask = extreme_scores()
    value = draw(4, 3)
    check.matches_reference(attending(query, key, value), PAIR, atol=5e-3)
    check.matches_reference(attending(query, key, value, mask), PAIR, atol=5e-3)


@exercise(ATTENTION, weight=0.25)
def test_a_tiny_weight_still_counts(check):
    """An allowed key keeps its weight, however small."""
    key, value = torch.tensor([[0.0], [-25.0], [3.0]]), torch.tensor([[1.0], [1e11], [5.0]])
    mask = torch.tensor([True, True, False])
    check.matches_reference(attending(torch.ones(1, 1), key, value, mask), PAIR)


@exercise(ATTENTION, weight=0.5)
def test_a_score_of_zero_is_not_a_mask(check, draw):
    """A query or key of all zeros takes part like any other."""
    query, key, mask = draw(3, 7), draw(5, 7), mixed_mask(draw, 3, 5)
    query[1], key[2], mask[:, 2] = 0, 0, True
    check.matches_reference(attending(query, key, draw(5, 6), mask), PAIR)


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


@exercise("split_heads")
@pytest.mark.parametrize("shapes", [[(3, 7, 8, 2), (4, 4, 16, 4)], [(1, 1, 6, 1), (1, 3, 6, 6)]])
def test_splitting_other_shapes(check, draw, shapes):
    """Any batch, length and number of heads works, 1 included."""
    for *shape, num_heads in shapes:
        check.matches_reference(splitting(draw(*shape), num_heads))


def splitting(x, num_heads):
    return lambda impl: impl.split_heads(x, num_heads)


def merging(x):
    return lambda impl: impl.merge_heads(x)


@exercise("split_heads", weight=0.5)
def test_splitting_any_layout_and_dtype(check, draw):
    """The input may have any memory layout, and keeps its dtype."""
    check.matches_reference(splitting(draw(12, 5, 2).permute(2, 1, 0), 3))
    check.matches_reference(splitting(draw(2, 5, 12, dtype=torch.float64), 3), **FLOAT64)


@exercise("split_heads", weight=0.5)
def test_gradients_flow_through_splitting(check, draw):
    """Gradients flow through."""
    x = draw(2, 5, 12)
    check.matches_reference(
        lambda impl: gradients(impl.split_heads(x.requires_grad_(), 3), {"x": x})
    )


@exercise("split_heads", weight=0.5, supporting=True)
def test_splitting_leaves_its_argument_alone(check, draw):
    """The argument is not modified."""
    x = draw(2, 5, 12)
    check.unchanged(lambda impl: changed_arguments(impl.split_heads, x=x, num_heads=3))


@exercise("merge_heads")
@pytest.mark.parametrize("shapes", [[(3, 2, 7, 4), (4, 4, 4, 4)], [(1, 1, 1, 6), (1, 6, 3, 1)]])
def test_merging_other_shapes(check, draw, shapes):
    """Any batch, length and number of heads works, 1 included."""
    for shape in shapes:
        check.matches_reference(merging(draw(*shape)))


@exercise("merge_heads")
def test_merging_any_layout_and_dtype(check, draw):
    """The input may have any memory layout, and keeps its dtype."""
    check.matches_reference(merging(draw(2, 5, 3, 4).transpose(1, 2)))
    check.matches_reference(merging(draw(4, 5, 3, 2).permute(3, 2, 1, 0)))
    check.matches_reference(merging(draw(2, 3, 5, 4, dtype=torch.float64)), **FLOAT64)


@exercise("merge_heads", weight=0.5)
def test_gradients_flow_through_merging(check, draw):
    """Gradients flow through."""
    x = draw(2, 3, 5, 4)
    check.matches_reference(lambda impl: gradients(impl.merge_heads(x.requires_grad_()), {"x": x}))


@exercise("merge_heads", weight=0.5, supporting=True)
def test_merging_leaves_its_argument_alone(check, draw):
    """The argument is not modified."""
    x = draw(2, 3, 5, 4)
    check.unchanged(lambda impl: changed_arguments(impl.merge_heads, x=x))


@exercise("MultiHeadAttention")
@pytest.mark.parametrize("shape", [(7,), (5, 7), (3, 5, 7), (2, 3, 5, 7)], ids=str)
def test_the_layers_mask_broadcasts(check, draw, shape):
    """The mask broadcasts to [batch, heads, queries, keys]."""
    query, key, value = draw(2, 5, 12), draw(2, 7, 12), draw(2, 7, 12)
    mask = mixed_mask(draw, *shape)
    check.matches_reference(through_layer(draw, 3, query, key, value, mask), PAIR)


@exercise("MultiHeadAttention")
def test_other_numbers_of_heads(check, draw):
    """Any number of heads works, and so do one sequence and one query."""
    for num_heads, batch, queries in (1, 3, 4), (8, 1, 1), (4, 4, 4):
        query, key, value = draw(batch, queries, 16), draw(batch, 4, 16), draw(batch, 4, 16)
        check.matches_reference(through_layer(draw, num_heads, query, key, value), PAIR)


@exercise("MultiHeadAttention", weight=0.5)
def test_the_layers_mask_with_equal_sizes(check, draw):
    """A mask broadcasts from the right even when other sizes are equal to its own, or are 1."""
    for queries, shape in (4, (4, 4)), (4, (4, 4, 4)), (1, (4, 1, 1, 4)):
        query, key, mask = draw(4, queries, 8), draw(4, 4, 8), mixed_mask(draw, *shape)
        check.matches_reference(through_layer(draw, 4, query, key, key, mask), PAIR)


@exercise("MultiHeadAttention", weight=0.5)
def test_two_inputs_may_be_one_tensor(check, draw):
    """Any two of query, key and value may be the same tensor, in any memory layout."""
    x, other = draw(12, 5, 2).permute(2, 1, 0), draw(5, 2, 12).transpose(0, 1)
    for inputs in (x, x, other), (x, other, x), (other, x, x):
        check.matches_reference(through_layer(draw, 3, *inputs), PAIR)


@exercise("MultiHeadAttention", weight=0.5, supporting=True)
def test_extreme_scores_in_the_heads(check, draw):
    """The scores in a head may reach ±10,000."""
    query, key, mask = extreme_scores()
    query, key, value = query.repeat(1, 1, 2), key.repeat(1, 1, 2), draw(1, 4, 2)

    def probe(impl):
        layer = impl.MultiHeadAttention(2, 2)
        for projection in layer.q_proj, layer.k_proj, layer.v_proj, layer.out_proj:
            projection.load_state_dict({"weight": torch.eye(2), "bias": torch.zeros(2)})
        return layer(query, key, value, mask)

    check.matches_reference(probe, PAIR, atol=5e-3)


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
def test_the_layer_keeps_nothing_between_calls(check, draw):
    """Each call uses its own inputs and mask and the layer's present weights, in either mode."""
    first, second, mask = draw(2, 5, 12), draw(2, 5, 12), mixed_mask(draw, 5, 5)

    def probe(impl):
        layer = impl.MultiHeadAttention(12, 3)
        layer(first, first, first, mask=mask)
        layer.eval()(first, first, first, mask=mask)
        return draw.fill(layer)(second, second, second)

    check.matches_reference(probe, PAIR)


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


def positions(length, d_model):
    return lambda impl: impl.sinusoidal_positions(length, d_model)


@exercise("sinusoidal_positions", weight=2)
def test_a_table_of_real_width(check, draw):
    """The wavelengths grow geometrically across a wide table."""
    check.matches_reference(positions(draw.integer(20, 30), 128))
    check.matches_reference(positions(1, 2))


@exercise("sinusoidal_positions", weight=0.5)
def test_late_positions(check):
    """There is no longest length."""
    # An angle of 5,000 has a float32 error of a few 1e-4, however it is computed.
    table, expected = check.both(positions(5_200, 4))
    check.equal(table, expected, atol=3e-3)
    check.equal(table[:, 2:], expected[:, 2:], "the slow columns", atol=4e-4)


@exercise("sinusoidal_positions")
def test_odd_widths(check, draw):
    """With an odd width, down to 1, the last column is a sine."""
    for d_model in (1, 3, 2 * draw.integer(8, 16) + 1):
        check.matches_reference(positions(9, d_model))
