"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

import math

import torch
from torch import nn

from headwork.checks import changed_arguments, exercise, left_on_the_cpu

from probes import (
    SETTINGS,
    SUMMARY,
    Watched,
    accumulated,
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
    parameters_at,
    resuming,
    scoring,
    stepping,
    take_steps,
    with_gradients,
)

FLOAT64 = {"dtype": torch.float64}


@exercise("cross_entropy", weight=2)
def test_the_mean_loss(check, draw):
    """The loss is the mean over the positions, which may have one axis or more."""
    for shape in (2,), (2, 4):
        check.matches_reference(scoring(draw(*shape, 3, scale=2), drawn_targets(draw, 3, *shape)))


@exercise("cross_entropy", weight=3)
def test_ignored_positions(check, draw):
    """A position whose target is IGNORE counts in neither the sum nor the divisor."""
    targets = drawn_targets(draw, 5, 2, 4, ignored=3)
    check.matches_reference(scoring(draw(2, 4, 5, scale=2), targets))


@exercise("cross_entropy", weight=3)
def test_large_logits(check, draw):
    """The loss and its gradient are right for logits near 10,000 or -10,000, or far apart."""
    targets = torch.tensor([2, 0, 1])
    logits = draw(3, 4) + torch.tensor([[9_990], [-9_990], [0]])
    check.matches_reference(learning(logits, targets), atol=2e-3)
    logits = draw(3, 4) + torch.tensor([-500, 0, -9_000, 500])
    check.matches_reference(learning(logits, targets), atol=2e-3)


@exercise("cross_entropy", weight=1.5)
def test_the_losss_gradient(check, draw):
    """Gradients reach the logits, and are 0 where a position does not count."""
    check.matches_reference(learning(draw(2, 3, 5), drawn_targets(draw, 5, 2, 3, ignored=2)))


@exercise("cross_entropy", supporting=True)
def test_no_position_counts(check, draw):
    """If no position counts, the loss and its gradient are 0, and backward() works."""
    check.matches_reference(learning(draw(2, 3, 5), drawn_targets(draw, 5, 2, 3, ignored=6)))


@exercise("cross_entropy", weight=0.5)
def test_the_loss_in_float64(check, draw):
    """Float64 stays float64, and the inputs need not be contiguous."""
    logits, targets = draw(3, 2, 5, **FLOAT64).transpose(0, 1), drawn_targets(draw, 5, 3, 2).T
    check.matches_reference(scoring(logits, targets))


@exercise("cross_entropy", weight=0.5, supporting=True)
def test_the_loss_leaves_its_arguments_alone(check, draw):
    """Neither the logits nor the targets are modified."""
    logits, targets = draw(2, 3, 5), drawn_targets(draw, 5, 2, 3, ignored=2)
    check.unchanged(
        lambda impl: changed_arguments(impl.cross_entropy, logits=logits, targets=targets)
    )


@exercise("cross_entropy", weight=0.25, supporting=True)
def test_the_loss_follows_the_device(check, draw):
    """The loss would work on a GPU."""
    logits, targets = draw(2, 3, 5), drawn_targets(draw, 5, 2, 3, ignored=2)
    check.on_device(lambda impl: left_on_the_cpu(impl.cross_entropy, logits, targets))


@exercise("AdamW", weight=1.5)
def test_the_first_step(check, draw):
    """Without decay, the first step moves each number by lr, against its gradient."""
    check.matches_reference(stepping(*drawn_run(draw, 1, [(3,)]), weight_decay=0.0))


@exercise("AdamW", weight=1.5)
def test_one_number(check, draw):
    """A single number takes three steps, which you can follow by hand."""
    grads = [float(draw.integer(2, 6)), float(draw.integer(-9, -5)), 1.0]

    def probe(impl):
        p, found = nn.Parameter(torch.tensor([1.0])), {}
        optimizer = impl.AdamW([p], lr=0.5, betas=(0.5, 0.9), weight_decay=0.2)
        for count, grad in enumerate(grads, 1):
            p.grad = torch.tensor([grad])
            optimizer.step()
            found[f"from 1.0, after steps with the gradients {grads[:count]}, p"] = p.item()
        return found

    check.matches_reference(probe)


