"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

import copy

import torch
from torch import nn
from torch.nn import functional as F

from headwork.checks import changed_arguments, exercise, gradients

from probes import (
    PAIR,
    RATE,
    VOCAB,
    WIDTH,
    answering,
    build,
    calling,
    classifier_in_training,
    demand_answer,
    dropped_features,
    dropped_in_sublayers,
    embeddings_in_training,
    gradients_of,
    layer_in_training,
    on_a_gpu,
    padded,
    pairs,
    question,
)

FLOAT64 = {"rtol": 1e-6, "atol": 1e-6}
GRADIENTS = {"rtol": 1e-3, "atol": 1e-3}


@exercise("Embeddings", weight=2)
def test_three_embeddings_are_added(check, draw):
    """Token, segment and position embeddings are added, and the sum is normalised."""
    token_ids, segment_ids, _ = pairs(draw)
    check.matches_reference(lambda impl: build(impl, draw, "Embeddings")(token_ids, segment_ids))


@exercise("Embeddings")
def test_a_single_text(check, draw):
    """Without segment ids, every token is in segment 0. A batch may have one row."""
    token_ids, _, _ = pairs(draw)
    check.matches_reference(calling(draw, "Embeddings", token_ids))
    check.matches_reference(calling(draw, "Embeddings", token_ids[:1]))


@exercise("Embeddings", weight=2)
def test_embeddings_in_evaluation(check, draw):
    """In evaluation, nothing is dropped."""
    check.matches_reference(calling(draw, "Embeddings", *pairs(draw)[:2], dropout=0.5))


@exercise("Embeddings", supporting=True)
def test_embeddings_in_training(check, draw):
    """In training, dropout is the last step."""
    dropped_features(check, embeddings_in_training(draw))


def every_id(draw, name, **changes):
    """The ids include those that BERT's tokenizer gives its special tokens: 0 and 100 to 103."""
    token_ids = torch.arange(108).flip(0).view(6, 18).T  # not contiguous
    return calling(draw, name, token_ids, vocab_size=108, **changes)


def odd_ids(draw):
    """The lowest and the highest id among real tokens, with segments in no particular order."""
    token_ids, segment_ids = draw.integers(0, VOCAB, 3, 7), draw.integers(0, 2, 3, 7)
    token_ids[:, 2], token_ids[0, 0], token_ids[1, 0], token_ids[0, -1] = 0, 0, VOCAB - 1, 0
    segment_ids[0, :3], segment_ids[1], segment_ids[2] = torch.tensor([1, 0, 1]), 1, 0
    return token_ids, segment_ids


@exercise("Embeddings", weight=2)
def test_no_id_is_special(check, draw):
    """No token id is special, not even 0, and each token has its own segment id."""
    token_ids, segment_ids = odd_ids(draw)
    check.matches_reference(calling(draw, "Embeddings", token_ids, segment_ids, dropout=0.1))
    check.matches_reference(every_id(draw, "Embeddings"))


def demand_gradients_in_training(check, draw, name, *arguments):
    """Whatever dropout draws, every parameter gets some gradient."""

    def probe(impl):
        module = build(impl, draw, name, dropout=0.05, num_layers=1).train()
        return gradients(module(*arguments), dict(module.named_parameters()))

    for label, gradient in check.run(probe).items():
        check.that(gradient.any(), f"in training, {label} is all zeros")


@exercise("Embeddings")
def test_embedding_gradients(check, draw):
    """Gradients reach the three tables and the norm."""
    check.matches_reference(gradients_of(draw, "Embeddings", *odd_ids(draw)), **GRADIENTS)
    check.matches_reference(gradients_of(draw, "Embeddings", odd_ids(draw)[0]), **GRADIENTS)
    demand_gradients_in_training(check, draw, "Embeddings", *pairs(draw)[:2])


def demand_independence(check, dropped, axes):
    """Neighbours along each axis, in pairs that do not overlap, agree as often as chance says."""
    chance = RATE**2 + (1 - RATE) ** 2
    for axis, name in enumerate(axes):
        along = dropped.movedim(axis, 0)
        agree = along[0::2] == along[1::2]
        check.share(agree.sum(), agree.numel(), chance, f"dropout's draws for two {name} agreed")


