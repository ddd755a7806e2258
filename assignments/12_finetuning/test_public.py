"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

import torch
from torch import nn

from headwork.checks import attempt, changed_arguments, exercise, gradients, left_on_the_cpu

from probes import (
    ADVANTAGES,
    ASSISTANT,
    DEEP,
    END,
    FLAT,
    HEADER,
    IGNORE,
    NEWLINE,
    QUANTIZED,
    START,
    SYSTEM,
    USER,
    adapted_model,
    adapting,
    calling,
    changing,
    chat,
    chats,
    demand_factors,
    demand_uniform,
    freezing,
    groups,
    layer_for,
    learning,
    lora_layer,
    merged,
    merging,
    model_of,
    pairs,
    placing,
    responses,
    rollouts,
    through_lora,
    trainable,
    unusual,
    weights,
    with_margins,
    wrapped,
)

LABELS, SCORE, DPO = "chat_labels", "response_log_prob", "dpo_loss"
GROUPS, POLICY, INT8 = "group_advantages", "clipped_policy_loss", "quantize_rows"


@exercise("lora_factors", weight=3)
def test_the_change_starts_at_zero(check, draw):
    """b is all zeros, and a is not."""
    a, b = demand_factors(check, draw, d_out=3, d_in=5, rank=2)
    check.equal(b, torch.zeros(3, 2), "b", atol=0)
    check.that(len(a.unique()) > 1, f"every number of a is {a[0, 0] / 5**0.5:.3g}")


@exercise("lora_factors", weight=3)
def test_a_is_uniform(check, draw):
    """a is spread evenly from -1 / sqrt(d_in) to 1 / sqrt(d_in)."""
    a, _ = demand_factors(check, draw, d_out=100, d_in=400, rank=16)
    demand_uniform(check, a)


@exercise("lora_factors", weight=0.5)
def test_factors_are_drawn_afresh(check, draw):
    """Rows, columns and calls draw independently, and torch.manual_seed repeats the draws."""
    weight, seed = draw(3, 100), draw.seed()

    def probe(impl):
        torch.manual_seed(seed)
        first, second = (impl.lora_factors(weight, 20)[0].clone() for _ in range(2))
        torch.manual_seed(seed)
        return torch.stack([first, second]), impl.lora_factors(weight, 20)[0]

    both, again = check.run(probe)
    check.equal(again, both[0], "a, after the same seed")
    for axis, between in enumerate(["calls", "rows", "columns"]):
        one, other = (both > 0).unflatten(axis, (-1, 2)).unbind(axis + 1)
        check.share((one != other).sum(), one.numel(), 0.5, f"signs differed between two {between}")


@exercise("lora_factors", weight=0.5, supporting=True)
def test_factors_follow_the_dtype(check, draw):
    """The factors of a float64 weight are float64."""
    demand_factors(check, draw, d_out=3, d_in=5, rank=2, dtype=torch.float64)


@exercise("lora_factors", weight=0.5, supporting=True)
def test_factors_leave_the_weight_alone(check, draw):
    """The weight is not modified."""
    check.unchanged(changing("lora_factors", {"weight": draw(3, 5), "rank": 2}))


@exercise("lora_factors", weight=0.25, supporting=True)
def test_factors_follow_the_device(check, draw):
    """The factors would be on the weight's GPU."""
    check.on_device(placing("lora_factors", {"weight": draw(3, 5), "rank": 2}))


@exercise("LoRALinear", weight=3)
def test_the_change_is_scaled_and_added(check, draw):
    """The output is the base layer's, plus the change scaled by alpha / rank."""
    check.matches_reference(through_lora(draw, draw(1, 3), d_out=4, rank=2, bias=False))


@exercise("LoRALinear", weight=2)
def test_any_leading_axes(check, draw):
    """x may have several leading axes or none, and the base may have a bias."""
    check.matches_reference(through_lora(draw, draw(2, 4, 5)))
    check.matches_reference(through_lora(draw, draw(5), rank=2, alpha=1.0))