@exercise("AdamW", weight=2)
def test_several_steps(check, draw):
    """Each parameter keeps running means of its own, which are corrected for starting at 0."""
    check.matches_reference(stepping(*drawn_run(draw, 3), weight_decay=0.0))


@exercise("AdamW", weight=3)
def test_weight_decay(check, draw):
    """Decay shrinks the value from before the step, and never enters the running means."""
    check.matches_reference(stepping(*drawn_run(draw, 3)))


@exercise("AdamW")
def test_epsilon(check, draw):
    """eps is added after the correction and after the square root."""
    check.matches_reference(stepping(*drawn_run(draw, 2), eps=0.5, weight_decay=0.0))


@exercise("AdamW", weight=1.5)
def test_missing_gradients(check, draw):
    """A step at which a parameter's grad is None is no step for it. One with zeros is."""
    start, grads = drawn_run(draw, 4)
    grads[0][0], grads[2][0], grads[1][1] = None, None, torch.zeros(4)
    check.matches_reference(stepping(start, grads))


@exercise("AdamW", weight=2)
def test_each_groups_settings(check, draw):
    """Each group has its own settings, and they may be changed between steps."""
    start, grads = drawn_run(draw, 3)
    own = {"lr": 0.1, "betas": (0.3, 0.5), "weight_decay": 0.0}

    def probe(impl):
        first, second = parameters = parameters_at(start)
        optimizer = impl.AdamW([{"params": [first]}, {"params": [second]} | own], **SETTINGS)
        found = take_steps(optimizer, parameters, grads[:2])
        optimizer.param_groups[0].update(lr=0.7, weight_decay=0.5)
        return found | take_steps(optimizer, parameters, grads[2:], first=3)

    check.matches_reference(probe)


@exercise("AdamW", weight=2)
def test_resuming(check, draw):
    """A new optimizer that loads the state_dict of step 2 goes on as the old one would have."""
    check.matches_reference(resuming(*drawn_run(draw, 4), saved_after=2))


@exercise("AdamW", weight=0.5)
def test_a_closure(check, draw):
    """A closure is called once, first, with tracking on, and its result is returned."""
    start = draw(3)

    def probe(impl):
        weight, calls = nn.Parameter(start.clone()), []
        optimizer = impl.AdamW([weight], **SETTINGS | {"weight_decay": 0.0})

        def closure():
            calls.append(weight.square().sum())
            calls[-1].backward()
            return calls[-1]

        with torch.no_grad():
            found = {"step(closure)": optimizer.step(closure), "the parameter": weight.clone()}
        return found | {"the number of calls": len(calls), "step()": optimizer.step()}

    check.matches_reference(probe)


@exercise("AdamW", weight=0.5, supporting=True)
def test_a_step_leaves_the_gradients_alone(check, draw):
    """The gradients are left as they are, and so is gradient tracking."""
    grads = [draw(2, 3), draw(4)]

    def probe(impl):
        parameters = with_gradients(grads)
        optimizer = impl.AdamW(parameters, **SETTINGS)
        optimizer.step()
        optimizer.step()
        return [each.grad for each in parameters], torch.is_grad_enabled()

    check.matches_reference(probe, ("the gradients", "tracking"))


@exercise("AdamW", weight=0.25, supporting=True)
def test_the_optimizer_follows_the_device(check, draw):
    """The optimizer would work on a GPU."""
    grads = [draw(2, 3)]
    check.on_device(
        lambda impl: left_on_the_cpu(lambda given: impl.AdamW(given).step(), with_gradients(grads))
    )


@exercise("parameter_groups", weight=2)
def test_matrices_decay(check, draw):
    """Matrices and tables are in the first group, and biases and gains in the second."""
    model = nn.Sequential(nn.Embedding(5, 2), nn.Linear(2, 3), nn.RMSNorm(3))
    check.matches_reference(grouping(model, draw.integer(1, 9) / 10))


@exercise("parameter_groups", weight=2)
def test_names_play_no_part(check):
    """Only the number of axes decides, whatever a parameter or its layer is called."""
    shapes = {"gain": (3,), "scale": (), "position_bias": (2, 3), "norm_experts": (2, 3, 1)}
    model = nn.ParameterDict({name: torch.ones(shape) for name, shape in shapes.items()})
    check.matches_reference(grouping(model, 0.05))


