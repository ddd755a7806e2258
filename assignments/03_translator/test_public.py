"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

import itertools

import torch

from headwork.checks import changed_arguments, exercise, gradients, left_on_the_cpu

from probes import (
    BOS,
    PAD,
    RATE,
    all_gradients,
    builder,
    check_rate,
    check_translations,
    kept_by_embedding,
    kept_by_sublayer,
    layer_of,
    learner,
    loss_of,
    mixed_mask,
    model_of,
    padded,
    predictions,
    stepping,
    sublayer_ends,
    weights_of,
    wordings,
)

HALF, DOUBLE = torch.float16, torch.float64


def check_other_leading_dimensions(check, draw, build, width):
    """One vector alone, and three leading dimensions."""
    for x in draw(width), draw(2, 1, 3, width):
        check.matches_reference(calling(build, x))


def calling(build, x):
    return lambda impl: build(impl)(x)


@exercise("LayerNorm", weight=2)
def test_each_token_is_standardised(check, draw):
    """Each vector is standardised by its own mean and variance, then scaled and shifted."""
    x, norm = draw(2, 3, 5, scale=3) + 2, builder(draw, "LayerNorm", 5)
    check.matches_reference(calling(norm, x))
    check_other_leading_dimensions(check, draw, norm, 5)


@exercise("LayerNorm", weight=2)
def test_eps_is_inside_the_root(check, draw):
    """The layer's eps is added to the variance, inside the root."""
    x, norm = draw(2, 3, 5), builder(draw, "LayerNorm", 5, 0.5)
    check.matches_reference(lambda impl: norm(impl)(x))


def in_turn(build, *calls):
    """One module, called on each set of arguments."""

    def probe(impl):
        module = build(impl)
        return {f"the result of call {n}": module(*each) for n, each in enumerate(calls, 1)}

    return probe


@exercise("LayerNorm")
def test_norm_at_other_scales(check, draw):
    """Numbers may be tiny, huge, many, or all close to 1,000, and eps may be 0."""
    norm = builder(draw, "LayerNorm", 8)
    check.matches_reference(in_turn(norm, (draw(3, 8, scale=2e-3),), (draw(3, 8, scale=1e5),)))
    check.matches_reference(in_turn(builder(draw, "LayerNorm", 256), (draw(2, 256),)))
    check.matches_reference(in_turn(builder(draw, "LayerNorm", 8, 0.0), (draw(3, 8, scale=1e-5),)))
    x = 1000 + torch.linspace(-1.6, 1.6, 8) + draw(6, 8, scale=0.01)
    check.matches_reference(lambda impl: norm(impl)(x), atol=3e-3)


@exercise("LayerNorm", weight=0.5)
def test_norm_of_a_constant_vector(check, draw):
    """A constant vector gives the bias, and finite gradients."""
    for width in 8, 1:
        x, norm = torch.tensor([[2.0], [0.0]]).repeat(1, width), builder(draw, "LayerNorm", width)
        check.matches_reference(in_turn(norm, (x,)))
        for name, gradient in check.run(all_gradients(norm, x=x)).items():
            check.that(gradient.isfinite().all(), f"{name} is not finite")


@exercise("LayerNorm", weight=1.5)
def test_norm_gradients(check, draw):
    """Gradients reach the input, through its mean and variance too, and both parameters."""
    check.matches_reference(all_gradients(builder(draw, "LayerNorm", 5, 0.2), x=draw(2, 3, 5)))


def modified_by(build, **arguments):
    return lambda impl: changed_arguments(build(impl), **arguments)


def strided(x, dtype):
    """The same numbers in a layout that is not contiguous, and in ``dtype`` if they are floats."""
    x = x.to(dtype) if x.is_floating_point() else x
    return x.transpose(0, -1).contiguous().transpose(0, -1)


def check_half(check, probe):
    """Honest float16 values differ too much to compare, so only the dtype is demanded."""
    dtype = check.run(probe).dtype
    check.that(dtype == HALF, f"in float16, the result has dtype {dtype}")