@exercise("Embeddings", weight=0.5, supporting=True)
def test_embedding_dropout_is_fresh(check, draw):
    """Dropout draws afresh for every call, row, position and feature."""
    dropped = dropped_features(check, embeddings_in_training(draw, segments=False))
    demand_independence(check, dropped, ("calls", "rows", "positions", "features"))


def in_float64(draw, name, *arguments):
    arguments = [each.double() if each.is_floating_point() else each for each in arguments]
    return lambda impl: build(impl, draw, name).double()(*arguments)


def with_scaled_weights(draw, name, prefixes, factor, *arguments, **changes):
    def probe(impl):
        module = build(impl, draw, name, **changes)
        for label, parameter in module.named_parameters():
            if label.startswith(prefixes):
                parameter.data *= factor
        return module(*arguments)

    return probe


def with_small_weights(draw, name, prefixes, *arguments):
    """Vectors are tiny when they reach a norm, so its epsilon matters. It is nobody's default."""
    return with_scaled_weights(draw, name, prefixes, 0.003, *arguments, norm_eps=1e-6)


@exercise("Embeddings", weight=0.5)
def test_embedding_precision(check, draw):
    """Float64 weights give float64 results, and small embeddings are normalised like large ones."""
    ids = pairs(draw)[:2]
    check.matches_reference(in_float64(draw, "Embeddings", *ids), **FLOAT64)
    tables = ("tokens", "segments", "positions")
    check.matches_reference(with_small_weights(draw, "Embeddings", tables, *ids))


def one_call_after_another(draw, name, first, second):
    """In training mode at a dropout rate of 0, and then in evaluation with other weights."""

    def probe(impl):
        module = build(impl, draw, name).train()
        outputs = [module(*first), module(*second)]
        for parameter in module.parameters():
            parameter.data = parameter.data.flip(0)
        with torch.no_grad():
            return [*outputs, module.eval()(*first)]

    return probe


def modifications(draw, name, **arguments):
    """The arguments that a call modifies, and whether it touches its module's weights or mode."""

    def probe(impl):
        module, changed = build(impl, draw, name, dropout=0.1, num_layers=1), set()
        weights = copy.deepcopy(module.state_dict())
        for training in (True, False):
            with torch.no_grad():
                changed |= set(changed_arguments(module.train(training), **arguments))
            if any(part.training != training for part in module.modules()):
                changed.add("the module's mode")
        state = module.state_dict()
        return sorted(changed | {n for n in weights if not torch.equal(weights[n], state[n])})

    return probe


@exercise("Embeddings", weight=0.5)
def test_embedding_calls_stand_alone(check, draw):
    """A call modifies nothing, and nothing is kept for the next."""
    token_ids, segment_ids, _ = pairs(draw)
    second = (draw.integers(0, VOCAB, 3, 9),)
    probe = one_call_after_another(draw, "Embeddings", (token_ids, segment_ids), second)
    check.matches_reference(probe)
    check.unchanged(modifications(draw, "Embeddings", token_ids=token_ids, segment_ids=segment_ids))


@exercise("Embeddings", weight=0.25, supporting=True)
def test_embeddings_follow_the_device(check, draw):
    """The embeddings would work on a GPU."""
    check.on_device(on_a_gpu(draw, "Embeddings", pairs(draw)[0]))


@exercise("BertLayer")
def test_a_layer_without_padding(check, draw):
    """Attention and then the feed-forward network, each added to its input and then normalised."""
    x = draw(3, 7, WIDTH)
    check.matches_reference(lambda impl: build(impl, draw, "BertLayer")(x))


@exercise("BertLayer", weight=3)
def test_a_layer_with_padding(check, draw):
    """Every position attends to the real tokens on both sides of it, and to no padding."""
    x, mask = draw(3, 7, WIDTH), padded()
    check.matches_reference(lambda impl: build(impl, draw, "BertLayer")(x, mask))


@exercise("BertLayer", weight=2)
def test_a_layer_in_evaluation(check, draw):
    """In evaluation, nothing is dropped."""
    check.matches_reference(calling(draw, "BertLayer", draw(3, 7, WIDTH), padded(), dropout=0.5))