@exercise("parameter_groups")
def test_frozen_parameters(check):
    """A frozen parameter is in neither group, and an empty group is still there."""
    model = nn.Sequential(nn.Linear(2, 3).requires_grad_(False), nn.Linear(3, 4, bias=False))
    check.matches_reference(grouping(model, 0.1))


@exercise("parameter_groups")
def test_shared_parameters(check):
    """A weight that two layers share is listed once."""
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    model[1].weight = model[0].weight
    check.matches_reference(grouping(model, 0.1))


@exercise("parameter_groups", weight=0.5)
def test_the_order_of_parameters(check):
    """Each list is in the order of model.parameters()."""
    model = nn.Sequential(*(nn.Linear(1, 2 + number % 3) for number in range(14)))
    check.matches_reference(grouping(model, 0.1, arrange=list))


@exercise("scheduled_rate", weight=2)
def test_the_warm_up(check, draw):
    """The rate rises in a straight line, from 0 at step 0 to the peak, whatever the floor."""
    warmup_steps = draw.integer(3, 7)
    demand_rates(check, range(warmup_steps + 1), 0.8, warmup_steps, 20, floor=0.1)


@exercise("scheduled_rate", weight=2)
def test_the_cosine(check, draw):
    """After the warm-up, the rate falls along half a cosine, and is 0 at total_steps."""
    total_steps = draw.integer(9, 14)
    demand_rates(check, range(4, total_steps + 1), 0.8, 4, total_steps)


@exercise("scheduled_rate", weight=2)
def test_the_floor(check, draw):
    """With a floor, the whole cosine lies between the peak and the floor."""
    demand_rates(check, range(3, 11), 0.8, 3, 10, floor=draw.integer(1, 5) / 10)


@exercise("scheduled_rate")
def test_after_the_end(check, draw):
    """After total_steps, the rate stays at the floor."""
    demand_rates(check, [11, 12, 17, 1_000], 0.8, 3, 10, floor=draw.integer(1, 5) / 10)


@exercise("scheduled_rate")
def test_no_warm_up(check, draw):
    """With no warm-up, step 0 is at the peak."""
    demand_rates(check, range(5), draw.integer(2, 9) / 10, 0, 6)


@exercise("clip_gradients", weight=3)
def test_large_gradients_shrink(check, draw):
    """Above max_norm, all gradients shrink by one factor, and their old norm is returned."""
    check.matches_reference(clipping(of_norm(draw.integer(4, 9), draw(2, 2), draw(3)), 1.5))


@exercise("clip_gradients", weight=3)
def test_small_gradients_stay(check, draw):
    """Below max_norm, the gradients stay as they are, and their norm is returned."""
    check.matches_reference(clipping(of_norm(draw.integer(2, 6), draw(2, 2), draw(3)), 7.5))


@exercise("clip_gradients", weight=2)
def test_a_generator_of_parameters(check, draw):
    """The parameters may come from a generator, which can be read only once."""
    check.matches_reference(clipping(of_norm(5, draw(2, 3), draw(4)), 2.0, given_as=iter))


@exercise("clip_gradients")
def test_parameters_without_a_gradient(check, draw):
    """A grad of None stays None, and with no gradients at all the norm is 0."""
    check.matches_reference(clipping([None, *of_norm(5, draw(3), draw(2)), None], 2.0))
    check.matches_reference(clipping([None, None], 2.0))


@exercise("clip_gradients", weight=0.25, supporting=True)
def test_clipping_follows_the_device(check, draw):
    """Clipping would work on a GPU, and leaves the parameters' values alone."""
    grads = of_norm(5, draw(2, 3), draw(4))

    def clip(impl, parameters):
        impl.clip_gradients(parameters, 2.0)  # the norm itself may be on any device

    check.on_device(lambda impl: left_on_the_cpu(clip, impl, with_gradients(grads)))
    check.unchanged(
        lambda impl: changed_arguments(
            impl.clip_gradients, parameters=with_gradients(grads), max_norm=2.0
        )
    )


@exercise("accumulate_gradients", weight=1.5)
def test_equal_micro_batches(check, draw):
    """Equal micro-batches give the loss and the gradients of the whole batch."""
    check.matches_reference(accumulating(draw, drawn_batches(draw, (1, 3, 0), (1, 3, 0))))