def check_manners(check, build, **inputs):
    def call(module, dtype):
        return module.to(dtype)(*(strided(x, dtype) for x in inputs.values()))

    def probe(impl):
        module = build(impl)
        before = call(module, DOUBLE).clone()
        for parameter in module.parameters():
            parameter.detach().mul_(0.5)
        return before, call(module, DOUBLE)

    check.matches_reference(probe, ("the result", "the result after the weights have changed"))
    check_half(check, lambda impl: call(build(impl), HALF))
    check.unchanged(modified_by(build, **inputs))


@exercise("LayerNorm", weight=0.5)
def test_norm_manners(check, draw):
    """The dtype is kept, a transposed input works, and a call modifies and remembers nothing."""
    check_manners(check, builder(draw, "LayerNorm", 5), x=draw(2, 3, 5))


@exercise("FeedForward", weight=3)
def test_a_relu_between_two_linear_maps(check, draw):
    """A ReLU stands between the two linear maps, for any leading dimensions and in either mode."""
    x, net = draw(2, 3, 5), builder(draw, "FeedForward", 5, 9)
    check.matches_reference(calling(net, x))
    check_other_leading_dimensions(
        check, draw, builder(draw, "FeedForward", 5, 9, training=True), 5
    )


@exercise("FeedForward")
def test_feed_forward_gradients(check, draw):
    """Gradients reach the input and both linear maps."""
    check.matches_reference(all_gradients(builder(draw, "FeedForward", 5, 9), x=draw(2, 3, 5)))


@exercise("FeedForward", weight=0.5)
def test_feed_forward_manners(check, draw):
    """The dtype is kept, a transposed input works, and a call modifies and remembers nothing."""
    check_manners(check, builder(draw, "FeedForward", 5, 9), x=draw(2, 3, 5))


@exercise("InputEmbedding", weight=4)
def test_scaled_tokens_plus_positions(check, draw):
    """In evaluation, the result is the scaled token vectors plus the position vectors."""
    ids, embed = draw.integers(0, 11, 3, 5), builder(draw, "InputEmbedding", 11, 6, 9, RATE)
    check.matches_reference(lambda impl: embed(impl)(ids))


@exercise("InputEmbedding", weight=1.5, supporting=True)
def test_the_sum_is_dropped_out_in_training(check, draw):
    """In training, dropout acts on the sum."""
    check_rate(check, kept_by_embedding(check, draw), "the sum")


@exercise("InputEmbedding")
def test_embedding_gradients(check, draw):
    """Gradients reach both tables, in every row that is used."""
    ids = torch.tensor([draw.shuffled([0, 1, 2, 2, 5]) for _ in range(2)])
    embed = builder(draw, "InputEmbedding", 7, 6, 9, 0.0, training=True)
    check.matches_reference(all_gradients(embed, ids=ids))


def check_independent(check, first, second, what):
    chance = RATE**2 + (1 - RATE) ** 2
    check.share(
        (first == second).sum(),
        first.numel(),
        chance,
        f"pairs of {what} were dropped or kept together",
    )


def check_afresh(check, kept):
    """Shared masks agree everywhere, which lies over 30 standard deviations from chance."""
    for axis, what in enumerate(("calls", "rows", "positions", "features"), -4):
        pairs = kept.movedim(axis, 0)
        check_independent(check, pairs[0::2], pairs[1::2], f"numbers in neighbouring {what}")


@exercise("InputEmbedding", supporting=True)
def test_embedding_dropout_is_fresh(check, draw):
    """Dropout has the constructor's rate, and tosses a new coin for every number in every call."""
    check_rate(check, kept_by_embedding(check, draw, 0.6), "the sum", 0.6)
    kept = kept_by_embedding(check, draw)
    check_rate(check, kept, "the sum")
    check_afresh(check, kept)


@exercise("InputEmbedding", weight=0.5)
def test_embedding_manners(check, draw):
    """The dtype is the tables', transposed ids work, and a call modifies and remembers nothing."""
    embed = builder(draw, "InputEmbedding", 7, 6, 9, 0.0)
    check_manners(check, embed, ids=draw.integers(0, 7, 2, 4))