@exercise("BertLayer", weight=1.5, supporting=True)
def test_a_layer_in_training(check, draw):
    """In training, dropout acts on each sublayer's output, before it is added to the input."""
    dropped_in_sublayers(check, layer_in_training(draw))


def scattered(draw, batch=3, length=7):
    """A mask whose padding leads one row, interrupts another, and leaves a third one token."""
    mask = draw.booleans(batch, length)
    mask[0, :2], mask[0, -1] = False, True
    mask[1, :3] = torch.tensor([True, False, True])
    mask[2] = torch.arange(length) == 0
    return mask


def odd_masks(draw):
    """Padding anywhere, padding in every row but the first, and padding at the end of every row."""
    return scattered(draw), padded().flip(0), padded(4)[:3]


@exercise("BertLayer", weight=2)
def test_padding_may_be_anywhere(check, draw):
    """Padding may be anywhere in any row, and a real token may be all zeros."""
    x = draw(3, 7, WIDTH)
    x[1, 2] = 0
    for mask in (*odd_masks(draw), None):
        check.matches_reference(calling(draw, "BertLayer", x, mask, dropout=0.1))


@exercise("BertLayer", weight=0.5)
def test_long_and_large_inputs(check, draw):
    """Rows may be long and activations large, and padding stays hidden however large it is."""
    check.matches_reference(calling(draw, "BertLayer", draw(1, 150, WIDTH), max_length=150))
    x, mask = draw(3, 7, WIDTH), padded()
    check.matches_reference(with_scaled_weights(draw, "BertLayer", "expand", 30, x), atol=1e-3)
    huge = torch.where(mask[..., None], x, 1e5 * x)
    actual, expected = check.both(calling(draw, "BertLayer", huge, mask))
    check.equal(actual[mask], expected[mask], "beside huge padding, the real tokens' output")


@exercise("BertLayer", weight=1.5)
def test_layer_gradients(check, draw):
    """Gradients reach the input and every parameter."""
    probe = gradients_of(draw, "BertLayer", draw(3, 5, WIDTH), padded(3, 5))
    check.matches_reference(probe, rtol=2e-3, atol=2e-3)
    demand_gradients_in_training(check, draw, "BertLayer", draw(3, 5, WIDTH), padded(3, 5))


@exercise("BertLayer", weight=0.5, supporting=True)
def test_layer_dropout_is_fresh(check, draw):
    """Dropout draws afresh for every call, row, position, sublayer and feature."""
    dropped = dropped_in_sublayers(check, layer_in_training(draw, padded(16, 8)))
    demand_independence(check, dropped, ("calls", "rows", "positions", "sublayers", "features"))


@exercise("BertLayer")
def test_layer_precision(check, draw):
    """GELU is exact, float64 stays float64, and small vectors are normalised like large ones."""
    x = draw(3, 7, WIDTH)
    check.matches_reference(in_float64(draw, "BertLayer", x, padded()), **FLOAT64)
    small = ("attention.out_proj", "attention_norm", "contract")
    check.matches_reference(with_small_weights(draw, "BertLayer", small, x * 0.003, padded()))


@exercise("BertLayer", weight=0.5)
def test_layer_calls_stand_alone(check, draw):
    """A call modifies nothing, and nothing is kept for the next."""
    x, mask = draw(3, 7, WIDTH), padded()
    second = (draw(WIDTH, 7, 3).permute(2, 1, 0),)
    check.matches_reference(one_call_after_another(draw, "BertLayer", (x, mask), second))
    check.unchanged(modifications(draw, "BertLayer", x=x, mask=mask))


@exercise("BertLayer", weight=0.25, supporting=True)
def test_the_layer_follows_the_device(check, draw):
    """The layer would work on a GPU."""
    check.on_device(on_a_gpu(draw, "BertLayer", draw(3, 7, WIDTH)))


@exercise("Bert")
def test_the_stack_on_single_texts(check, draw):
    """The embeddings pass through every layer in order."""
    token_ids, _, _ = pairs(draw)
    check.matches_reference(lambda impl: build(impl, draw, "Bert")(token_ids))


