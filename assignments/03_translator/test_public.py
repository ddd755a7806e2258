"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

import torch

from headwork.checks import exercise, left_on_the_cpu

from probes import (
    RATE,
    builder,
    check_rate,
    check_translations,
    kept_by_embedding,
    kept_by_sublayer,
    layer_of,
    loss_of,
    mixed_mask,
    model_of,
    padded,
    stepping,
    wordings,
)


@exercise("LayerNorm", weight=2)
def test_each_token_is_standardised(check, draw):
    """Each token is standardised by its own mean and biased variance, then scaled and shifted."""
    x, norm = draw(2, 3, 5, scale=3) + 2, builder(draw, "LayerNorm", 5)
    check.matches_reference(lambda impl: norm(impl)(x))


@exercise("LayerNorm", weight=2)
def test_eps_is_inside_the_root(check, draw):
    """The layer's eps is added to the variance, inside the root."""
    x, norm = draw(2, 3, 5), builder(draw, "LayerNorm", 5, 0.5)
    check.matches_reference(lambda impl: norm(impl)(x))


@exercise("FeedForward", weight=3)
def test_a_relu_between_two_linear_maps(check, draw):
    """A ReLU stands between the two linear maps."""
    x, net = draw(2, 3, 5), builder(draw, "FeedForward", 5, 9)
    check.matches_reference(lambda impl: net(impl)(x))


@exercise("InputEmbedding", weight=4)
def test_scaled_tokens_plus_positions(check, draw):
    """In evaluation, the result is the scaled token vectors plus the position vectors."""
    ids, embed = draw.integers(0, 11, 3, 5), builder(draw, "InputEmbedding", 11, 6, 9, RATE)
    check.matches_reference(lambda impl: embed(impl)(ids))


@exercise("InputEmbedding", weight=1.5, supporting=True)
def test_the_sum_is_dropped_out_in_training(check, draw):
    """In training, dropout acts on the sum."""
    check_rate(check, kept_by_embedding(check, draw), "the sum")


@exercise("EncoderLayer", weight=2)
def test_an_encoder_layer_without_padding(check, draw):
    """In evaluation, each of two sublayers adds its output to the running sum."""
    x, source_mask = draw(2, 5, 12), torch.ones(2, 5, dtype=torch.bool)
    layer = layer_of(draw, "EncoderLayer")
    check.matches_reference(lambda impl: layer(impl)(x, source_mask))


@exercise("EncoderLayer", weight=3)
def test_an_encoder_layer_with_padding(check, draw):
    """No position attends to a masked one."""
    x, source_mask, layer = draw(2, 5, 12), mixed_mask(draw, 2, 5), layer_of(draw, "EncoderLayer")
    check.matches_reference(lambda impl: layer(impl)(x, source_mask))


@exercise("EncoderLayer", weight=1.5, supporting=True)
def test_the_encoders_sublayers_are_dropped_out(check, draw):
    """In training, dropout acts on each sublayer's output, and not on the running sum."""
    for number, kept in enumerate(kept_by_sublayer(check, draw, "EncoderLayer", 2), 1):
        check_rate(check, kept, f"sublayer {number}")


@exercise("DecoderLayer", weight=2)
def test_a_decoder_layer_without_padding(check, draw):
    """In evaluation, a position sees its own past, and then the whole source."""
    x, memory, source_mask = draw(2, 5, 12), draw(2, 5, 12), torch.ones(2, 5, dtype=torch.bool)
    layer = layer_of(draw, "DecoderLayer")
    check.matches_reference(lambda impl: layer(impl)(x, memory, source_mask))


@exercise("DecoderLayer", weight=3)
def test_a_decoder_layer_with_padding(check, draw):
    """The source has a length of its own, and its masked positions are not attended to."""
    x, memory, source_mask = draw(2, 4, 12), draw(2, 7, 12), mixed_mask(draw, 2, 7)
    layer = layer_of(draw, "DecoderLayer")
    check.matches_reference(lambda impl: layer(impl)(x, memory, source_mask))


@exercise("DecoderLayer", weight=1.5, supporting=True)
def test_the_decoders_sublayers_are_dropped_out(check, draw):
    """In training, dropout acts on each sublayer's output, and not on the running sum."""
    for number, kept in enumerate(kept_by_sublayer(check, draw, "DecoderLayer", 3), 1):
        check_rate(check, kept, f"sublayer {number}")


@exercise("Generator", weight=3)
def test_log_probabilities(check, draw):
    """Each position gets log-probabilities over the vocabulary."""
    x, head = draw(2, 3, 5), builder(draw, "Generator", 5, 7)
    check.matches_reference(lambda impl: head(impl)(x))


@exercise("Generator")
def test_a_very_unlikely_token(check, draw):
    """A very unlikely token still has a finite log-probability."""
    x, head = draw(2, 3, 5), builder(draw, "Generator", 5, 7)

    def probe(impl):
        generator = head(impl)
        generator.proj.bias.data[4] = -500
        return generator(x)

    check.matches_reference(probe)