@exercise("InputEmbedding", weight=0.25, supporting=True)
def test_embeddings_follow_the_device(check, draw):
    """The embeddings would work on a GPU."""
    ids, embedding = padded(draw, 11, [5, 3]), builder(draw, "InputEmbedding", 11, 6, 9, RATE)
    check.on_device(lambda impl: left_on_the_cpu(embedding(impl).train(), ids))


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


def layer_inputs(draw, name, batch=2, length=4, source=5, width=12, dtype=torch.float32):
    """In the order of the layer's arguments. An encoder layer's ``x`` is the source."""
    mask = mixed_mask(draw, batch, source) if source > 1 else torch.ones(batch, 1, dtype=torch.bool)
    memory = draw(batch, source, width, dtype=dtype)
    if name == "EncoderLayer":
        return {"x": memory, "source_mask": mask}
    return {"x": draw(batch, length, width, dtype=dtype), "memory": memory, "source_mask": mask}


def check_layer_gradients(check, draw, name):
    layer = layer_of(draw, name, 0.0, training=True, dtype=DOUBLE)
    check.matches_reference(all_gradients(layer, **layer_inputs(draw, name, dtype=DOUBLE)))


@exercise("EncoderLayer", weight=1.5)
def test_encoder_layer_gradients(check, draw):
    """Gradients reach the input and every parameter."""
    check_layer_gradients(check, draw, "EncoderLayer")


def check_layer_dropout(check, draw, name, count):
    kept = kept_by_sublayer(check, draw, name, count)
    for each in kept:
        check_rate(check, each, "a sublayer")
        check_afresh(check, each)
    for first, second in itertools.combinations(kept, 2):
        check_independent(check, first, second, "numbers in two sublayers")

    # With one sublayer left, each number that it adds is dropped, or is evaluation's scaled up.
    inputs, build = layer_inputs(draw, name, 8, 16, 16), layer_of(draw, name, 0.6)

    def probe(impl):
        added = []
        for live in range(count):
            layer = build(impl)
            for number, linear in enumerate(sublayer_ends(layer)):
                linear.weight.data *= number == live
                linear.bias.data[:] = 20 * (number == live)  # so that nothing is 0 by chance
            outputs = [layer.train(mode)(*inputs.values()) for mode in (False, True)]
            added.append([output - inputs["x"] for output in outputs])
        return added

    for number, (whole, thinned) in enumerate(check.run(probe), 1):
        kept = thinned.abs() > 1e-2
        check.equal(thinned, kept * whole / 0.4, f"what sublayer {number} adds in training")
        check_rate(check, kept, f"sublayer {number}", 0.6)


def check_sublayers_read_the_thinned_sum(check, draw, name, count):
    """In equal rows, a later sublayer blind to an earlier one's dropout leaves at most 4 values."""
    inputs, build = layer_inputs(draw, name, batch=1), layer_of(draw, name)
    inputs["source_mask"][:] = True  # attention to a single key would not depend on its query
    rows = [torch.cat([x] * 48) for x in inputs.values()]
    pairs = list(itertools.combinations(range(count), 2))

    def probe(impl):
        outputs = []
        for pair in pairs:
            layer = build(impl).train()
            for number, linear in enumerate(sublayer_ends(layer)):
                linear.weight.data *= number == pair[1]
                linear.bias.data[:] = 2 * (number == pair[0])
            outputs.append(layer(*(x.clone() for x in rows)))
        return outputs

    for (earlier, later), output in zip(pairs, check.run(probe), strict=True):
        gaps = output.sort(0).values.diff(dim=0) > 1e-3
        check.that(
            gaps.sum(0).max() > 3,
            f"what dropout leaves of sublayer {earlier + 1} is not what sublayer {later + 1} reads",
        )


@exercise("EncoderLayer", supporting=True)
def test_encoder_layer_dropout(check, draw):
    """Dropout acts once on each sublayer's output, at the given rate, with new coins each time."""
    check_layer_dropout(check, draw, "EncoderLayer", 2)
    check_sublayers_read_the_thinned_sum(check, draw, "EncoderLayer", 2)