@exercise("Bert", weight=3)
def test_the_stack_on_padded_pairs(check, draw):
    """The segment ids reach the embeddings, and the mask reaches every layer."""
    token_ids, segment_ids, mask = pairs(draw)
    check.matches_reference(lambda impl: build(impl, draw, "Bert")(token_ids, segment_ids, mask))


@exercise("Bert", weight=1.5)
def test_the_mask_alone_says_what_is_padding(check, draw):
    """Padding may be anywhere, no id is special, and segment_ids or mask may be left out."""
    token_ids, segment_ids = odd_ids(draw)
    masked = [(segment_ids, mask) for mask in odd_masks(draw)]
    for options in *masked, (None, scattered(draw)), (segment_ids, None):
        check.matches_reference(calling(draw, "Bert", token_ids, *options, num_layers=2))
    check.matches_reference(every_id(draw, "Bert", num_layers=1))


@exercise("Bert")
def test_stack_gradients(check, draw):
    """Gradients reach the embeddings and every layer, and float64 stays float64."""
    check.matches_reference(in_float64(draw, "Bert", *pairs(draw)), **FLOAT64)
    probe = gradients_of(draw, "Bert", *pairs(draw, 2, 5), num_layers=2)
    check.matches_reference(probe, rtol=5e-3, atol=5e-3)
    demand_gradients_in_training(check, draw, "Bert", *pairs(draw))


@exercise("Bert", weight=0.5, supporting=True)
def test_the_stack_in_training(check, draw):
    """In training the parts' dropout acts, and the stack adds none of its own."""
    inputs = pairs(draw)

    def only_the_layers_drop(impl):
        bert = build(impl, draw, "Bert", num_layers=1, dropout=RATE).train()
        bert.embeddings.dropout.p = 0.0
        return bert(*inputs), bert(*inputs)

    def only_the_embeddings_show(impl):
        """They are all 1 before their dropout, and the layers do nothing but normalise."""
        bert = build(impl, draw, "Bert", d_model=64, num_layers=2, dropout=RATE).train()
        for label, parameter in bert.named_parameters():
            parameter.data.fill_(label.endswith("_norm.weight") or label == "embeddings.norm.bias")
        return bert(*inputs)

    first, second = check.run(only_the_layers_drop)
    check.that(not torch.allclose(first, second), "the layers dropped nothing in training")
    output = check.run(only_the_embeddings_show)
    dropped = output < 0
    check.that(
        torch.allclose(output, F.layer_norm(-dropped.float(), [64]), atol=1e-2),
        "in training, the output is not what the parts' own dropout can give",
    )
    check.share(dropped.sum(), dropped.numel(), RATE, "the embeddings' features were dropped")


@exercise("Bert", weight=0.5)
def test_stack_calls_stand_alone(check, draw):
    """A call modifies nothing, and nothing is kept for the next."""
    token_ids, segment_ids, mask = first = pairs(draw)
    check.matches_reference(one_call_after_another(draw, "Bert", first, pairs(draw)[:1]))
    probe = modifications(draw, "Bert", token_ids=token_ids, segment_ids=segment_ids, mask=mask)
    check.unchanged(probe)


@exercise("Bert", weight=0.25, supporting=True)
def test_the_stack_follows_the_device(check, draw):
    """The stack would work on a GPU."""
    check.on_device(on_a_gpu(draw, "Bert", pairs(draw)[0]))


@exercise("Pooler", weight=2)
def test_the_first_token_is_pooled(check, draw):
    """Each row's first vector passes through the dense layer and tanh, in a batch of one too."""
    for hidden in draw(3, 7, WIDTH), draw(1, 7, WIDTH):
        check.matches_reference(calling(draw, "Pooler", hidden))


@exercise("Pooler")
def test_pooler_gradients(check, draw):
    """Gradients reach the input and the dense layer, float64 is kept, and nothing overflows."""
    check.matches_reference(gradients_of(draw, "Pooler", draw(3, 7, WIDTH)))
    check.matches_reference(in_float64(draw, "Pooler", draw(3, 7, WIDTH)), **FLOAT64)
    check.matches_reference(
        with_scaled_weights(draw, "Pooler", "dense.bias", 1e4, draw(3, 7, WIDTH))
    )


