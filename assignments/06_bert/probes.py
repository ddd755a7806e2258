"""Probes that several tests share, and the telltales on which known mistakes show."""

import itertools

import torch
from torch import nn

from headwork.checks import attempt, gradients, left_on_the_cpu, telltale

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


# Telltales are plain on purpose, and free of dropout unless that is what they measure.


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


def magnified(draw, name, x):
    """In float64 and magnified, so that an approximation shows."""
    return lambda impl: (1000 * build(impl, draw, name).double()(x.double())).sin()


def with_gradients(draw, name, *arguments):
    """The output, and the parameters that no gradient reaches."""
    output, found = calling(draw, name, *arguments), gradients_of(draw, name, *arguments)
    return lambda impl: (output(impl), [n for n, each in found(impl).items() if not each.any()])


def complaints(call, phrases):
    """Which of torch's own complaints the call raises, by a phrase of each."""

    def probe(impl):
        try:
            call(impl)
        except (TypeError, RuntimeError) as error:
            return {name: float(phrase in str(error)) for name, phrase in phrases.items()}
        return {}

    return probe


@telltale("Embeddings")
def two_segments(draw):
    return calling(draw, "Embeddings", *pairs(draw)[:2])


@telltale("Embeddings")
def no_segment_ids(draw):
    token_ids, segment_ids, _ = pairs(draw)
    given = calling(draw, "Embeddings", token_ids, segment_ids)
    left_out = calling(draw, "Embeddings", token_ids)
    return lambda impl: (given(impl), left_out(impl))


@telltale("Embeddings")
def one_short_text(draw):
    """One row of small ids, so that a wrong lookup of the positions raises no error."""
    token_ids, segment_ids, _ = pairs(draw, 1)
    return calling(draw, "Embeddings", token_ids % SIZES["max_length"], segment_ids)


@telltale("Embeddings")
def embedding_errors(draw):
    phrases = {"truth": "Boolean value of Tensor", "float ids": "argument #1 'indices'"}
    return complaints(no_segment_ids(draw), phrases)


@telltale("Embeddings")
def embedding_dropout(draw):
    return dropout_figures(
        noise(draw, "Embeddings", *pairs(draw)[:2]), embeddings_in_training(draw)
    )


@telltale("BertLayer")
def all_tokens_real(draw):
    return calling(draw, "BertLayer", draw(3, 7, WIDTH), torch.ones(3, 7, dtype=torch.bool))


@telltale("BertLayer")
def some_padding(draw):
    return calling(draw, "BertLayer", draw(2, 7, WIDTH), padded()[:2])


@telltale("BertLayer")
def no_mask(draw):
    x = draw(2, 7, WIDTH)
    given, left_out = calling(draw, "BertLayer", x, padded(2)), calling(draw, "BertLayer", x)
    return lambda impl: (given(impl), isinstance(attempt(lambda: left_out(impl)), str))


@telltale("BertLayer")
def mask_left_out(draw):
    return calling(draw, "BertLayer", draw(3, 7, WIDTH))


@telltale("BertLayer")
def large_padding(draw):
    """The real tokens' outputs, beside ordinary padding and beside huge padding."""
    x, mask = draw(2, 7, WIDTH), padded()[:2]
    ordinary = calling(draw, "BertLayer", x, mask)
    huge = calling(draw, "BertLayer", torch.where(mask[..., None], x, 1e5 * x), mask)
    return lambda impl: (
        ordinary(impl),
        torch.allclose(ordinary(impl)[mask], huge(impl)[mask], atol=1e-3),
    )


@telltale("BertLayer")
def layer_errors(draw):
    phrases = {"tuple": "not tuple", "other mask": "2D attn_mask is torch.Size([2, 7])"}
    return complaints(some_padding(draw), phrases)


@telltale("BertLayer")
def layer_magnified(draw):
    return magnified(draw, "BertLayer", draw(1, 3, WIDTH))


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


@telltale("Bert")
def padded_pairs(draw):
    """Every row has padding, so that an inverted mask leaves each a key."""
    return calling(draw, "Bert", *(each[:2] for each in pairs(draw)))


