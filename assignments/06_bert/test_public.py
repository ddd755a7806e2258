"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

from headwork.checks import exercise

from probes import (
    PAIR,
    WIDTH,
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
)


@exercise("Embeddings", weight=2)
def test_three_embeddings_are_added(check, draw):
    """Token, segment and position embeddings are added, and the sum is normalised."""
    token_ids, segment_ids, _ = pairs(draw)
    check.matches_reference(lambda impl: build(impl, draw, "Embeddings")(token_ids, segment_ids))


@exercise("Embeddings")
def test_a_single_text(check, draw):
    """Without segment ids, every token is in segment 0."""
    token_ids, _, _ = pairs(draw)
    check.matches_reference(lambda impl: build(impl, draw, "Embeddings")(token_ids))


@exercise("Embeddings", weight=2)
def test_embeddings_in_evaluation(check, draw):
    """In evaluation, nothing is dropped."""
    check.matches_reference(calling(draw, "Embeddings", *pairs(draw)[:2], dropout=0.5))


@exercise("Embeddings", supporting=True)
def test_embeddings_in_training(check, draw):
    """In training, dropout is the last step."""
    dropped_features(check, embeddings_in_training(draw))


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


@exercise("Pooler", weight=2)
def test_the_first_token_is_pooled(check, draw):
    """Each row's first vector passes through the dense layer and tanh."""
    hidden = draw(3, 7, WIDTH)
    check.matches_reference(lambda impl: build(impl, draw, "Pooler")(hidden))


@exercise("MaskedWordHead", weight=2)
def test_every_word_is_scored(check, draw):
    """Each vector is transformed, and then scored against every word's embedding."""
    hidden = draw(3, 7, WIDTH)
    check.matches_reference(lambda impl: build(impl, draw, "MaskedWordHead")(hidden))


@exercise("MaskedWordHead", weight=2)
def test_the_head_trains_the_table(check, draw):
    """The weights are tied: gradients reach the embedding table, and the head's own layers."""
    check.matches_reference(gradients_of(draw, "MaskedWordHead", draw(2, 3, WIDTH)), atol=1e-3)


@exercise("NextSentenceHead", weight=2)
def test_two_logits_and_a_probability(check, draw):
    """Each pair gets two logits from its pooled vector, and the probability of IsNext."""
    hidden = draw(3, 7, WIDTH)
    check.matches_reference(lambda impl: build(impl, draw, "NextSentenceHead")(hidden), PAIR)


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


# In the tests of best_span, {5: 3} is a logit of 3 at position 5 and of 0 everywhere else.


@exercise("best_span")
def test_a_clear_answer(check, draw):
    """The best start and the best end give the answer, with both ends included."""
    start = draw.integer(4, 9)
    demand_answer(check, {start: 3}, {start + 2: 2})
    demand_answer(check, {start: 3}, {start: 2})


@exercise("best_span")
def test_start_and_end_are_chosen_together(check):
    """The best pair wins, also when the best end lies before the best start."""
    demand_answer(check, {9: 5, 5: 4}, {6: 5, 10: 1})
    demand_answer(check, {8: 5, 5: 1}, {6: 5, 9: 4})


@exercise("best_span")
def test_the_answer_lies_in_the_paragraph(check):
    """With [SEP] at positions 3 and 12, the answer lies between them."""
    demand_answer(check, {1: 9, 3: 8, 4: 3}, {2: 9, 6: 3})
    demand_answer(check, {10: 3}, {11: 3, 12: 9})


@exercise("best_span")
def test_the_longest_answer(check):
    """An answer may have max_tokens tokens, and no more."""
    demand_answer(check, {5: 9}, {6: 1, 7: 2, 8: 3, 9: 4, 11: 5}, max_tokens=4)


@exercise("best_span")
def test_no_answer(check):
    """[CLS] wins when its two logits add up to more than any span's, and only then."""
    demand_answer(check, {0: 2, 5: 3}, {0: 5, 7: 3})
    demand_answer(check, {0: 5, 5: 3}, {0: -1, 7: 3}, max_tokens=9)


@exercise("Embeddings", weight=0.25, supporting=True)
def test_embeddings_follow_the_device(check, draw):
    """The embeddings would work on a GPU."""
    check.on_device(on_a_gpu(draw, "Embeddings", pairs(draw)[0]))


@exercise("BertLayer", weight=0.25, supporting=True)
def test_the_layer_follows_the_device(check, draw):
    """The layer would work on a GPU."""
    check.on_device(on_a_gpu(draw, "BertLayer", draw(3, 7, WIDTH)))


@exercise("Bert", weight=0.25, supporting=True)
def test_the_stack_follows_the_device(check, draw):
    """The stack would work on a GPU."""
    check.on_device(on_a_gpu(draw, "Bert", pairs(draw)[0]))
