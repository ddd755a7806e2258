"""Hidden tests: more inputs, and no rule that the docstrings do not state."""

import math

import torch
from torch import nn

from headwork.checks import exercise

from probes import (
    IGNORE,
    SUMMARY,
    accumulating,
    adding,
    attending,
    clipping,
    demand_rates,
    demand_tiles,
    drawn_batches,
    drawn_inputs,
    drawn_run,
    drawn_summary,
    drawn_targets,
    empty_summary,
    grouping,
    learning,
    of_norm,
    resuming,
    scoring,
    stepping,
)

FLOAT64 = {"dtype": torch.float64}


@exercise("cross_entropy", weight=1.5)
def test_losses_of_other_shapes(check, draw):
    """Any shape works, also where sizes are equal or 1, and every id from 0 on is a token."""
    check.matches_reference(scoring(draw(1, 3, scale=2), torch.tensor([0])))
    check.matches_reference(scoring(draw(3, 3, 3, scale=2), drawn_targets(draw, 3, 3, 3)))
    check.matches_reference(scoring(draw(2, 1, 3, 4), drawn_targets(draw, 4, 2, 1, 3)))
    check.matches_reference(scoring(draw(4, 150, scale=2), torch.tensor([0, 149, IGNORE, 100])))


@exercise("cross_entropy", weight=3)
def test_large_logits_among_ignored_positions(check, draw):
    """Large logits and ignored positions work together, and a whole row may be ignored."""
    logits = draw(3, 4, 6, scale=1_000)
    targets = logits.argmin(-1)
    targets[0, 1:], targets[1] = IGNORE, IGNORE
    check.matches_reference(learning(logits, targets), atol=2e-3)


@exercise("AdamW", weight=2)
def test_a_longer_run(check, draw):
    """It is right over many steps with the usual betas, for any shape, and in float64."""
    run = drawn_run(draw, 12, [(), (2, 1, 3), (2, 1, 3)], **FLOAT64)
    check.matches_reference(stepping(*run, lr=0.1, betas=(0.9, 0.999), weight_decay=0.5))


@exercise("AdamW")
def test_settings_and_gradients_at_their_limits(check, draw):
    """The rate and the betas may be 0, and gradients may be 0, tiny or huge."""
    start, grads = drawn_run(draw, 2)
    check.matches_reference(stepping(start, grads, lr=0.0))
    check.matches_reference(stepping(start, grads, betas=(0.0, 0.0)))
    sizes = torch.tensor([0, 1e-8, 1e-4, 1e6])
    check.matches_reference(stepping(start, [[0 * one, sizes * other] for one, other in grads]))


@exercise("AdamW")
def test_resuming_after_uneven_steps(check, draw):
    """A run can be resumed when its parameters have had different numbers of updates, or none."""
    start, grads = drawn_run(draw, 5, [(3,), (3,), (3,)])
    grads[0][1] = grads[0][2] = grads[1][2] = grads[2][2] = None
    check.matches_reference(resuming(start, grads, saved_after=3))


@exercise("parameter_groups", weight=2)
def test_a_nested_model(check, draw):
    """Parameters are found at any depth, a buffer is none, and an axis of size 1 is an axis."""
    inner = nn.ModuleDict({"ln": nn.LayerNorm(3), "out": nn.Linear(3, 1), "bn": nn.BatchNorm1d(3)})
    model = nn.Sequential(nn.Conv1d(2, 3, 2), nn.Sequential(inner), nn.LayerNorm((2, 3)))
    model.start = nn.Parameter(torch.ones(1, 1, 3))
    check.matches_reference(grouping(model, draw.integer(1, 9) / 100))


@exercise("parameter_groups", weight=0.5)
def test_nothing_decays(check):
    """There are two groups even if nothing decays."""
    check.matches_reference(grouping(nn.LayerNorm(3), 0.1))
    check.matches_reference(grouping(nn.Linear(2, 3), 0.0))