def check_layer_manners(check, draw, name):
    check_manners(check, layer_of(draw, name), **layer_inputs(draw, name))
    check.unchanged(modified_by(layer_of(draw, name, training=True), **layer_inputs(draw, name)))


@exercise("EncoderLayer", weight=0.5)
def test_encoder_layer_manners(check, draw):
    """The dtype is kept, transposed inputs work, and a call modifies and remembers nothing."""
    check_layer_manners(check, draw, "EncoderLayer")


@exercise("DecoderLayer", weight=2)
def test_a_decoder_layer_without_padding(check, draw):
    """In evaluation, a position sees its own past, and then the whole source."""
    x, memory, source_mask = draw(2, 5, 12), draw(2, 5, 12), torch.ones(2, 5, dtype=torch.bool)
    layer = layer_of(draw, "DecoderLayer")
    check.matches_reference(lambda impl: layer(impl)(x, memory, source_mask))


@exercise("DecoderLayer", weight=3)
def test_a_decoder_layer_with_padding(check, draw):
    """Each call's source has a length of its own, and its masked positions are not attended to."""
    x, memory, source_mask = draw(2, 4, 12), draw(2, 7, 12), mixed_mask(draw, 2, 7)
    layer = layer_of(draw, "DecoderLayer")
    check.matches_reference(lambda impl: layer(impl)(x, memory, source_mask))
    check.matches_reference(in_turn(layer, (x, memory, source_mask), (x, -memory, source_mask)))


@exercise("DecoderLayer", weight=1.5, supporting=True)
def test_the_decoders_sublayers_are_dropped_out(check, draw):
    """In training, dropout acts on each sublayer's output, and not on the running sum."""
    for number, kept in enumerate(kept_by_sublayer(check, draw, "DecoderLayer", 3), 1):
        check_rate(check, kept, f"sublayer {number}")


@exercise("DecoderLayer", weight=1.5)
def test_decoder_layer_gradients(check, draw):
    """Gradients reach the input, the memory and every parameter."""
    check_layer_gradients(check, draw, "DecoderLayer")


@exercise("DecoderLayer", supporting=True)
def test_decoder_layer_dropout(check, draw):
    """Dropout acts once on each sublayer's output, at the given rate, with new coins each time."""
    check_layer_dropout(check, draw, "DecoderLayer", 3)
    check_sublayers_read_the_thinned_sum(check, draw, "DecoderLayer", 3)


@exercise("DecoderLayer", weight=0.5)
def test_decoder_layer_manners(check, draw):
    """The dtype is kept, transposed inputs work, and a call modifies and remembers nothing."""
    check_layer_manners(check, draw, "DecoderLayer")


@exercise("Generator", weight=3)
def test_log_probabilities(check, draw):
    """Each vector gets log-probabilities over the vocabulary, for any leading dimensions."""
    x, head = draw(2, 3, 5), builder(draw, "Generator", 5, 7)
    check.matches_reference(calling(head, x))
    check_other_leading_dimensions(check, draw, head, 5)


@exercise("Generator")
def test_a_very_unlikely_token(check, draw):
    """A very unlikely token still has a finite log-probability."""
    x, head = draw(2, 3, 5), builder(draw, "Generator", 5, 7)

    def probe(impl):
        generator = head(impl)
        generator.proj.bias.data[4] = -500
        return generator(x)

    check.matches_reference(probe)


@exercise("Generator", weight=0.5)
def test_generator_with_huge_scores(check):
    """Scores may be as low as -10,000 or as high as 10,000, in one row or in different ones."""
    scores = torch.tensor([[[1e4, 9999, -1e4, 0], [-1e4, -9999, -9990, -9998]]])

    def probe(impl):
        head = impl.Generator(4, 4)
        head.load_state_dict({"proj.weight": torch.eye(4), "proj.bias": torch.zeros(4)})
        return head(scores)

    check.matches_reference(probe, atol=5e-3)


@exercise("Generator")
def test_generator_gradients(check, draw):
    """Gradients reach the input and the projection."""
    check.matches_reference(all_gradients(builder(draw, "Generator", 5, 7), x=draw(2, 3, 5)))


