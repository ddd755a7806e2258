"""Hidden tests: more inputs, and no rule that the docstrings do not state."""

import torch
from test_public import DPO, GROUPS, INT8, LABELS, POLICY, SCORE
from torch import nn

from headwork.checks import exercise

from probes import (
    ADVANTAGES,
    ASSISTANT,
    DEEP,
    FLAT,
    IGNORE,
    QUANTIZED,
    SYSTEM,
    USER,
    adapting,
    calling,
    chat,
    chats,
    demand_factors,
    demand_uniform,
    freezing,
    fresh_factors,
    groups,
    merged,
    merging,
    pairs,
    responses,
    rollouts,
    through_lora,
    trainable,
    weights,
    wrapped,
)


@exercise("lora_factors", weight=2)
def test_factors_of_other_sizes(check, draw):
    """Any sizes work: a rank of 1, a rank above d_in, and more outputs than inputs."""
    for d_out, d_in, rank in (2, 4_000, 1), (200, 50, 80):
        a, b = demand_factors(check, draw, d_out, d_in, rank)
        check.equal(b, torch.zeros(d_out, rank), "b", atol=0)
        demand_uniform(check, a)


@exercise("LoRALinear", weight=3)
def test_layers_of_other_sizes(check, draw):
    """Any sizes work, equal ones and 1 included, and alpha may be a whole number."""
    check.matches_reference(through_lora(draw, draw(4, 4, 4), d_out=4, rank=4, alpha=6))
    check.matches_reference(through_lora(draw, draw(1, 2, 1, 6), d_out=1, rank=1, alpha=0.5))


@exercise("add_lora", weight=2)
def test_other_targets(check):
    """Any targets, rank and alpha work."""
    check.matches_reference(adapting([*DEEP, "v_proj", "head"], ["head", "v_proj"], 3, 1.5))
    check.matches_reference(adapting(["a.b.c.d.0", "a.b.c.d.1", "a.10"], ["0"], 1, 8.0))


@exercise("add_lora", weight=3)
def test_everything_else_is_frozen(check):
    """Only the factors require gradients, at any depth, and also if the model was frozen."""
    check.matches_reference(freezing(DEEP, ["v_proj"]))
    check.matches_reference(freezing(FLAT, ["k_proj"], frozen=True))
    check.matches_reference(freezing(["lora.a", "lora.b", "up"], ["up"]))


def in_containers(wrap):
    """Layers in a plain module, a list and a dict, beside a table of tokens."""
    model = nn.Module()
    model.tokens, model.up = nn.Embedding(5, 3), wrap(nn.Linear(3, 4))
    model.blocks = nn.ModuleList(nn.ModuleDict({"up": wrap(nn.Linear(4, n))}) for n in (4, 2))
    return model


@exercise("add_lora")
def test_adding_to_any_container(check):
    """Layers may be held by a plain module, a ModuleList or a ModuleDict."""

    def probe(impl):
        model = in_containers(lambda layer: layer)
        impl.add_lora(model, ["up", "tokens"], 2, 5.0)
        return {"the trainable parameters": trainable(model)} | fresh_factors(impl, model)

    check.matches_reference(probe)


@exercise("merge_lora", weight=2)
def test_merging_in_any_container(check, draw):
    """Layers may be held by a plain module, a ModuleList or a ModuleDict, and may be frozen."""

    def probe(impl):
        model = in_containers(lambda layer: wrapped(impl, layer, 4, 6))
        return merged(impl, draw.fill(model).requires_grad_(False).eval())

    check.matches_reference(probe)


@exercise("merge_lora", weight=2)
def test_merging_many_layers_or_none(check, draw):
    """A model may hold any number of LoRA layers."""
    paths = ["0", "1", "2.0", "2.1.0"]
    settings = {path: (rank, 2.5) for rank, path in enumerate(paths, 1)}
    check.matches_reference(merging(draw, paths, settings))
    check.matches_reference(merging(draw, paths, {}))


@exercise(LABELS, weight=3)
def test_long_chats(check, draw):
    """Any number of rows and turns works, with any padding."""
    rows = [chat(draw, SYSTEM, *[USER, ASSISTANT] * turns) for turns in (3, 1, 6, 2)]
    check.matches_reference(calling(LABELS, chats(*rows, pad_id=0)))
    check.matches_reference(calling(LABELS, chats(chat(draw, ASSISTANT, ASSISTANT, USER, USER))))


@exercise(LABELS)
def test_tokens_in_any_order(check, draw):
    """Tokens may come in any order, and a row may be shorter than the header."""
    for header in [0, 1], [1, 1, 0]:
        rows = draw.integers(0, 3, 6, 40).tolist()
        check.matches_reference(calling(LABELS, chats(*rows, header=header)))
    check.matches_reference(calling(LABELS, chats([1, 8])))


@exercise(SCORE, weight=3)
def test_responses_of_other_sizes(check, draw):
    """Any sizes work, equal ones included, and so do the shortest rows and a large vocabulary."""
    for sizes in (5, 5, 5), (1, 2, 3), (2, 6, 300):
        check.matches_reference(calling(SCORE, responses(draw, *sizes)))
    nothing = {"logits": draw(1, 3, 4), "labels": torch.tensor([[2, IGNORE, IGNORE]])}
    check.matches_reference(calling(SCORE, nothing))


@exercise(DPO, weight=3)
def test_other_batches_and_betas(check, draw):
    """Any number of pairs and any beta works."""
    for batch, beta in (2, 0.05), (9, 2.0):
        check.matches_reference(calling(DPO, pairs(draw, batch, beta=beta)))


@exercise(GROUPS, weight=3)
def test_groups_of_other_sizes(check, draw):
    """There may be more groups than rewards in a group, as many, or fewer."""
    for count, group_size in (5, 2), (3, 3), (2, 8):
        check.matches_reference(calling(GROUPS, groups(draw, count, group_size)), **ADVANTAGES)


@exercise(POLICY, weight=3)
def test_rollouts_of_other_sizes(check, draw):
    """Any sizes work, equal ones and 1 included."""
    for lengths in [4, 1, 3, 2], [8, 8, 1, 3, 6], [1]:
        check.matches_reference(calling(POLICY, rollouts(draw, lengths)))


@exercise(POLICY, weight=0.5)
def test_extreme_log_probs(check):
    """Log-probabilities may be anywhere from -30 to 0, and an advantage may be 0."""
    arguments = {
        "log_probs": torch.tensor([[-30.0, 0, 0], [-29, -30, 0], [0, -1, -2]]),
        "old_log_probs": torch.tensor([[-30.0, -30, -30], [-30, 0, -30], [-3, -1, -1]]),
        "advantages": torch.tensor([2.0, -1, 0]),
        "mask": torch.tensor([[True, True, False]] * 3),
    }
    check.matches_reference(calling(POLICY, arguments))


@exercise(INT8, weight=2)
def test_weights_of_other_sizes(check, draw):
    """Any sizes work, equal ones and 1 included."""
    for arguments in weights(draw, 3.0, 0.1, 0.004, 50, d_in=4), weights(draw, 0.02, 0.3, d_in=1):
        check.matches_reference(calling(INT8, arguments), **QUANTIZED)


@exercise(INT8, weight=3)
def test_negative_rows(check, draw):
    """A row may have no positive weight at all."""
    negative = -weights(draw, 0.02, 0.3)["weight"].abs()
    check.matches_reference(calling(INT8, {"weight": negative}), **QUANTIZED)