@exercise("Transformer", weight=2)
def test_encode(check, draw):
    """encode returns the normalised output of the last layer, and the mask."""
    source, model = padded(draw, 11, (6, 2, 4)), model_of(draw)
    check.matches_reference(lambda impl: model(impl).encode(source), ("memory", "source_mask"))


@exercise("Transformer", weight=2)
def test_decode(check, draw):
    """decode returns the normalised output of the last layer."""
    target, memory, source_mask = draw.integers(1, 11, 2, 4), draw(2, 6, 12), mixed_mask(draw, 2, 6)
    model = model_of(draw)
    check.matches_reference(lambda impl: model(impl).decode(target, memory, source_mask))


@exercise("Transformer", weight=2)
def test_the_whole_model(check, draw):
    """The two halves work together."""
    source, target, model = padded(draw, 13, (3, 6)), padded(draw, 11, (4, 2)), model_of(draw)
    check.matches_reference(lambda impl: model(impl)(source, target))


@exercise("shift_right", weight=3)
def test_each_label_moves_one_place(check, draw):
    """Each row begins with the start token, and its labels follow one place later."""
    labels, bos_id = draw.integers(4, 50, 3, 6), 3
    labels[0, 3:], labels[1, 5] = torch.tensor([2, 0, 0]), 2
    check.matches_reference(lambda impl: impl.shift_right(labels, bos_id))


@exercise("smoothed_loss")
def test_plain_cross_entropy(check, draw):
    """With no smoothing and no padding, it is the mean negative log-probability of the labels."""
    check.matches_reference(loss_of(draw, padded(draw, 7, (4, 4, 4)), 0, 0.0))


@exercise("smoothed_loss", weight=2)
def test_smoothing(check, draw):
    """Smoothing is spread evenly over the whole vocabulary."""
    check.matches_reference(loss_of(draw, padded(draw, 7, (4, 4, 4)), 0, 0.3))


@exercise("smoothed_loss", weight=3)
def test_padding_counts_for_nothing(check, draw):
    """Padding counts for nothing, and every real label counts equally."""
    check.matches_reference(loss_of(draw, padded(draw, 7, (5, 2, 3)), 0, 0.1))


@exercise("train_step", weight=2)
def test_one_step(check, draw):
    """One step returns the loss from before it, and moves the weights as Adam does."""
    check.matches_reference(stepping(draw))


@exercise("train_step", weight=3)
def test_three_steps(check, draw):
    """Each step uses its own batch's gradients alone."""
    check.matches_reference(stepping(draw, steps=3))


@exercise("train_step")
def test_a_step_after_evaluation(check, draw):
    """A model in evaluation mode is put in training mode first."""
    check.matches_reference(stepping(draw, training=False))


@exercise("translate", weight=2)
def test_one_sentence(check, draw):
    """The likeliest token is taken until the end token comes."""
    check_translations(check, wordings(draw, 4), 10)


@exercise("translate", weight=3)
def test_sentences_end_at_different_steps(check, draw):
    """Each row ends at its own end token. The model arrives in training mode."""
    check_translations(check, wordings(draw, 3, 1, 6), 12, training=True)


@exercise("translate")
def test_the_limit(check, draw):
    """A translation that has not ended stops at max_new_tokens."""
    check_translations(check, wordings(draw, 9), 4)


@exercise("translate", weight=2)
def test_the_source_is_encoded_once(check, draw):
    """Each sentence is encoded once."""
    notes = check_translations(check, wordings(draw, 4, 2), 9, training=True)
    check.that(notes["encodings"] == 1, f"each was encoded {notes['encodings']:g} times")


@exercise("InputEmbedding", weight=0.25, supporting=True)
def test_embeddings_follow_the_device(check, draw):
    """The embeddings would work on a GPU."""
    ids, embedding = padded(draw, 11, [5, 3]), builder(draw, "InputEmbedding", 11, 6, 9, RATE)
    check.on_device(lambda impl: left_on_the_cpu(embedding(impl).train(), ids))


@exercise("Transformer", weight=0.25, supporting=True)
def test_the_model_follows_the_device(check, draw):
    """The model would work on a GPU."""
    source, target = padded(draw, 13, [5, 3]), padded(draw, 11, [2, 4])
    model = model_of(draw, layers=1, training=True)
    check.on_device(lambda impl: left_on_the_cpu(model(impl), source, target))


@exercise("shift_right", weight=0.25, supporting=True)
def test_the_shift_follows_the_device(check, draw):
    """The shift would work on a GPU."""
    labels = padded(draw, 7, [4, 2])
    check.on_device(lambda impl: left_on_the_cpu(impl.shift_right, labels, 1))


@exercise("smoothed_loss", weight=0.25, supporting=True)
def test_the_loss_follows_the_device(check, draw):
    """The loss would work on a GPU."""
    labels, log_probs = padded(draw, 7, [4, 2]), draw(2, 4, 7).log_softmax(-1)
    check.on_device(lambda impl: left_on_the_cpu(impl.smoothed_loss, log_probs, labels, 0, 0.1))