@exercise("scheduled_rate", weight=3)
def test_a_real_schedule(check, draw):
    """It is right for small rates and long runs."""
    steps = 1, 700, 1_999, 2_000, 2_001, draw.integer(20_000, 80_000), 99_999, 100_000
    demand_rates(check, steps, 3e-4, 2_000, 100_000, floor=3e-5)


@exercise("scheduled_rate", weight=0.5)
def test_the_shortest_schedules(check):
    """The warm-up and the fall may each be one step long, and the floor may be the peak."""
    demand_rates(check, range(3), 2.0, 1, 2, floor=0.5)
    demand_rates(check, range(2), 2.0, 0, 1)
    demand_rates(check, range(2, 6), 2.0, 2, 5, floor=2.0)


@exercise("clip_gradients", weight=2)
def test_only_the_whole_is_too_large(check, draw):
    """The norm is global: gradients of any shape shrink, though each is below max_norm."""
    grads = [of_norm(0.4, draw(*shape, **FLOAT64))[0] for shape in [(), (2, 3, 2), (3, 4), (1,)]]
    check.matches_reference(clipping([*grads[:2], grads[2].T, grads[3]], 0.75))


@exercise("clip_gradients", weight=2)
def test_gradients_near_the_limit_and_at_zero(check, draw):
    """Gradients just below max_norm stay as they are, and so do gradients of 0."""
    check.matches_reference(clipping(of_norm(2.9, draw(5, 3)), 3.0))
    check.matches_reference(clipping([torch.zeros(2, 3), torch.zeros(2)], 1.0))


@exercise("accumulate_gradients", weight=3)
def test_many_unequal_micro_batches(check, draw):
    """Micro-batches of many shapes and counts are weighed fairly, one at a time."""
    sizes = (3, 4, 9), (1, 1, 0), (2, 5, 0), (3, 4, 2), (4, 1, 1)
    check.matches_reference(accumulating(draw, drawn_batches(draw, *sizes), watch=True))


@exercise("accumulate_gradients", weight=0.5)
def test_a_single_micro_batch(check, draw):
    """There may be only one micro-batch, with only one target that counts."""
    check.matches_reference(accumulating(draw, drawn_batches(draw, (2, 3, 5))))


@exercise("add_tile", weight=2)
def test_tiles_of_other_sizes(check, draw):
    """Any sizes work, also where they are equal or 1."""
    for *leading, queries, keys, d_value in (3, 3, 3), (2, 1, 1, 1, 1), (2, 3, 4, 6, 5):
        summary = drawn_summary(draw, *leading, queries, d_value=d_value)
        scores = draw(*leading, keys, queries, scale=2).mT
        check.matches_reference(adding(summary, scores, draw(*leading, keys, d_value)), SUMMARY)


@exercise("add_tile", weight=0.5)
def test_low_scores_among_masked_ones(check, draw):
    """A score near -1,000,000 is no masked key, and neither is one of 0."""
    scores = torch.tensor([[-math.inf, -1e6, -9e5], [-math.inf] * 3, [0, -math.inf, 0]])
    check.matches_reference(adding(empty_summary(3), scores, draw(3, 2)), SUMMARY)


@exercise("tiled_attention")
def test_other_tiles_and_shapes(check, draw):
    """The tile may be 1 or exceed the lengths, with any leading axes and any layout."""
    for queries, keys, tile in (3, 2, 1), (1, 1, 4), (6, 3, 4), (3, 5, 100):
        inputs = drawn_inputs(draw, queries, keys, 2, 3, d_key=5, **FLOAT64)
        check.matches_reference(attending(*(x.transpose(0, 1) for x in inputs), tile))


@exercise("tiled_attention", weight=1.5)
def test_other_causal_tiles(check, draw):
    """Causal attention is right for every size of tile."""
    for length, tile in (7, 3), (3, 1), (4, 4), (1, 2), (5, 9):
        check.matches_reference(attending(*drawn_inputs(draw, length, length), tile, causal=True))


@exercise("tiled_attention")
def test_memory_follows_the_tile(check, draw):
    """A smaller tile needs less memory, with leading axes too."""
    demand_tiles(check, *drawn_inputs(draw, 17, 40, 2, d_key=1, d_value=1), tile=6)