def demand_calls_that_stand_alone(check, draw, name):
    hidden, transposed = draw(3, 7, WIDTH), draw(WIDTH, 5, 2).permute(2, 1, 0)
    check.matches_reference(one_call_after_another(draw, name, (hidden,), (transposed,)))
    check.unchanged(modifications(draw, name, hidden=hidden))


@exercise("Pooler", weight=0.5)
def test_pooler_calls_stand_alone(check, draw):
    """A call modifies nothing, and nothing is kept for the next."""
    demand_calls_that_stand_alone(check, draw, "Pooler")


@exercise("MaskedWordHead", weight=2)
def test_every_word_is_scored(check, draw):
    """Each vector, under any leading dimensions, is transformed and scored against every word."""
    for hidden in draw(3, 7, WIDTH), draw(WIDTH), draw(2, 1, 3, WIDTH):
        check.matches_reference(calling(draw, "MaskedWordHead", hidden))


@exercise("MaskedWordHead", weight=2)
def test_the_head_trains_the_table(check, draw):
    """The weights are tied: gradients reach the embedding table, and the head's own layers."""
    check.matches_reference(gradients_of(draw, "MaskedWordHead", draw(2, 3, WIDTH)), atol=1e-3)


@exercise("MaskedWordHead")
def test_the_head_follows_the_table(check, draw):
    """The weights are tied: a change to the table shows in the next call, and trains it again."""
    hidden, step = draw(2, 3, WIDTH), draw(VOCAB, WIDTH)

    def probe(impl):
        head = build(impl, draw, "MaskedWordHead")
        table = head.tokens.weight
        head(hidden)
        table.data += step
        logits = head(hidden)
        logits.square().mean().backward()
        head.tokens.weight = nn.Parameter(step)
        return logits, table.grad, head(hidden)

    names = ("logits", "the table's gradient", "logits for a new table")
    check.matches_reference(probe, names, atol=5e-4)


@exercise("MaskedWordHead", weight=0.5)
def test_head_precision(check, draw):
    """GELU is exact, float64 stays float64, and small vectors are normalised like large ones."""
    hidden = draw(3, 7, WIDTH)
    check.matches_reference(in_float64(draw, "MaskedWordHead", hidden), **FLOAT64)
    check.matches_reference(with_small_weights(draw, "MaskedWordHead", "dense", hidden), atol=1e-3)


@exercise("MaskedWordHead", weight=0.5)
def test_head_calls_stand_alone(check, draw):
    """A call modifies nothing, and nothing is kept for the next."""
    demand_calls_that_stand_alone(check, draw, "MaskedWordHead")


@exercise("NextSentenceHead", weight=2)
def test_two_logits_and_a_probability(check, draw):
    """Each pair gets two logits from its pooled vector, and the probability of IsNext."""
    for hidden in draw(3, 7, WIDTH), draw(1, 7, WIDTH):
        check.matches_reference(calling(draw, "NextSentenceHead", hidden), PAIR)


@exercise("NextSentenceHead", weight=0.5)
def test_extreme_logits(check, draw):
    """Logits may be anywhere from -1,000 to 1,000 in any row, and gradients still flow."""
    hidden = torch.tensor([[[50.0, 50]], [[-50, -50]], [[50, -50]], [[-50, 50]]])

    def probe(impl):
        head = build(impl, draw, "NextSentenceHead", d_model=2)
        head.pooler.dense.weight.data = torch.eye(2)  # so it pools to ±1
        head.output.weight.data = torch.tensor([[990.0, 0], [0, 989]])
        logits, is_next = head(hidden)
        return logits, is_next, *gradients(is_next, {"bias": head.output.bias}).values()

    names = (*PAIR, "the gradient of output.bias")
    _, is_next, _ = check.matches_reference(probe, names, atol=1e-3)
    check.equal(is_next[3], 0.0, "for logits near (-990, 989), is_next", atol=1e-7)