@exercise("accumulate_gradients", weight=3)
def test_unequal_micro_batches(check, draw):
    """Every target that counts weighs the same, however many others its micro-batch has."""
    check.matches_reference(accumulating(draw, drawn_batches(draw, (2, 4, 1), (1, 3, 2))))


@exercise("accumulate_gradients", weight=3)
def test_one_micro_batch_at_a_time(check, draw):
    """Each micro-batch's backward pass is finished before the next is fed to the model."""
    micro_batches = drawn_batches(draw, (2, 3, 0), (2, 3, 0), (2, 3, 0))
    check.matches_reference(accumulating(draw, micro_batches, watch=True))


@exercise("accumulate_gradients")
def test_a_micro_batch_with_no_target(check, draw):
    """A micro-batch in which no target counts adds nothing."""
    micro_batches = drawn_batches(draw, (2, 3, 6), (2, 3, 2), (1, 4, 4))
    check.matches_reference(accumulating(draw, micro_batches))


@exercise("accumulate_gradients", weight=1.5)
def test_old_gradients_are_gone(check, draw):
    """Gradients from before the call do not count."""
    micro_batches = drawn_batches(draw, (2, 3, 0), (2, 3, 0))

    def probe(impl):
        model = draw.fill(Watched(), scale=2)
        for parameter in model.parameters():
            parameter.grad = torch.ones_like(parameter)
        return accumulated(impl, model, micro_batches)

    check.matches_reference(probe)


@exercise("accumulate_gradients", weight=0.5)
def test_accumulating_changes_nothing_else(check, draw):
    """The model is used in the mode that it is in. Its weights and the batches are not modified."""
    micro_batches = drawn_batches(draw, (2, 3, 1), (2, 3, 1))

    def in_mode(training):
        def probe(impl):
            model = draw.fill(Watched(dropout=1.0)).train(training)
            loss = impl.accumulate_gradients(model, micro_batches)
            return {
                "the loss": loss,
                "whether the loss tracks gradients": getattr(loss, "requires_grad", False),
                "model.training": model.training,
                "the weights": dict(model.state_dict()),
                "micro_batches": micro_batches,
            }

        return probe

    check.matches_reference(in_mode(True))
    check.matches_reference(in_mode(False))


@exercise("accumulate_gradients", weight=0.25, supporting=True)
def test_accumulating_follows_the_device(check, draw):
    """Accumulating would work on a GPU."""
    micro_batches = drawn_batches(draw, (2, 3, 1), (1, 3, 0))

    def accumulate(impl, model, micro_batches):
        impl.accumulate_gradients(model, micro_batches)  # the loss itself may be on any device

    check.on_device(lambda impl: left_on_the_cpu(accumulate, impl, Watched(), micro_batches))


@exercise("add_tile", weight=1.5)
def test_the_first_tile(check, draw):
    """Added to the summary of no keys, a tile gives its own highest score, total and sum."""
    check.matches_reference(adding(empty_summary(2), draw(2, 3), draw(3, 2)), SUMMARY)


@exercise("add_tile", weight=2)
def test_a_higher_score(check, draw):
    """When a tile brings a higher score, the old sums are measured from it too."""
    check.matches_reference(adding(drawn_summary(draw, 3), draw(3, 4) + 3, draw(4, 2)), SUMMARY)


@exercise("add_tile", weight=2)
def test_each_query_has_its_own_highest(check, draw):
    """The highest score may rise for one query and stay for another, with any leading axes."""
    scores = draw(2, 3, 5) + torch.tensor([[-4], [2], [-3]])
    check.matches_reference(adding(drawn_summary(draw, 2, 3), scores, draw(2, 5, 2)), SUMMARY)


@exercise("add_tile")
def test_masked_keys(check, draw):
    """A masked key adds nothing, even if the whole tile is masked for a query."""
    scores = draw(3, 4)
    scores[0, 1:], scores[1] = -math.inf, -math.inf
    check.matches_reference(adding(drawn_summary(draw, 3), scores, draw(4, 2)), SUMMARY)


@exercise("add_tile")
def test_only_masked_keys_so_far(check, draw):
    """A query all of whose keys so far are masked keeps the summary (-inf, 0, 0)."""
    scores = torch.tensor([[draw.integer(1, 9), 0], [-math.inf, -math.inf]])
    check.matches_reference(adding(empty_summary(2, d_value=1), scores, draw(2, 1)), SUMMARY)