@exercise("LoRALinear", weight=3)
def test_lora_gradients(check, draw):
    """Gradients reach x and both factors, in training and evaluation, and also while b is zero."""
    x = draw(2, 5)

    def learning_with(training, factor):
        def probe(impl):
            layer = lora_layer(draw, impl).train(training)
            layer.base.requires_grad_(False)
            layer.b.data *= factor
            return gradients(layer(x.requires_grad_()), {"x": x, "a": layer.a, "b": layer.b})

        return probe

    check.matches_reference(learning_with(False, 1))
    check.matches_reference(learning_with(True, 0))


@exercise("LoRALinear", weight=2)
def test_the_layer_keeps_nothing(check, draw):
    """A call modifies no weight, and the next call uses the weights as they are then."""
    x = draw(2, 5)

    def probe(impl):
        layer = lora_layer(draw, impl, bias=False).eval().requires_grad_(False)
        first, second = layer(x), layer(x)
        layer.b *= -2
        return first, second, layer(x), layer.base.weight

    names = "the first output", "the second output", "the output after b changed", "base.weight"
    check.matches_reference(probe, names)


@exercise("LoRALinear", weight=0.5)
def test_the_layer_follows_the_dtype(check, draw):
    """Float64 stays float64, and x need not be contiguous."""
    check.matches_reference(through_lora(draw, draw(4, 2, 5, dtype=torch.float64).transpose(0, 1)))


@exercise("LoRALinear", weight=0.5, supporting=True)
def test_the_layer_leaves_x_alone(check, draw):
    """x is not modified."""
    x = draw(2, 5)
    check.unchanged(lambda impl: changed_arguments(lora_layer(draw, impl), x=x))


@exercise("LoRALinear", weight=0.25, supporting=True)
def test_the_layer_follows_the_device(check, draw):
    """The layer would work on a GPU."""
    x = draw(2, 5)
    check.on_device(lambda impl: left_on_the_cpu(lora_layer(draw, impl), x))


@exercise("add_lora", weight=2)
def test_targets_are_wrapped(check):
    """Each target becomes the base of a LoRALinear, in the place where it stood."""
    check.matches_reference(adapting(FLAT, ["q_proj", "v_proj"]))


@exercise("add_lora", weight=3)
def test_targets_at_any_depth(check):
    """Targets are found at any depth, in every block."""
    check.matches_reference(adapting(DEEP, ["q_proj", "up"]))


@exercise("add_lora", weight=3)
def test_only_the_factors_train(check):
    """Afterwards the factors require gradients, and no other parameter does."""
    check.matches_reference(freezing(FLAT, ["q_proj", "v_proj"]))


@exercise("add_lora")
def test_whole_names_match(check):
    """A target must be the whole of a layer's own name, and one that matches nothing is ignored."""
    paths = ["gate_up", "up", "up_2", "u", "down.inner"]
    check.matches_reference(adapting(paths, ["absent", "up", "down"]))


@exercise("add_lora")
def test_only_linear_layers_are_wrapped(check):
    """A module of another kind is not replaced, even if it has a target's name."""
    check.matches_reference(adapting(["norm", "up.up", "up.norm"], ["norm", "up"]))


@exercise("add_lora", weight=0.5, supporting=True)
def test_no_match_is_an_error(check):
    """If no linear layer matches, ValueError is raised and nothing is frozen."""

    def probe(impl):
        model = model_of({path: layer_for(path) for path in FLAT})
        outcome = attempt(lambda: impl.add_lora(model, ["query", "norm"], 2, 5.0))
        return outcome, trainable(model)

    check.matches_reference(probe, ("the outcome", "the parameters that require gradients"))


@exercise("add_lora", weight=0.25, supporting=True)
def test_the_targets_are_left_alone(check):
    """The list of targets is not modified."""

    def probe(impl):
        model = model_of({path: layer_for(path) for path in FLAT})
        return changed_arguments(lambda t: impl.add_lora(model, t, 2, 5.0), targets=["q_proj"])

    check.unchanged(probe)


