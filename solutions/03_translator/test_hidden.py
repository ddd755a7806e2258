"""Hidden tests: more inputs, and no more rules."""

import torch
from test_public import DOUBLE, in_turn, layer_inputs

from headwork.checks import exercise

from probes import (
    RATE,
    builder,
    check_translations,
    layer_of,
    loss_of,
    model_of,
    padded,
    stepping,
    wordings,
)


def any_rank(draw, width):
    shapes = (), (4,), (1, 1), (width, width), (2, 1, 3), (2, 70)
    return [(draw(*shape, width),) for shape in shapes]


@exercise("LayerNorm", weight=2)
def test_norm_of_any_shape(check, draw):
    """There may be any number of leading dimensions, and each call stands alone."""
    check.matches_reference(
        in_turn(builder(draw, "LayerNorm", 6, 0.3, training=True), *any_rank(draw, 6))
    )


@exercise("FeedForward", weight=1.5)
def test_feed_forward_of_any_shape(check, draw):
    """Any leading dimensions and any size of number will do, and training adds no dropout."""
    net = builder(draw, "FeedForward", 6, 4, training=True)
    check.matches_reference(in_turn(net, *any_rank(draw, 6)))
    check.matches_reference(in_turn(net, (draw(9, 6, scale=300),)), atol=1e-2)
    check.matches_reference(in_turn(builder(draw, "FeedForward", 1, 1), (draw(2, 3, 1),)))


@exercise("InputEmbedding", weight=2)
def test_embedding_of_any_length(check, draw):
    """Lengths run from 1 to max_length, id 0 is like any other, and each call starts at 0."""
    batches = [draw.integers(0, 5, *shape) for shape in ((1, 1), (2, 600), (4, 4), (3, 1))]
    batches[2][1:3, :2] = torch.tensor([[0, 0], [1, 0]])
    embed = builder(draw, "InputEmbedding", 5, 3, 600, RATE)
    check.matches_reference(in_turn(embed, *((ids,) for ids in batches)))


def check_layer_sizes(check, draw, name):
    sizes = (3, 6, 3), (3, 6, 3), (1, 1, 5), (2, 3, 1), (4, 4, 4), (1, 40, 40)
    calls = [[*layer_inputs(draw, name, *each).values()] for each in sizes]
    calls[0][-1][0] = torch.tensor([False, False, True])
    calls[0][-1][1] = True
    check.matches_reference(in_turn(layer_of(draw, name), *calls))
    narrow = builder(draw, name, 8, 1, 3, 0.0, training=True)
    check.matches_reference(in_turn(narrow, [*layer_inputs(draw, name, width=8).values()]))


@exercise("EncoderLayer", weight=2)
def test_encoder_layer_of_any_size(check, draw):
    """Any sizes and any mask will do, and each call stands alone."""
    check_layer_sizes(check, draw, "EncoderLayer")


@exercise("DecoderLayer", weight=2)
def test_decoder_layer_of_any_size(check, draw):
    """Any sizes and any mask will do, and each call stands alone."""
    check_layer_sizes(check, draw, "DecoderLayer")


@exercise("Generator", weight=1.5)
def test_generator_of_any_shape(check, draw):
    """There may be any number of leading dimensions, and training changes nothing."""
    head = builder(draw, "Generator", 6, 9, training=True)
    check.matches_reference(in_turn(head, *any_rank(draw, 6)))


@exercise("Transformer")
def test_any_number_of_layers(check, draw):
    """There may be one layer or seven, and one token."""
    source, target = padded(draw, 13, (5, 2)), padded(draw, 11, (3, 4))
    check.matches_reference(in_turn(model_of(draw, layers=7, dtype=DOUBLE), (source, target)))
    check.matches_reference(in_turn(model_of(draw, layers=1), (source[:1, :1], target[:1, :1])))


@exercise("Transformer", weight=0.5)
def test_the_model_keeps_nothing(check, draw):
    """decode uses the memory and mask that it is given, whatever was encoded last."""
    first, second, target = (padded(draw, 11, lengths) for lengths in ((5, 2), (3, 5), (4, 4)))
    build = model_of(draw)

    def probe(impl):
        model = build(impl)
        encoded = [model.encode(source) for source in (first, second)]
        return [model.decode(target, *each) for each in encoded]

    check.matches_reference(probe)


def shifting(labels, bos_id):
    return lambda impl: impl.shift_right(labels, bos_id)


@exercise("shift_right", weight=2)
def test_shift_of_any_size(check, draw):
    """Any sizes and any ids will do, and no id is treated specially."""
    for shape, bos_id in ((1, 1), 7), ((4, 1), 0), ((1, 5), 50_256), ((4, 4), 1), ((2, 600), 2):
        check.matches_reference(shifting(draw.integers(0, 4, *shape), bos_id))
    check.matches_reference(shifting(torch.tensor([[1, 0, 2, 2**24 + 1, 1], [1, 2, 0, 0, 3]]), 1))


@exercise("smoothed_loss", weight=1.5)
def test_any_smoothing_and_size(check, draw):
    """Smoothing runs up to 1, and sizes from a single label to a large vocabulary."""
    check.matches_reference(loss_of(draw, padded(draw, 7, (5, 2)), 0, 1.0))
    check.matches_reference(loss_of(draw, torch.tensor([[1]]), 0, 0.7, vocab=2))
    check.matches_reference(loss_of(draw, padded(draw, 4, (4, 1, 3, 2)), 0, 0.4, vocab=4))
    check.matches_reference(loss_of(draw, padded(draw, 300, (20, 7)), 0, 0.1, vocab=300))


@exercise("train_step")
def test_old_gradients(check, draw):
    """Gradients that the parameters already hold do not count."""
    check.matches_reference(stepping(draw, old_gradients=True))


@exercise("translate", weight=2)
def test_endings_around_the_limit(check, draw):
    """A translation may be empty, or end just before the limit, at it or after it."""
    check_translations(check, wordings(draw, 4, 0, 6, 5, 3), 5, training=True)
    check_translations(check, wordings(draw, 0, 2), 1)
    check_translations(check, wordings(draw, 0), 3)


@exercise("translate", weight=1.5)
def test_other_special_ids(check, draw):
    """Any ids may be the special ones, and the start token may be the end token."""
    for specials in (3, 4, 0), (1, 0, 4), (0, 3, 3), (4, 2, 4):
        check_translations(check, wordings(draw, 2, 5, 3), 8, specials=specials)


@exercise("translate", weight=0.5)
def test_a_long_translation(check, draw):
    """Only max_new_tokens limits the length."""
    check_translations(check, wordings(draw, 105), 120)
