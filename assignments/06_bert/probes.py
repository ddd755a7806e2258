"""Probes that several tests share, and the telltales on which known mistakes show."""

import itertools

import torch
from torch import nn

from headwork.checks import gradients, left_on_the_cpu, telltale

SIZES = {"vocab_size": 19, "max_length": 11, "d_model": 8, "num_heads": 2, "d_ff": 13}
VOCAB, WIDTH = SIZES["vocab_size"], SIZES["d_model"]
PAIR = ("logits", "is_next")
RATE = 0.4  # of dropout, wherever it is measured


def build(impl, draw, name, num_classes=5, **changes):
    """A small module with large weights, in evaluation mode and by default without dropout."""
    head_dropout = changes.pop("head_dropout", changes.get("dropout", 0.0))
    config = impl.Config(**SIZES | {"num_layers": 3, "dropout": 0.0} | changes)
    extras = ()
    if name == "MaskedWordHead":
        extras = (nn.Embedding(config.vocab_size, config.d_model),)
    elif name == "Classifier":
        extras = (num_classes, head_dropout)
    return draw.fill(getattr(impl, name)(config, *extras)).eval()


def calling(draw, name, *arguments, **changes):
    return lambda impl: build(impl, draw, name, **changes)(*arguments)


def on_a_gpu(draw, name, argument):
    """The optional arguments are left out, because it is then that a module makes its own."""
    return lambda impl: left_on_the_cpu(build(impl, draw, name).train(), argument)


def gradients_of(draw, name, *arguments, **changes):
    """The gradients of a module's parameters, and of its input if that holds floats."""

    def probe(impl):
        module = build(impl, draw, name, **changes)
        leaves = dict(module.named_parameters())
        if arguments[0].is_floating_point():
            leaves["the input"] = arguments[0].requires_grad_()
        output = module(*arguments)
        return gradients(output if torch.is_tensor(output) else torch.column_stack(output), leaves)

    return probe


def padded(batch=3, length=7):
    """A mask with padding at the end of every row but the last. No two neighbours are alike."""
    lengths = torch.tensor([length - 1 - row % 3 for row in range(batch - 1)] + [length])
    return torch.arange(length) < lengths[:, None]


def pairs(draw, batch=3, length=7):
    """Token ids, segment ids and a mask. Each row's second segment starts somewhere else."""
    starts = 1 + (torch.arange(batch) + draw.integer(0, 3)) % 3
    segment_ids = (torch.arange(length) >= starts[:, None]).long()
    return draw.integers(1, VOCAB, batch, length), segment_ids, padded(batch, length)


# Dropout is judged by what it does to the module's own output in evaluation, so any random stream
# passes.

FACTORS = [*itertools.product((0.0, 1 / (1 - RATE)), repeat=2), (1.0, 1.0)]  # for two features
OUTCOMES = torch.tensor(list(itertools.product(FACTORS, repeat=2)))  # for two sublayers


def three_runs(module, *arguments):
    """One output in evaluation, and then two in training: with gradients and without."""
    outputs = [module.train(training)(*arguments).detach() for training in (False, True)]
    with torch.no_grad():
        return [*outputs, module(*arguments)]


def embeddings_in_training(draw, segments=True):
    ids = pairs(draw, 16, 10)[: 2 if segments else 1]
    return lambda impl: three_runs(build(impl, draw, "Embeddings", dropout=RATE), *ids)


def classifier_in_training(draw, options=True):
    """The last layer is made to pass its input on, so that the head's dropout can be seen."""
    inputs = pairs(draw, 16, 5)[: 3 if options else 1]

    def probe(impl):
        model = build(impl, draw, "Classifier", 64, d_model=64, num_layers=1, head_dropout=RATE)
        model.output.weight.data, model.output.bias.data = torch.eye(64), torch.full((64,), 2.0)
        return [logits - 2 for logits in three_runs(model, *inputs)]

    return probe


def dropped_features(check, probe):
    """Demand that each feature is zeroed or scaled up in training, and say which were zeroed."""
    plain, *noisy = check.run(probe)
    dropped = torch.stack(noisy).abs() < 1e-5
    for output, zeroed in zip(noisy, dropped, strict=True):
        check.share(zeroed.sum(), zeroed.numel(), RATE, "the features were dropped")
        check.equal(output, plain * ~zeroed / (1 - RATE), "in training, what the dropout gave")
    return dropped