@exercise("merge_lora", weight=2)
def test_the_change_is_added_to_the_weight(check, draw):
    """A LoRA layer becomes an nn.Linear with the scaled change in its weight, and the same bias."""
    check.matches_reference(merging(draw, ["up"], {"up": (2, 5.0)}))


@exercise("merge_lora", weight=3)
def test_merging_at_any_depth(check, draw):
    """Layers are merged at any depth, each with its own rank and alpha, and the others are kept."""
    paths = ["blocks.0.v_proj", "blocks.0.k_proj", "blocks.1.attn.v_proj", "head"]
    check.matches_reference(merging(draw, paths, {paths[0]: (2, 5.0), paths[2]: (3, 1.0)}))


@exercise("merge_lora")
def test_no_bias_is_invented(check, draw):
    """A base without a bias gives a layer without one."""
    check.matches_reference(merging(draw, ["q_proj"], {"q_proj": (2, 5.0)}))


@exercise("merge_lora")
def test_a_tied_weight_is_kept(check, draw):
    """If the head shares its weight with the table of tokens, the table keeps the old values."""

    def probe(impl):
        tokens, head = nn.Embedding(5, 3), nn.Linear(3, 5)
        head.weight = tokens.weight
        model = model_of({"tokens": tokens, "head": wrapped(impl, head)})
        return merged(impl, draw.fill(model))

    check.matches_reference(probe)


@exercise("merge_lora", weight=0.5)
def test_merging_follows_the_dtype(check, draw):
    """A float64 model stays float64."""
    check.matches_reference(merging(draw, ["up"], {"up": (2, 5.0)}, torch.float64))


@exercise("merge_lora", weight=0.25, supporting=True)
def test_merging_follows_the_device(check, draw):
    """Merging would work on a GPU."""

    def probe(impl):
        return left_on_the_cpu(impl.merge_lora, adapted_model(draw, impl, ["up"], {"up": (2, 5.0)}))

    check.on_device(probe)


@exercise(LABELS, weight=2)
def test_only_the_reply_counts(check, draw):
    """The reply counts, with its end token. The user's turn and the headers do not."""
    check.matches_reference(calling(LABELS, chats(chat(draw, USER, ASSISTANT))))


@exercise(LABELS, weight=3)
def test_every_reply_counts(check, draw):
    """Every reply of a chat counts, and none of the turns between them."""
    row = chat(draw, SYSTEM, USER, ASSISTANT, USER, ASSISTANT, USER)
    check.matches_reference(calling(LABELS, chats(row)))


@exercise(LABELS, weight=2)
def test_padding_does_not_count(check, draw):
    """Rows may be padded with the end token, on either side, and one may have no reply."""
    rows = chat(draw, USER, ASSISTANT)[:-1], chat(draw, *[USER, ASSISTANT] * 2), chat(draw, USER)
    for left in False, True:
        check.matches_reference(calling(LABELS, chats(*rows, left=left)))


@exercise(LABELS)
def test_a_reply_may_be_cut_off(check, draw):
    """A reply with no end token runs to the end of its row, and not into the next row."""
    row = chat(draw, USER, ASSISTANT)[:-2]
    check.matches_reference(calling(LABELS, chats(row, row)))


@exercise(LABELS, weight=0.5)
def test_a_reply_may_be_empty(check):
    """A reply may be only its end token, and a row may end with the header."""
    check.matches_reference(calling(LABELS, chats([*HEADER, END, *HEADER, 40, END, *HEADER])))


@exercise(LABELS, weight=0.5)
def test_only_a_whole_header_begins_a_reply(check):
    """A part of the header begins no reply, but a whole one may follow it at once."""
    row = [ASSISTANT, NEWLINE, 30, START, ASSISTANT, 31, NEWLINE, 32, START, *HEADER, 40, END]
    check.matches_reference(calling(LABELS, chats(row)))