@exercise("NextSentenceHead")
def test_next_sentence_gradients(check, draw):
    """Gradients flow from both results, and float64 stays float64."""
    hidden = draw(3, 7, WIDTH)
    check.matches_reference(gradients_of(draw, "NextSentenceHead", hidden))
    check.matches_reference(in_float64(draw, "NextSentenceHead", hidden), PAIR, **FLOAT64)


@exercise("NextSentenceHead", weight=0.5)
def test_next_sentence_calls_stand_alone(check, draw):
    """A call modifies nothing, and nothing is kept for the next."""
    demand_calls_that_stand_alone(check, draw, "NextSentenceHead")


@exercise("Classifier", weight=2)
def test_padded_pairs_are_classified(check, draw):
    """The logits come from the pooled encoding, with the segment ids and the mask in effect."""
    token_ids, segment_ids, mask = pairs(draw)
    check.matches_reference(
        lambda impl: build(impl, draw, "Classifier")(token_ids, segment_ids, mask)
    )


@exercise("Classifier", weight=2)
def test_the_classifier_in_evaluation(check, draw):
    """In evaluation, nothing is dropped."""
    check.matches_reference(calling(draw, "Classifier", *pairs(draw), dropout=0.5))


@exercise("Classifier", supporting=True)
def test_the_classifier_in_training(check, draw):
    """In training, dropout acts on the pooled vector."""
    dropped_features(check, classifier_in_training(draw))


@exercise("Classifier", weight=3)
def test_fine_tuning_reaches_the_encoder(check, draw):
    """Gradients reach the encoder as well as the head."""
    probe = gradients_of(draw, "Classifier", *pairs(draw), num_layers=1)
    check.matches_reference(probe, rtol=1e-3, atol=1e-3)
    demand_gradients_in_training(check, draw, "Classifier", *pairs(draw))


@exercise("Classifier", weight=2)
def test_classifying_other_inputs(check, draw):
    """segment_ids or mask may be left out, no id is special, and there may be one row or class."""
    token_ids, segment_ids = odd_ids(draw)
    mask, small = scattered(draw), {"num_layers": 1, "dropout": 0.1}
    mask[:, 0] = True
    for options in (), (None, mask), (segment_ids,), (segment_ids, padded().flip(0)):
        check.matches_reference(calling(draw, "Classifier", token_ids, *options, **small))
    check.matches_reference(every_id(draw, "Classifier", **small))
    for classes in (1, 2):
        probe = calling(draw, "Classifier", *pairs(draw, 1), num_classes=classes, **small)
        check.matches_reference(probe)


@exercise("Classifier", weight=0.5, supporting=True)
def test_classifier_dropout_is_fresh(check, draw):
    """Dropout draws afresh for every call, row and feature, and the encoder's own acts too."""
    dropped = dropped_features(check, classifier_in_training(draw, options=False))
    demand_independence(check, dropped, ("calls", "rows", "features"))
    inputs = pairs(draw)

    def probe(impl):
        model = build(impl, draw, "Classifier", num_layers=1, dropout=RATE, head_dropout=0.0)
        return model.train()(*inputs), model(*inputs)

    check.that(not torch.allclose(*check.run(probe)), "the encoder dropped nothing in training")


@exercise("Classifier", weight=0.5)
def test_classifier_calls_stand_alone(check, draw):
    """A call modifies nothing, nothing is kept for the next, and float64 stays float64."""
    token_ids, segment_ids, mask = first = pairs(draw)
    check.matches_reference(one_call_after_another(draw, "Classifier", first, pairs(draw)[:1]))
    check.matches_reference(in_float64(draw, "Classifier", *first), **FLOAT64)
    check.unchanged(
        modifications(draw, "Classifier", token_ids=token_ids, segment_ids=segment_ids, mask=mask)
    )


# In the tests of best_span, {5: 3} is a logit of 3 at position 5 and of 0 everywhere else.


@exercise("best_span")
def test_a_clear_answer(check, draw):
    """The best start and the best end give the answer, with both ends included."""
    start = draw.integer(4, 9)
    demand_answer(check, {start: 3}, {start + 2: 2})
    demand_answer(check, {start: 3}, {start: 2})