def layer_in_training(draw, mask=None):
    """Every output that dropout could give a token, and the outputs of two calls in training.

    Each sublayer is cut down to two output features. Each of these is dropped or scaled up, unless
    the sublayer has no dropout, and evaluation with rescaled weights shows all the outcomes.
    """
    x = draw(16, 8, WIDTH)

    def probe(impl):
        layer = build(impl, draw, "BertLayer", dropout=RATE)
        ends = layer.attention.out_proj, layer.contract
        weights = [0.2 * end.weight.detach() for end in ends]

        def rescaled(outcome):
            for end, weight, two in zip(ends, weights, outcome, strict=True):
                scale = torch.cat([two, torch.zeros(WIDTH - 2)])
                end.weight.data, end.bias.data = scale[:, None] * weight, 1.5 * scale
            return layer

        possible = [rescaled(outcome)(x, mask).detach() for outcome in OUTCOMES]
        _, *actual = three_runs(rescaled(torch.ones(2, 2)), x, mask)
        return torch.stack(possible), torch.stack(actual)

    return probe


def nearest_outcomes(possible, actual):
    """Each token's distance from one, and its factors as [call, row, position, sublayer, 2]."""
    distance, nearest = (actual[:, None] - possible).abs().amax(-1).min(1)
    return distance, OUTCOMES[nearest]


def dropped_in_sublayers(check, probe):
    """Demand dropout on both sublayers' outputs and nowhere else, and say what was zeroed."""
    distance, factors = nearest_outcomes(*check.run(probe))
    check.that(
        distance.max() < 1e-3,
        "in training, some tokens are not what dropout on the two sublayers' outputs can give",
    )
    dropped = factors == 0
    for name, zeroed in zip(("attention", "feed-forward"), dropped.unbind(-2), strict=True):
        check.share(zeroed.sum(), zeroed.numel(), RATE, f"the {name} features were dropped")
    check.that((factors != 1).all(), "in training, some features were neither dropped nor scaled")
    return dropped


def question(starts, ends, max_tokens=4, *, asked=2, paragraph=8, padding=0, rest=0.0):
    """Arguments for best_span, with the logits given by position and ``rest`` everywhere else.

    By default the paragraph is at positions 4 to 11, between a [SEP] at 3 and another at 12.
    """
    segment_ids = torch.tensor([0] * (asked + 2) + [1] * (paragraph + 1) + [0] * padding)
    start_logits, end_logits = (
        torch.tensor([float(peaks.get(position, rest)) for position in range(len(segment_ids))])
        for peaks in (starts, ends)
    )
    return start_logits, end_logits, segment_ids, max_tokens


def answering(starts, ends, max_tokens=4, **layout):
    """The inputs are kept as lists, so that feedback shows their values."""
    *tensors, _ = question(starts, ends, max_tokens, **layout)
    start_logits, end_logits, segment_ids = (tensor.tolist() for tensor in tensors)

    def probe(impl):
        arguments = map(torch.tensor, (start_logits, end_logits, segment_ids))
        return [int(index) for index in impl.best_span(*arguments, max_tokens)]

    return probe


def demand_answer(check, starts, ends, max_tokens=4, **layout):
    check.matches_reference(answering(starts, ends, max_tokens, **layout), ("the start", "the end"))


# The telltales of dropout, which return measured figures.


def noise(draw, name, *arguments):
    """Whether two calls differ in evaluation."""

    def probe(impl):
        module = build(impl, draw, name, dropout=RATE, num_layers=1)
        return float(not torch.allclose(module(*arguments), module(*arguments), atol=1e-4))

    return probe


def dropout_figures(in_evaluation, in_training):
    def probe(impl):
        plain, noisy, _ = in_training(impl)
        return {
            "random in evaluation": in_evaluation(impl),
            "changed": (~torch.isclose(plain, noisy, atol=1e-4)).float().mean().item(),
            "zeros": (noisy.abs() < 1e-5).float().mean().item(),
        }

    return probe


@telltale("Embeddings")
def embedding_dropout(draw):
    return dropout_figures(
        noise(draw, "Embeddings", *pairs(draw)[:2]), embeddings_in_training(draw)
    )


@telltale("BertLayer")
def layer_dropout(draw):
    in_evaluation, in_training = (
        noise(draw, "BertLayer", draw(2, 7, WIDTH)),
        layer_in_training(draw),
    )

    def probe(impl):
        distance, factors = nearest_outcomes(*in_training(impl))
        attention, feed_forward = (factors == 1).float().mean((0, 1, 2, 4)).tolist()
        return {
            "random in evaluation": in_evaluation(impl),
            "explained": (distance < 1e-3).float().mean().item(),
            "attention untouched": attention,
            "feed-forward untouched": feed_forward,
        }

    return probe


@telltale("Classifier")
def classifier_dropout(draw):
    return dropout_figures(noise(draw, "Classifier", *pairs(draw)), classifier_in_training(draw))