@telltale("Pooler")
def three_sequences(draw):
    return calling(draw, "Pooler", draw(3, 7, WIDTH))


@telltale("MaskedWordHead")
def every_position(draw):
    return calling(draw, "MaskedWordHead", draw(3, 7, WIDTH))


@telltale("MaskedWordHead")
def tied_gradients(draw):
    return with_gradients(draw, "MaskedWordHead", draw(3, 7, WIDTH))


@telltale("MaskedWordHead")
def head_errors(draw):
    return complaints(every_position(draw), {"float ids": "argument #1 'indices'"})


@telltale("MaskedWordHead")
def head_magnified(draw):
    return magnified(draw, "MaskedWordHead", draw(1, 3, WIDTH))


@telltale("NextSentenceHead")
def three_pairs(draw):
    return calling(draw, "NextSentenceHead", draw(3, 7, WIDTH))


@telltale("NextSentenceHead")
def logits_alone(draw):
    whole = calling(draw, "NextSentenceHead", draw(3, 7, WIDTH))
    return lambda impl: whole(impl)[0]


@telltale("Classifier")
def labelled_pairs(draw):
    return calling(draw, "Classifier", *pairs(draw))


@telltale("Classifier")
def fine_tuning(draw):
    return with_gradients(draw, "Classifier", *pairs(draw))


@telltale("Classifier")
def classifier_dropout(draw):
    return dropout_figures(noise(draw, "Classifier", *pairs(draw)), classifier_in_training(draw))


@telltale("best_span")
def one_trap_at_a_time(draw):
    """Which traps a search falls into. Each holds one temptation, so that styles do not matter."""
    plain = {5: 3}, {7: 3}
    traps = {
        "plain": (answering(*plain), [5, 7]),
        "end left out": (answering(*plain), [5, 8]),
        "from the paragraph": (answering(*plain), [1, 3]),
        "swapped": (answering(*plain), [7, 5]),
        "backwards": (answering({8: 5, 5: 3}, {6: 5, 9: 1}), [8, 6]),
        "start first": (answering({9: 5, 5: 4}, {6: 5, 10: 1}), [9, 10]),
        "multiplied": (answering({5: 3, 9: -4}, {6: 3, 10: -4}), [9, 10]),
        "question": (answering({1: 9, 7: 3}, {2: 9, 8: 3}), [1, 2]),
        "first separator": (answering({3: 9, 5: 3}, {6: 3}), [3, 6]),
        "closing separator": (answering({10: 3}, {11: 3, 12: 9}), [10, 12]),
        "first token left out": (answering({4: 5, 5: 3}, {6: 3}), [5, 6]),
        "last token left out": (answering({9: 3}, {10: 3, 11: 5}), [9, 10]),
        "padding": (answering({5: 3, 13: 9}, {7: 3, 14: 9}, padding=3), [13, 14]),
        "padded separator": (answering({10: 3}, {11: 3, 12: 9}, padding=3), [10, 12]),
        "far too long": (answering({4: 5}, {5: 1, 11: 3}), [4, 11]),
        "one too long": (answering({4: 5}, {5: 1, 8: 3}), [4, 8]),
        "one too short": (answering({4: 5}, {5: 1, 7: 3}), [4, 5]),
        "no single token": (answering({6: 5}, {6: 5, 7: 1}), [6, 7]),
        "always answers": (answering({0: 9, 5: 3}, {0: 9, 7: 3}), [5, 7]),
        "gives up early": (answering({0: 4, 5: 3}, {0: -4, 7: 3}), [0, 0]),
        "starts at [CLS]": (answering({0: 4, 5: 3}, {0: -4, 7: 3}, 9), [0, 7]),
        "negative": (answering({5: -3}, {7: -3}, rest=-9), [5, 7]),
    }

    def probe(impl):
        span = attempt(lambda: impl.best_span(*question(*plain)))
        return {"tensors": float(torch.is_tensor(span[0]) or torch.is_tensor(span[1]))} | {
            name: float(attempt(lambda ask=ask: ask(impl)) == answer)
            for name, (ask, answer) in traps.items()
        }

    return probe