@exercise(LABELS, weight=0.5)
def test_a_header_inside_a_reply(check):
    """A header inside a reply counts as a part of it, and so does id 0."""
    check.matches_reference(calling(LABELS, chats([*HEADER, 0, *HEADER, 41, END, 30, END])))


@exercise(LABELS, weight=0.5)
def test_other_headers(check):
    """A header of any length is found, also right after a false start. The end may be any id."""
    row = [5, 9, 2, 4, 0, 4, 5, 5, 5, 4, 6, 0, 6]
    for header in [9], [5, 5, 4]:
        check.matches_reference(calling(LABELS, chats(row, header=header, end_id=0)))


@exercise(LABELS, weight=0.5, supporting=True)
def test_labels_leave_the_arguments_alone(check, draw):
    """The arguments are not modified."""
    check.unchanged(changing(LABELS, chats(chat(draw, USER, ASSISTANT))))


@exercise(LABELS, weight=0.25, supporting=True)
def test_labels_follow_the_device(check, draw):
    """The labels would be on the ids' GPU."""
    check.on_device(placing(LABELS, chats(chat(draw, USER, ASSISTANT))))


@exercise(SCORE, weight=2)
def test_each_token_is_scored_by_the_position_before(check, draw):
    """Each label is scored by the logits before it, so the first never counts. Id 0 does."""
    labels = torch.tensor([[4, 1, 0, 3]])
    check.matches_reference(calling(SCORE, {"logits": draw(1, 4, 5, scale=2), "labels": labels}))


@exercise(SCORE, weight=3)
def test_ignored_labels_do_not_count(check, draw):
    """Each row has its own sum, without its prompt and its padding."""
    check.matches_reference(calling(SCORE, responses(draw)))


@exercise(SCORE)
def test_gaps_and_empty_rows(check, draw):
    """Ignored labels may stand between the others, and a row of nothing else gives 0."""
    labels = torch.tensor([[IGNORE, 2, IGNORE, 4], [IGNORE] * 4])
    check.matches_reference(calling(SCORE, {"logits": draw(2, 4, 5, scale=2), "labels": labels}))


@exercise(SCORE, weight=0.5)
def test_extreme_logits(check):
    """Logits may be as low as -1,000 or as high as 1,000."""
    logits = torch.tensor([[[1000.0, -1000, 0], [-1000, -999, -998], [0, 999, 1000], [0, 0, 0]]])
    labels = torch.tensor([[IGNORE, 1, 0, IGNORE]])
    check.matches_reference(calling(SCORE, {"logits": logits, "labels": labels}))


@exercise(SCORE)
def test_log_prob_gradients(check, draw):
    """Gradients reach the logits that predict a labelled token."""
    check.matches_reference(learning(SCORE, responses(draw), "logits"))


@exercise(SCORE, weight=0.5)
def test_log_probs_follow_the_dtype(check, draw):
    """Float64 stays float64, and inputs need not be contiguous."""
    check.matches_reference(calling(SCORE, unusual(responses(draw))))


@exercise(SCORE, weight=0.5, supporting=True)
def test_log_probs_leave_the_arguments_alone(check, draw):
    """The arguments are not modified."""
    check.unchanged(changing(SCORE, responses(draw)))


@exercise(SCORE, weight=0.25, supporting=True)
def test_log_probs_follow_the_device(check, draw):
    """The function would work on a GPU."""
    check.on_device(placing(SCORE, responses(draw)))


@exercise(DPO, weight=2)
def test_the_loss_of_one_pair(check, draw):
    """A pair's loss is -log(sigmoid(margin))."""
    check.matches_reference(calling(DPO, pairs(draw, batch=1)))


@exercise(DPO, weight=3)
def test_the_mean_over_pairs(check, draw):
    """The loss is the mean of the pairs' losses, with any beta."""
    check.matches_reference(calling(DPO, pairs(draw, beta=0.5)))