@exercise("Generator", weight=0.5)
def test_generator_manners(check, draw):
    """The dtype is kept, a transposed input works, and a call modifies and remembers nothing."""
    check_manners(check, builder(draw, "Generator", 5, 7), x=draw(2, 3, 5))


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
    """encode and decode work together."""
    source, target, model = padded(draw, 13, (3, 6)), padded(draw, 11, (4, 2)), model_of(draw)
    check.matches_reference(lambda impl: model(impl)(source, target))


@exercise("Transformer")
def test_padding_anywhere(check, draw):
    """Any id may be the padding, anywhere in the source. In the target it is an ordinary token."""
    source = torch.tensor([[4, 0, 12, 4, 1, 4], [2, 4, 4, 0, 7, 4], [9, 9, 3, 5, 4, 4]])
    target, model = torch.tensor([[4, 0, 4, 5], [1, 4, 2, 0], [3, 7, 4, 4]]), model_of(draw, 4)
    check.matches_reference(lambda impl: model(impl).encode(source), ("memory", "source_mask"))
    check.matches_reference(lambda impl: model(impl)(source, target))


@exercise("Transformer")
def test_model_gradients(check, draw):
    """Gradients reach every parameter, the encoder's through the memory."""
    source, target = padded(draw, 13, (5, 2)), padded(draw, 11, (3, 4))
    model = model_of(draw, rate=0.0, training=True, dtype=DOUBLE)
    check.matches_reference(all_gradients(model, source=source, target=target))


@exercise("Transformer", weight=0.5, supporting=True)
def test_the_stacks_add_no_dropout(check, draw):
    """In training, dropout comes from the embeddings and the layers alone."""
    ids, build = draw.integers(1, 11, 16, 9), model_of(draw, layers=1, training=True)

    def probe(impl):
        model = build(impl)
        # Embeddings of all 1s and layers that add nothing: what was dropped ends up below 0.
        for name, parameter in model.named_parameters():
            parameter.data[:] = name.endswith(("positions.weight", "norm.weight"))
        memory, source_mask = model.encode(ids)
        decoded = model.decode(ids, memory, source_mask)
        # Likewise with no embeddings, and a cross-attention that copies a memory of all 1s.
        model.target_embedding.positions.weight.data[:] = 0
        heads = model.decoder_layers[0].cross_attention.heads
        heads.in_proj_weight.data[24:] = heads.out_proj.weight.data[:] = torch.eye(12)
        return memory, decoded, model.decode(ids, torch.ones(16, 1, 12), source_mask[:, :1])

    names = "the source's embeddings", "the target's embeddings", "the memory"
    for name, output in zip(names, check.run(probe), strict=True):
        check_rate(check, output > -0.01, name)
        check.that(
            output.mean(-1).abs().max() < 1e-2,
            "in training, a stack's output is not as its final norm left it",
        )


@exercise("Transformer", weight=0.5)
def test_model_manners(check, draw):
    """The dtype is kept, transposed inputs work, and no argument or part's mode is changed."""
    source, target, build = padded(draw, 13, (5, 2)), padded(draw, 11, (3, 4)), model_of(draw)
    memory, source_mask = draw(2, 5, 12), mixed_mask(draw, 2, 5)

    def probe(impl):
        model = build(impl).train()
        for part in model.children():
            part.eval()
        return model(source, target)

    check.matches_reference(probe)
    check_manners(check, build, source=source, target=target)
    check.unchanged(
        lambda impl: changed_arguments(
            build(impl).decode, target=target, memory=memory, source_mask=source_mask
        )
    )


@exercise("Transformer", weight=0.25, supporting=True)
def test_the_model_follows_the_device(check, draw):
    """The model would work on a GPU."""
    source, target = padded(draw, 13, [5, 3]), padded(draw, 11, [2, 4])
    model = model_of(draw, layers=1, training=True)
    check.on_device(lambda impl: left_on_the_cpu(model(impl), source, target))


