"""Hidden tests: more inputs, and no rule that the docstrings do not state."""

import pytest
import torch
from test_public import ATTENTION, merging, splitting

from headwork.checks import exercise

from probes import PAIR, attending, mixed_mask, through_layer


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
    """The inputs need not be contiguous in memory: they may come from a transpose."""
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


@exercise("split_heads")
@pytest.mark.parametrize("shapes", [[(3, 7, 8, 2), (4, 4, 16, 4)], [(1, 1, 6, 1), (1, 3, 6, 6)]])
def test_splitting_other_shapes(check, draw, shapes):
    """Any batch, length and number of heads works, 1 included."""
    for *shape, num_heads in shapes:
        check.matches_reference(splitting(draw(*shape), num_heads))


@exercise("merge_heads")
@pytest.mark.parametrize("shapes", [[(3, 2, 7, 4), (4, 4, 4, 4)], [(1, 1, 1, 6), (1, 6, 3, 1)]])
def test_merging_other_shapes(check, draw, shapes):
    """Any batch, length and number of heads works, 1 included."""
    for shape in shapes:
        check.matches_reference(merging(draw(*shape)))


@exercise("MultiHeadAttention")
def test_other_numbers_of_heads(check, draw):
    """Any number of heads works, and so do one sequence and one query."""
    for num_heads, batch, queries in (1, 3, 4), (8, 1, 1), (4, 4, 4):
        query, key, value = draw(batch, queries, 16), draw(batch, 4, 16), draw(batch, 4, 16)
        check.matches_reference(through_layer(draw, num_heads, query, key, value), PAIR)


@exercise("MultiHeadAttention", weight=0.5)
def test_the_layers_mask_with_equal_sizes(check, draw):
    """A mask's axes line up with the weights' last ones, even when sizes are equal or are 1."""
    for queries, shape in (4, (4, 4)), (4, (4, 4, 4)), (1, (4, 1, 1, 4)):
        query, key, mask = draw(4, queries, 8), draw(4, 4, 8), mixed_mask(draw, *shape)
        check.matches_reference(through_layer(draw, 4, query, key, key, mask), PAIR)


@exercise("MultiHeadAttention", weight=0.5)
def test_two_inputs_may_be_one_tensor(check, draw):
    """Any two of query, key and value may be the same tensor, which need not be contiguous."""
    x, other = draw(12, 5, 2).permute(2, 1, 0), draw(5, 2, 12).transpose(0, 1)
    for inputs in (x, x, other), (x, other, x), (other, x, x):
        check.matches_reference(through_layer(draw, 3, *inputs), PAIR)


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


def positions(length, d_model):
    return lambda impl: impl.sinusoidal_positions(length, d_model)


@exercise("sinusoidal_positions", weight=2)
def test_a_table_of_real_width(check, draw):
    """The formula holds in every column of a wide table, and in a table of one row."""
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
