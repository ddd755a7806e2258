"""Probes that several tests share."""

import copy
import math

import torch
from torch import nn

from headwork.checks import gradients
from library.memory import Meter

IGNORE = -100
SUMMARY = ("highest", "total", "weighted")
# Large, so that every term of an update shows after a few steps.
SETTINGS = {"lr": 0.3, "betas": (0.6, 0.8), "weight_decay": 0.25}


def drawn_targets(draw, vocab, *shape, ignored=0):
    """Random targets, of which exactly ``ignored`` do not count."""
    targets = draw.integers(0, vocab, math.prod(shape))
    targets[draw.shuffled(range(len(targets)))[:ignored]] = IGNORE
    return targets.view(shape)


def scoring(logits, targets):
    return lambda impl: impl.cross_entropy(logits, targets)


def learning(logits, targets):
    def probe(impl):
        loss = impl.cross_entropy(logits.requires_grad_(), targets)
        found = {"the loss": loss, "whether backward() works": loss.requires_grad}
        return found | gradients(loss, {"logits": logits})

    return probe


def drawn_run(draw, steps, shapes=((2, 3), (4,)), **options):
    """The parameters' first values, and their gradients at each step."""
    start, *grads = ([draw(*shape, **options) for shape in shapes] for _ in range(1 + steps))
    return start, grads


def parameters_at(values):
    return [nn.Parameter(value.detach().clone()) for value in values]


def take_steps(optimizer, parameters, grads, first=1):
    found = {}
    for step, given in enumerate(grads, first):
        for parameter, grad in zip(parameters, given, strict=True):
            parameter.grad = copy.deepcopy(grad)
        optimizer.step()
        for number, parameter in enumerate(parameters):
            found[f"after step {step}, parameter {number}"] = parameter.detach().clone()
    return found


def stepping(start, grads, **settings):
    def probe(impl):
        parameters = parameters_at(start)
        return take_steps(impl.AdamW(parameters, **SETTINGS | settings), parameters, grads)

    return probe


def resuming(start, grads, saved_after):
    """The second optimizer has other parameters and settings, until it loads the first's state."""

    def probe(impl):
        parameters = parameters_at(start)
        optimizer = impl.AdamW(parameters, **SETTINGS)
        take_steps(optimizer, parameters, grads[:saved_after])
        copies = parameters_at(parameters)
        resumed = impl.AdamW(copies)
        resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
        return take_steps(resumed, copies, grads[saved_after:], first=saved_after + 1)

    return probe


def grouping(model, weight_decay, arrange=sorted):
    """The groups, with each parameter replaced by its name."""

    def probe(impl):
        names = {id(parameter): name for name, parameter in model.named_parameters()}

        def named(params):
            if not isinstance(params, list | tuple):
                return f"a {type(params).__name__}"
            return arrange(names.get(id(each), "not a parameter of the model") for each in params)

        groups = impl.parameter_groups(model, weight_decay)
        return [group | {"params": named(group["params"])} for group in groups]

    return probe


def demand_rates(check, steps, peak, warmup_steps, total_steps, **floor):
    def probe(impl):
        return {
            f"the rate at step {step}": impl.scheduled_rate(
                step, peak, warmup_steps, total_steps, **floor
            )
            for step in steps
        }

    check.matches_reference(probe, atol=1e-5 * peak)


def with_gradients(grads):
    parameters = parameters_at(torch.ones(2) if g is None else torch.ones_like(g) for g in grads)
    for parameter, grad in zip(parameters, grads, strict=True):
        parameter.grad = copy.deepcopy(grad)
    return parameters


def of_norm(norm, *grads):
    length = torch.cat([grad.flatten() for grad in grads]).norm()
    return [grad * (norm / length) for grad in grads]


def clipping(grads, max_norm, given_as=list):
    def probe(impl):
        parameters = with_gradients(grads)
        found = {"the returned norm": impl.clip_gradients(given_as(parameters), max_norm)}
        return found | {f"gradient {n}": each.grad for n, each in enumerate(parameters)}

    return probe


def drawn_batches(draw, *sizes):
    """A micro-batch for each ``(rows, length, ignored)``."""
    return [
        (draw.integers(0, 7, *shape), drawn_targets(draw, 5, *shape, ignored=ignored))
        for *shape, ignored in sizes
    ]


class Watched(nn.Module):
    """A tiny language model that notes how much it is made to hold at once."""

    def __init__(self, dropout=0.0):
        super().__init__()
        self.table, self.dropout = nn.Embedding(7, 4), nn.Dropout(dropout)
        self.head = nn.Linear(4, 5)
        self.waiting = self.most_waiting = 0  # tokens whose backward pass is still to come

    def forward(self, inputs):
        logits = self.head(self.dropout(self.table(inputs)))
        if logits.requires_grad:
            self.wait(inputs.numel())
            logits.register_hook(lambda _: self.wait(-inputs.numel()))
        return logits

    def wait(self, tokens):
        self.waiting += tokens
        self.most_waiting = max(self.most_waiting, self.waiting)


def accumulated(impl, model, micro_batches):
    found = {"the loss": impl.accumulate_gradients(model, micro_batches)}
    return found | {f"{name}.grad": each.grad for name, each in model.named_parameters()}


def accumulating(draw, micro_batches, watch=False):
    def probe(impl):
        model = draw.fill(Watched(), scale=2)
        found = accumulated(impl, model, micro_batches)
        if watch:
            one = model.most_waiting <= max(inputs.numel() for inputs, _ in micro_batches)
            found["what waits for a backward pass"] = "one micro-batch" if one else "several"
        return found

    return probe


def drawn_summary(draw, *rows, d_value=2, **options):
    total = 1 + draw(*rows, 1, **options).abs()
    return draw(*rows, 1, **options), total, draw(*rows, d_value, **options)


def empty_summary(*rows, d_value=2):
    return torch.full((*rows, 1), -math.inf), torch.zeros(*rows, 1), torch.zeros(*rows, d_value)


def adding(summary, scores, values):
    return lambda impl: impl.add_tile(summary, scores, values)


def drawn_inputs(draw, queries, keys, *leading, d_key=4, d_value=3, **options):
    shapes = (queries, d_key), (keys, d_key), (keys, d_value)
    return [draw(*leading, *shape, scale=1.5, **options) for shape in shapes]


def attending(query, key, value, tile, **causal):
    return lambda impl: impl.tiled_attention(query, key, value, tile, **causal)


def demand_tiles(check, query, key, value, tile, causal=False, kept=False):
    """Demand the right output, and no large tensor; with ``kept``, no large total instead."""
    scores = query[..., 0].numel() * key.shape[-2]
    one_tile = query[..., 0, 0].numel() * tile * tile
    limit = 5 * one_tile  # a tile may have an axis of features

    def probe(impl):
        """It returns no measured figure, so that one mistake looks alike in every style of code."""
        with Meter() as meter:
            output = impl.tiled_attention(query, key, value, tile, causal)
        if meter.computed < scores / 2:
            return output, "too little was computed with torch for its memory to be measured"
        if kept and meter.peak_bytes >= scores * query.element_size():
            return output, f"at one moment your tensors took as much room as all {scores:,} scores"
        if not kept and meter.largest > limit:
            return output, f"you made a tensor of over {limit:,} numbers; a tile has {one_tile}"
        return output, None

    (output, complaint), (expected, _) = check.both(probe)
    check.equal(output, expected)
    check.that(complaint is None, complaint)