@exercise(DPO, weight=0.5)
def test_extreme_margins(check):
    """Margins may be as low as -1,000 or as high as 1,000."""
    check.matches_reference(calling(DPO, with_margins(-1000.0, 1000, 2)))


@exercise(DPO)
def test_dpo_gradients(check, draw):
    """Gradients reach chosen and rejected, also at margins of 0 and of 1,000 either way."""
    for arguments in pairs(draw, beta=0.5), with_margins(0.0, -1000, 1000):
        check.matches_reference(learning(DPO, arguments, "chosen", "rejected"))


@exercise(DPO, weight=0.5, supporting=True)
def test_the_reference_is_constant(check, draw):
    """No gradient flows into the reference's numbers."""
    check.matches_reference(learning(DPO, pairs(draw), "reference_chosen", "reference_rejected"))


@exercise(DPO, weight=0.5)
def test_dpo_follows_the_dtype(check, draw):
    """Float64 stays float64, and inputs need not be contiguous."""
    check.matches_reference(calling(DPO, unusual(pairs(draw))))


@exercise(DPO, weight=0.5, supporting=True)
def test_dpo_leaves_the_arguments_alone(check, draw):
    """The arguments are not modified."""
    check.unchanged(changing(DPO, pairs(draw)))


@exercise(DPO, weight=0.25, supporting=True)
def test_dpo_follows_the_device(check, draw):
    """The loss would work on a GPU."""
    check.on_device(placing(DPO, pairs(draw)))


@exercise(GROUPS, weight=2)
def test_one_group(check, draw):
    """A reward is measured from its group's mean, in sample standard deviations."""
    check.matches_reference(calling(GROUPS, groups(draw, 1, 3)), **ADVANTAGES)


@exercise(GROUPS, weight=3)
def test_several_groups(check, draw):
    """Each run of group_size rewards is a group, with a mean and a deviation of its own."""
    check.matches_reference(calling(GROUPS, groups(draw, 3, 4)), **ADVANTAGES)


@exercise(GROUPS)
def test_eps_is_added_to_the_deviation(check, draw):
    """eps is added to the standard deviation."""
    check.matches_reference(calling(GROUPS, groups(draw, 2, 3, eps=0.5)), **ADVANTAGES)


@exercise(GROUPS, weight=0.5)
def test_equal_rewards(check):
    """A group of equal rewards gets zeros."""
    rewards = torch.tensor([1.0, 1, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0])
    check.matches_reference(calling(GROUPS, {"rewards": rewards, "group_size": 4}), **ADVANTAGES)


@exercise(GROUPS, weight=0.5)
def test_advantages_follow_the_dtype(check, draw):
    """Float64 stays float64, and the rewards need not be contiguous."""
    check.matches_reference(calling(GROUPS, unusual(groups(draw, 3, 4))), **ADVANTAGES)


@exercise(GROUPS, weight=0.5, supporting=True)
def test_advantages_leave_the_rewards_alone(check, draw):
    """The rewards are not modified."""
    check.unchanged(changing(GROUPS, groups(draw, 3, 4)))


@exercise(GROUPS, weight=0.25, supporting=True)
def test_advantages_follow_the_device(check, draw):
    """The function would work on a GPU."""
    check.on_device(placing(GROUPS, groups(draw, 3, 4)))


@exercise(POLICY)
def test_ratios_inside_the_range(check, draw):
    """While no ratio leaves the range, a token gains its ratio times the advantage."""
    check.matches_reference(calling(POLICY, rollouts(draw, [3], ratios=(0.9, 1.05, 1.15))))


@exercise(POLICY, weight=2)
def test_ratios_outside_the_range(check, draw):
    """A token gains the smaller of the two products, whatever the advantage's sign."""
    check.matches_reference(calling(POLICY, rollouts(draw)))


@exercise(POLICY, weight=3)
def test_every_row_weighs_the_same(check, draw):
    """Masked tokens do not count, and a short response weighs as much as a long one."""
    arguments = rollouts(draw, [1, 4, 2], ratios=(0.85, 0.9, 1.1, 1.15))
    check.matches_reference(calling(POLICY, arguments))


