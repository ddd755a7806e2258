"""Hidden tests: more inputs, and no rule that the docstrings do not state."""

import pytest
from test_public import random_question

from headwork.checks import exercise

from probes import (
    PAIR,
    VOCAB,
    WIDTH,
    calling,
    demand_answer,
    gradients_of,
    padded,
    pairs,
    question,
)


@exercise("Embeddings", weight=2)
def test_embedding_other_shapes(check, draw):
    """Any batch and length works, from one token up to max_length."""
    for batch, length, max_length in (1, 1, 11), (8, 8, 8), (2, 1, 3), (1, 600, 600):
        ids = draw.integers(0, VOCAB, batch, length), draw.integers(0, 2, batch, length)
        probe = calling(draw, "Embeddings", *ids, max_length=max_length, dropout=0.1)
        check.matches_reference(probe)


@exercise("BertLayer", weight=2)
def test_layers_of_other_shapes(check, draw):
    """Any batch, length, width and number of heads works, equal sizes and sizes of 1 included."""
    for batch, length, width, heads in (1, 1, 6, 1), (1, 5, 15, 3), (8, 8, 8, 8), (2, 1, 12, 4):
        x, mask = draw(batch, length, width), padded(batch, length)
        mask[:, 0] = True
        probe = calling(draw, "BertLayer", x, mask, d_model=width, num_heads=heads, dropout=0.1)
        check.matches_reference(probe)


@exercise("Bert", weight=2)
def test_stacks_of_other_depths(check, draw):
    """Any number of layers works, and so do one row and one token."""
    for depth in (1, 2):
        check.matches_reference(calling(draw, "Bert", *pairs(draw), num_layers=depth, dropout=0.1))
    check.matches_reference(calling(draw, "Bert", *pairs(draw, 1, 1)))
    check.matches_reference(calling(draw, "Bert", *pairs(draw, 1, 4), num_layers=13), atol=2e-3)


def demand_other_shapes(check, draw, name, names=()):
    for shape, scale in ((1, 5, 8), 1), ((4, 1, 8), 1), ((2, 2, 2), 1), ((8, 8, 8), 10):
        hidden = draw(*shape, scale=scale)
        check.matches_reference(calling(draw, name, hidden, d_model=shape[-1], dropout=0.1), names)


@exercise("Pooler", weight=1.5)
def test_pooling_other_shapes(check, draw):
    """Any batch and length works, equal sizes and sizes of 1 included."""
    demand_other_shapes(check, draw, "Pooler")


@exercise("MaskedWordHead")
def test_the_head_takes_any_leading_dimensions(check, draw):
    """There may be any number of leading dimensions, or none, and any size of vocabulary."""
    for leading, vocab_size in ((), 19), ((5,), 8), ((1, 1), 1), ((2, 1, 3), 700):
        hidden = draw(*leading, WIDTH, scale=3)
        probe = calling(draw, "MaskedWordHead", hidden, vocab_size=vocab_size, dropout=0.1)
        check.matches_reference(probe)


@exercise("NextSentenceHead", weight=1.5)
def test_judging_other_shapes(check, draw):
    """Any batch and length works, equal sizes and sizes of 1 included."""
    demand_other_shapes(check, draw, "NextSentenceHead", PAIR)


@exercise("Classifier", weight=2)
def test_fine_tuning_reaches_every_layer(check, draw):
    """Gradients reach every layer of a deeper encoder."""
    probe = gradients_of(draw, "Classifier", *pairs(draw, 2, 5), num_layers=2, dropout=0.1)
    check.matches_reference(probe, rtol=2e-3, atol=2e-3)


def demand_best_spans(check, questions):
    """Any of the best will do. Logits are multiples of 1/8, so a tie is exact and a lead clear."""
    answers = check.run(lambda impl: [[*map(int, impl.best_span(*each))] for each in questions])
    for (starts, ends, segment_ids, max_tokens), answer in zip(questions, answers, strict=True):
        starts, ends, segments = starts.tolist(), ends.tolist(), segment_ids.tolist()
        paragraph = [position for position, segment in enumerate(segments) if segment][:-1]
        spans = [(s, e) for s in paragraph for e in paragraph if s <= e < s + max_tokens]
        scores = {(s, e): starts[s] + ends[e] for s, e in [(0, 0), *spans]}
        best = max(scores, key=scores.get)
        check.that(
            scores.get(tuple(answer)) == scores[best],
            f"the result is {tuple(answer)}; expected {best} for start logits {starts}, "
            f"end logits {ends}, segment ids {segments} and max_tokens={max_tokens}",
        )


@exercise("best_span", weight=2)
@pytest.mark.parametrize("limits", [(1, 2), (2, 3, 4)], ids=["short", "longer"])
def test_random_questions(check, draw, limits):
    """The result is the best of all the candidates."""
    demand_best_spans(check, [random_question(draw, limit) for limit in limits * 30])


@exercise("best_span", weight=0.5)
def test_padding_is_no_answer(check, draw):
    """Padding may follow the closing [SEP], and neither is part of an answer."""
    demand_answer(check, {10: 3, 13: 9}, {11: 3, 12: 8, 14: 9}, padding=3)
    demand_best_spans(check, [random_question(draw, 3, padding) for padding in (1, 2, 5) * 4])


@exercise("best_span", weight=0.5)
def test_extreme_and_close_scores(check, draw):
    """Logits may be anywhere from -10,000 to 10,000, and even a tiny lead wins."""
    demand_best_spans(check, [random_question(draw, 3, shift=s) for s in (-9_990, -20, 9_990) * 3])
    low = {"rest": -10_000}
    demand_answer(check, {1: 10_000, 5: -9_999}, {2: 10_000, 6: -9_999}, **low)
    demand_answer(check, {0: 1, 5: 1}, {0: 1, 7: 1.0001})
    demand_answer(check, {0: 1, 5: 1}, {0: 1.0001, 7: 1})


@exercise("best_span", weight=0.5)
def test_tied_spans(check, draw):
    """On a tie, any of the best candidates will do."""
    crossed = question({4: 1, 9: 1}, {5: 1, 10: 1}), question({0: -1}, {0: -1})
    demand_best_spans(check, [*crossed, *(random_question(draw, 3, spread=1) for _ in range(10))])


@exercise("best_span", weight=0.5)
def test_long_paragraphs(check, draw):
    """The answer may be long or late, and need not begin or end on one of the highest logits."""
    demand_answer(check, {6: 2}, {139: 2}, max_tokens=500, paragraph=140)
    demand_answer(check, {390: 2}, {392: 2}, paragraph=390)
    middle = draw.integer(50, 60)
    starts = {position: position for position in range(4, 104)} | {middle: middle + 0.5}
    ends = {position: -position for position in range(4, 104)}
    demand_answer(check, starts, ends, paragraph=100)