@exercise("shift_right", weight=3)
def test_each_label_moves_one_place(check, draw):
    """Each row begins with the start token, and its labels follow one place later."""
    labels, bos_id = draw.integers(4, 50, 3, 6), 3
    labels[0, 3:], labels[1, 5] = torch.tensor([2, 0, 0]), 2
    check.matches_reference(lambda impl: impl.shift_right(labels, bos_id))


@exercise("shift_right")
def test_shift_manners(check, draw):
    """The dtype is kept, a slice of a wider tensor works, and the labels are not modified."""
    labels = draw.integers(2, 50, 3, 5)
    check.matches_reference(lambda impl: impl.shift_right(labels.int()[:, :4], 0))
    check.unchanged(lambda impl: changed_arguments(impl.shift_right, labels=labels, bos_id=1))


@exercise("shift_right", weight=0.25, supporting=True)
def test_the_shift_follows_the_device(check, draw):
    """The shift would work on a GPU."""
    labels = padded(draw, 7, [4, 2])
    check.on_device(lambda impl: left_on_the_cpu(impl.shift_right, labels, 1))


@exercise("smoothed_loss")
def test_plain_cross_entropy(check, draw):
    """With no smoothing and no padding, it is the mean negative log-probability of the labels."""
    check.matches_reference(loss_of(draw, padded(draw, 7, (4, 4, 4)), 0, 0.0))


@exercise("smoothed_loss", weight=2)
def test_smoothing(check, draw):
    """Smoothing, which may be as much as 1, is spread evenly over the whole vocabulary."""
    for smoothing in 0.3, 1.0:
        check.matches_reference(loss_of(draw, padded(draw, 7, (4, 4, 4)), 0, smoothing))


@exercise("smoothed_loss", weight=3)
def test_padding_counts_for_nothing(check, draw):
    """Padding counts for nothing, and every real label counts equally."""
    check.matches_reference(loss_of(draw, padded(draw, 7, (5, 2, 3)), 0, 0.1))


@exercise("smoothed_loss", weight=1.5)
def test_any_padding(check, draw):
    """Any id may be the padding, which may be anywhere and may fill a row."""
    labels = torch.tensor([[3, 0, 5, 3, 1], [3, 3, 3, 3, 3], [6, 3, 3, 0, 2]])
    check.matches_reference(loss_of(draw, labels, 3, 0.25))
    check.matches_reference(loss_of(draw, labels, 3, 0.0))
    check.matches_reference(loss_of(draw, torch.tensor([[6, 6], [0, 6]]), 6, 0.25))


@exercise("smoothed_loss", weight=0.5)
def test_very_low_log_probabilities(check, draw):
    """Log-probabilities may be very low, and a label that is predicted perfectly still counts."""
    labels, log_probs = padded(draw, 7, (5, 3)), draw(2, 5, 7, scale=3000).log_softmax(-1)
    check.matches_reference(lambda impl: impl.smoothed_loss(log_probs, labels, 0, 0.1))
    certain = torch.tensor([[[-200.0, 0, -200], [-200, 0, -200]]])
    check.matches_reference(
        lambda impl: impl.smoothed_loss(certain, torch.tensor([[1, 2]]), 0, 0.0)
    )


@exercise("smoothed_loss", weight=1.5)
def test_loss_gradients(check, draw):
    """The gradient reaches the scores behind the log-probabilities, and is 0 at the padding."""
    labels = padded(draw, 7, (4, 2))
    scores = predictions(draw, labels)

    def probe(impl):
        loss = impl.smoothed_loss(scores.requires_grad_().log_softmax(-1), labels, 0, 0.3)
        return gradients(loss, {"the scores": scores})

    check.matches_reference(probe)


@exercise("smoothed_loss", weight=0.5)
def test_loss_manners(check, draw):
    """The dtype is kept, slices of wider tensors work, and no argument is modified."""
    labels, log_probs = padded(draw, 7, (4, 2), 3), draw(2, 4, 7).log_softmax(-1)
    precise = log_probs.double()
    check.matches_reference(lambda impl: impl.smoothed_loss(precise[:, :3], labels[:, :3], 3, 0.2))
    check_half(check, lambda impl: impl.smoothed_loss(log_probs.half(), labels, 3, 0.2))
    check.unchanged(
        lambda impl: changed_arguments(
            impl.smoothed_loss, log_probs=log_probs, labels=labels, pad_id=3, smoothing=0.2
        )
    )