@exercise(POLICY)
def test_another_clip(check, draw):
    """clip sets both ends of the range, and the tokens that count may be anywhere."""
    arguments = rollouts(draw, [8, 8, 3], clip=0.3)
    arguments["mask"] = arguments["mask"].roll(2, dims=1)
    check.matches_reference(calling(POLICY, arguments))


@exercise(POLICY, weight=1.5)
def test_policy_gradients(check, draw):
    """Gradients reach log_probs, except where a token is masked or its gain is clipped."""
    check.matches_reference(learning(POLICY, rollouts(draw, [8, 8, 5]), "log_probs"))


@exercise(POLICY, weight=0.5)
def test_the_old_log_probs_are_constant(check, draw):
    """When old_log_probs is the very same tensor, the ratios are 1 and there is a gradient."""
    arguments = rollouts(draw, [2, 3])
    arguments["old_log_probs"] = arguments["log_probs"]
    check.matches_reference(learning(POLICY, arguments, "log_probs"))


@exercise(POLICY, weight=0.5)
def test_the_policy_loss_follows_the_dtype(check, draw):
    """Float64 stays float64, and inputs need not be contiguous."""
    check.matches_reference(calling(POLICY, unusual(rollouts(draw, [8, 5]))))


@exercise(POLICY, weight=0.5, supporting=True)
def test_the_policy_loss_leaves_the_arguments_alone(check, draw):
    """The arguments are not modified."""
    check.unchanged(changing(POLICY, rollouts(draw, [8, 5])))


@exercise(POLICY, weight=0.25, supporting=True)
def test_the_policy_loss_follows_the_device(check, draw):
    """The loss would work on a GPU."""
    check.on_device(placing(POLICY, rollouts(draw, [8, 5])))


@exercise(INT8, weight=2)
def test_one_row(check, draw):
    """The largest weight becomes 127, and the others are rounded to the nearest step."""
    check.matches_reference(calling(INT8, weights(draw, 0.01, d_in=12)), **QUANTIZED)


@exercise(INT8, weight=3)
def test_each_row_has_its_own_scale(check, draw):
    """Each row has a scale of its own."""
    check.matches_reference(calling(INT8, weights(draw, 0.02, 0.003, 0.5)), **QUANTIZED)


@exercise(INT8, weight=2)
def test_the_largest_weight_may_be_negative(check, draw):
    """The scale comes from the largest absolute value, which may be a negative weight's."""
    check.matches_reference(calling(INT8, weights(draw, 0.02, -0.003)), **QUANTIZED)


@exercise(INT8, weight=0.5)
def test_a_row_of_zeros(check, draw):
    """A row of zeros has the scale 1."""
    check.matches_reference(calling(INT8, weights(draw, 0.02, 0.0)), **QUANTIZED)


@exercise(INT8, weight=0.5)
def test_tiny_weights(check, draw):
    """A row of tiny weights still uses the whole range of integers."""
    check.matches_reference(calling(INT8, weights(draw, 0.02, 1e-20)), **QUANTIZED)


@exercise(INT8, weight=0.5)
def test_scales_follow_the_dtype(check, draw):
    """Float64 weights give float64 scales. They need not be contiguous, and may be trainable."""
    arguments = unusual(weights(draw, 0.02, 0.5))
    arguments["weight"].requires_grad_()
    check.matches_reference(calling(INT8, arguments), **QUANTIZED)


@exercise(INT8, weight=0.5, supporting=True)
def test_quantizing_leaves_the_weight_alone(check, draw):
    """The weight is not modified."""
    check.unchanged(changing(INT8, weights(draw, 0.02, -0.5)))


@exercise(INT8, weight=0.25, supporting=True)
def test_quantizing_follows_the_device(check, draw):
    """The function would work on a GPU."""
    check.on_device(placing(INT8, weights(draw, 0.02, -0.5)))