@exercise("add_tile")
def test_extreme_tiles(check, draw):
    """Scores may be near 1,000,000 or -1,000,000, and float64 stays float64."""
    highest, total, weighted = drawn_summary(draw, 4, **FLOAT64)
    summary = highest + 999_990 * torch.tensor([[1], [1], [-1], [-1]]), total, weighted
    scores = draw(4, 3, **FLOAT64) + 999_990 * torch.tensor([[1], [-1], [1], [-1]])
    check.matches_reference(adding(summary, scores, draw(3, 2, **FLOAT64)), SUMMARY)


@exercise("add_tile", weight=0.5, supporting=True)
def test_a_tile_leaves_its_arguments_alone(check, draw):
    """The old summary, the scores and the values are not modified."""
    given = {"summary": drawn_summary(draw, 3), "scores": draw(3, 4) + 2, "values": draw(4, 2)}
    check.unchanged(lambda impl: changed_arguments(impl.add_tile, **given))


@exercise("add_tile", weight=0.25, supporting=True)
def test_a_tile_follows_the_device(check, draw):
    """Adding a tile would work on a GPU."""
    given = drawn_summary(draw, 3), draw(3, 4), draw(4, 2)
    check.on_device(lambda impl: left_on_the_cpu(impl.add_tile, *given))


@exercise("tiled_attention", weight=1.5)
def test_the_output_is_attentions(check, draw):
    """The output is plain attention's, whether or not the tile divides the lengths."""
    check.matches_reference(attending(*drawn_inputs(draw, 2, 4, d_key=3, d_value=1), tile=2))
    check.matches_reference(attending(*drawn_inputs(draw, 5, 7, 2), tile=3))


@exercise("tiled_attention", weight=2)
def test_causal_tiles(check, draw):
    """With causal, a query attends only to the keys up to its own position in the whole text."""
    check.matches_reference(attending(*drawn_inputs(draw, 5, 5, 2), tile=2, causal=True))


@exercise("tiled_attention", weight=3)
def test_many_keys(check, draw):
    """No tensor has a score for each of 150 keys, when the tile is 16."""
    demand_tiles(check, *drawn_inputs(draw, 20, 150, d_key=2), tile=16)


@exercise("tiled_attention")
def test_many_queries(check, draw):
    """No tensor has a score for each of 150 queries, when the tile is 16."""
    demand_tiles(check, *drawn_inputs(draw, 150, 20, d_key=2), tile=16)


@exercise("tiled_attention", weight=2.5)
def test_the_mask_is_tiled_too(check, draw):
    """With causal, neither the scores nor the mask are made for more than a tile."""
    demand_tiles(check, *drawn_inputs(draw, 90, 90, d_key=2), 16, causal=True)


@exercise("tiled_attention")
def test_finished_tiles_are_dropped(check, draw):
    """The scores of finished tiles are not kept."""
    inputs = drawn_inputs(draw, 96, 112, d_key=1, d_value=1)
    demand_tiles(check, *inputs, tile=16, kept=True)


@exercise("tiled_attention", weight=0.75)
def test_extreme_scores(check, draw):
    """A later key stays hidden, even if it scores 1,000,000 and the allowed ones -1,000,000."""
    query = torch.tensor([[-1000.0], [-1000], [-900], [1000], [-1000]], **FLOAT64)
    key = torch.tensor([[1000.0], [-1000], [900], [-999], [500]], **FLOAT64)
    check.matches_reference(attending(query, key, draw(5, 3, **FLOAT64), tile=2, causal=True))


@exercise("tiled_attention", weight=0.5, supporting=True)
def test_attention_leaves_its_arguments_alone(check, draw):
    """The query, the key and the value are not modified."""
    query, key, value = drawn_inputs(draw, 3, 3)
    check.unchanged(
        lambda impl: changed_arguments(
            impl.tiled_attention, query=query, key=key, value=value, tile=2, causal=True
        )
    )


@exercise("tiled_attention", weight=0.25, supporting=True)
def test_attention_follows_the_device(check, draw):
    """Tiled attention would work on a GPU."""
    given = drawn_inputs(draw, 3, 3)
    check.on_device(lambda impl: left_on_the_cpu(impl.tiled_attention, *given, 2, True))