@exercise("best_span")
def test_start_and_end_are_chosen_together(check):
    """The best sum of two logits wins, also when the best end lies before the best start."""
    demand_answer(check, {9: 5, 5: 4}, {6: 5, 10: 1})
    demand_answer(check, {8: 5, 5: 1}, {6: 5, 9: 4})
    demand_answer(check, {9: 9, 5: 4}, {6: 4, 10: 0.5})
    tied = check.run(answering({4: 1, 9: 1}, {5: 1, 10: 1}))
    check.that(tied in ([4, 5], [9, 10]), f"the result is {tuple(tied)}; (4, 5) and (9, 10) tie")


@exercise("best_span")
def test_the_answer_lies_in_the_paragraph(check):
    """With [SEP] at positions 3 and 12, the answer lies between them."""
    demand_answer(check, {1: 9, 3: 8, 4: 3}, {2: 9, 6: 3})
    demand_answer(check, {10: 3}, {11: 3, 12: 9})


@exercise("best_span")
def test_the_longest_answer(check):
    """An answer may have max_tokens tokens, and no more. That may exceed the whole length."""
    demand_answer(check, {5: 9}, {6: 1, 7: 2, 8: 3, 9: 4, 11: 5}, max_tokens=4)
    demand_answer(check, {4: 2}, {43: 2}, max_tokens=99, paragraph=40)


@exercise("best_span")
def test_no_answer(check):
    """[CLS] wins when its two logits add up to more than any span's, and only then."""
    demand_answer(check, {0: 2, 5: 3}, {0: 5, 7: 3})
    demand_answer(check, {0: 5, 5: 3}, {0: -1, 7: 3}, max_tokens=9)
    demand_answer(check, {0: 1, 5: 1}, {0: 1, 7: 1.0001})
    demand_answer(check, {0: 1, 5: 1}, {0: 1.0001, 7: 1})


@exercise("best_span", weight=0.5)
def test_extreme_paragraphs(check):
    """A paragraph may have one token or none, padding may follow, and logits may be -10,000."""
    demand_answer(check, {1: 10_000, 5: -9_999}, {2: 10_000, 6: -9_999}, rest=-10_000)
    demand_answer(check, {10: 3, 13: 9}, {11: 3, 12: 8, 14: 9}, padding=3)
    demand_answer(check, {4: 1, 5: 3}, {4: 1, 5: 3}, paragraph=1)
    demand_answer(check, {0: -5, 4: 3}, {0: -5, 4: 3}, paragraph=0)
    demand_answer(check, {0: -5}, {0: -5}, paragraph=0, padding=2)


@exercise("best_span", weight=0.5)
def test_the_span_is_two_ints(check):
    """The result is two Python ints, also for float64 logits that require gradients."""
    questions = question({5: 3}, {7: 3}), question({0: 3}, {0: 3})

    def other_types(impl):  # a NumPy integer would come back as an int
        ends = [end for each in questions for end in impl.best_span(*each)]
        return [type(end).__name__ for end in ends if type(end) is not int]

    others = check.run(other_types)
    check.that(not others, f"the result holds {', '.join(sorted(set(others)))}; expected int")

    def probe(impl):
        *logits, segment_ids, max_tokens = questions[0]
        starts, ends = (each.double().requires_grad_() for each in logits)
        return impl.best_span(starts, ends, segment_ids, max_tokens)

    check.matches_reference(probe, ("the start", "the end"))


def random_question(draw, max_tokens, padding=0, spread=40, shift=0.0):
    asked, paragraph = draw.integer(1, 4), draw.integer(3, 9)
    _, _, segment_ids, _ = question({}, {}, asked=asked, paragraph=paragraph, padding=padding)
    starts, ends = draw.integers(-spread, spread + 1, 2, len(segment_ids)) / 8 + shift
    return starts.clone(), ends.clone(), segment_ids, max_tokens


@exercise("best_span", weight=0.5, supporting=True)
def test_the_search_leaves_its_arguments_alone(check, draw):
    """The arguments are not modified."""
    names = ("start_logits", "end_logits", "segment_ids", "max_tokens")
    arguments = dict(zip(names, random_question(draw, 3, padding=2), strict=True))
    check.unchanged(lambda impl: changed_arguments(impl.best_span, **arguments))