@exercise("smoothed_loss", weight=0.25, supporting=True)
def test_the_loss_follows_the_device(check, draw):
    """The loss would work on a GPU."""
    labels, log_probs = padded(draw, 7, [4, 2]), draw(2, 4, 7).log_softmax(-1)
    check.on_device(lambda impl: left_on_the_cpu(impl.smoothed_loss, log_probs, labels, 0, 0.1))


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
    """The model may arrive in evaluation mode, or with old gradients, and neither counts."""
    check.matches_reference(stepping(draw, training=False))
    check.matches_reference(stepping(draw, old_gradients=True))


@exercise("train_step", weight=2)
def test_other_special_ids_and_smoothing(check, draw):
    """The pad id is the model's, and the start token and the smoothing are the arguments."""
    check.matches_reference(stepping(draw, steps=2, pad_id=3, bos_id=0, smoothing=0.0))
    check.matches_reference(stepping(draw, pad_id=4, bos_id=4, smoothing=0.6))


@exercise("train_step")
def test_the_optimizer_is_used_as_it_is(check, draw):
    """The given optimizer takes one step with its own settings, however large the gradients."""
    source, labels = padded(draw, 7, (3,)), padded(draw, 7, (4,))

    def probe(impl):
        model, _ = learner(draw, gain=200)
        optimizer = torch.optim.SGD(model.double().parameters(), lr=0.01)
        loss = impl.train_step(model, optimizer, source, labels, 1, 0.5)
        rate = optimizer.param_groups[0]["lr"]
        return {"the loss": loss, "the learning rate": rate} | weights_of(model)

    rate = check.matches_reference(probe)["the learning rate"]
    check.that(rate == 0.01, f"the learning rate was 0.01, and is now {rate}")


@exercise("train_step", weight=0.5, supporting=True)
def test_step_manners(check, draw):
    """The model is left in training mode, and the batch is not modified."""
    source, labels = padded(draw, 7, (3, 5)), padded(draw, 7, (4, 2))

    def probe(impl):
        model, adam = learner(draw)
        changed = changed_arguments(
            lambda *batch: impl.train_step(model.eval(), adam, *batch, 1, 0.1),
            source=source,
            labels=labels,
        )
        return changed, model.training

    check.matches_reference(probe, ("the list of modified arguments", "model.training"))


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


@exercise("translate")
def test_unusual_words_are_kept(check):
    """A chosen pad token, start token or repetition is kept like any other."""
    check_translations(check, [[7, PAD, 9, BOS, 8], [BOS, 6, 6, 6, 6, PAD], [PAD]], 9)


@exercise("translate", weight=0.5)
def test_padding_anywhere_in_the_source(check, draw):
    """Padding may come before or between the source's words, which keep their positions."""
    check_translations(check, wordings(draw, 2, 4, 3), 6, gaps=True)


@exercise("translate")
def test_no_step_is_wasted(check, draw):
    """Once every translation has ended, the decoder is called no more."""
    cases = ((1, 6, 3), 20, 7), ((0, 0), 9, 1), ((9, 2), 4, 4)
    for (lengths, limit, needed), specials in itertools.product(cases, ((0, 1, 2), (3, 0, 0))):
        notes = check_translations(check, wordings(draw, *lengths), limit, specials=specials)
        check.that(notes["steps"] == needed, f"it took {notes['steps']} steps; {needed} will do")
        check.that(notes["encodings"] == 1, "a sentence was encoded more than once")


@exercise("translate")
def test_translation_manners(check, draw):
    """No gradients are recorded, training can go on afterwards, and the source is not modified."""
    for training in False, True:
        notes = check_translations(check, wordings(draw, 3, 1), 6, training=training)
        check.that(not notes["recorded"], "gradients were recorded while the model ran")
        check.that(notes["can learn"], "gradients were still switched off afterwards")
        check.that(not notes["modified"], "the call modified source")
