"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

from headwork.checks import exercise

from probes import (
    OVERTAKEN,
    PAIR,
    THREE_ENDINGS,
    check_beams,
    check_forced,
    check_shares,
    filtering,
    greedily,
    leading_to,
    logits_of,
    make_toy,
    new_texts,
    rotating,
    rugged,
    sampling,
    searching,
    steady,
)


@exercise("greedy_decode")
def test_greedy_takes_the_likeliest_token(check, draw):
    """Each new token is the likeliest, and the score sums their log-probabilities."""
    check.matches_reference(greedily(make_toy(draw, rugged(5)), 5), PAIR)


@exercise("greedy_decode", weight=2)
def test_greedy_stops_at_the_end_token(check, draw):
    """The end token stops the sequence, and counts in its tokens and its score."""
    toy = make_toy(draw, script=leading_to("ab.cd"))
    check.matches_reference(greedily(toy, 8, toy.end_id), PAIR)


@exercise("beam_search")
def test_one_step(check, draw):
    """After one step the beams are the likeliest tokens, best first."""
    check_beams(check, searching(make_toy(draw, rugged(5)), 3, 1))


@exercise("beam_search", weight=2)
def test_extensions_of_all_beams_compete(check, draw):
    """The extensions of all the beams compete, by their summed log-probability."""
    for name in 5, 6:
        check_beams(check, searching(make_toy(draw, rugged(name)), 3, 5))


@exercise("beam_search", weight=2)
def test_a_finished_beam_waits(check, draw):
    """A finished beam stays as it is, while the others grow."""
    toy = make_toy(draw, script=THREE_ENDINGS)
    check_beams(check, searching(toy, 2, 8, toy.end_id))
    toy = make_toy(draw, rugged(7))
    check_beams(check, searching(toy, 4, 4, toy.end_id))


@exercise("beam_search")
def test_a_finished_beam_can_be_overtaken(check, draw):
    """A finished beam loses its place when enough candidates are likelier."""
    toy = make_toy(draw, script=OVERTAKEN)
    check_beams(check, searching(toy, 2, 4, toy.end_id))


@exercise("beam_search", weight=3)
def test_the_length_penalty(check, draw):
    """The length penalty changes the final scores and their order, and not who survives."""
    toy = make_toy(draw, script=THREE_ENDINGS)
    check_beams(check, searching(toy, 3, 6, toy.end_id, 1.0))
    check_beams(check, searching(toy, 2, 6, toy.end_id, 0.7))


@exercise("beam_search", weight=0.5)
def test_a_beam_wider_than_the_vocabulary(check, draw):
    """The width may exceed the vocabulary."""
    check_beams(check, searching(make_toy(draw, rugged(5, vocab=4)), 6, 2))


@exercise("filter_logits")
def test_temperature(check, draw):
    """The logits are divided by the temperature."""
    check.matches_reference(filtering(logits_of(draw, 4), 0.7))


@exercise("filter_logits", weight=2)
def test_top_k(check, draw):
    """Top-k keeps each row's k likeliest tokens, in their places."""
    check.matches_reference(filtering(logits_of(draw, 4), top_k=draw.integer(2, 6)))


@exercise("filter_logits", weight=2)
def test_top_p(check, draw):
    """Top-p keeps each row's likeliest tokens, up to and including the one that reaches top_p."""
    check.matches_reference(filtering(logits_of(draw, 4), top_p=0.75))


@exercise("filter_logits", weight=3)
def test_the_three_steps_in_order(check, draw):
    """Temperature comes first, then top-k, then top-p on what is left."""
    check.matches_reference(filtering(logits_of(draw, 4, temperature=0.5), 0.5, 3, 0.75))


@exercise("sample_decode", weight=2)
def test_sampling_the_likeliest_token_alone(check, draw):
    """With top_k=1, sampling follows the likeliest tokens up to the limit or the end token."""
    toy = make_toy(draw, script=leading_to("abdc.a"))
    check_forced(check, sampling(toy, draw.seed(), 1, 4, top_k=1))
    check_forced(check, sampling(toy, draw.seed(), 1, 9, toy.end_id, top_k=1))


@exercise("sample_decode", weight=2)
def test_tokens_are_drawn_by_their_probability(check, draw):
    """Each token is drawn as often as its probability says."""
    toy = make_toy(draw, rotating([0.5] + [0.05] * 10))
    sequences = check.run(sampling(toy, draw.seed(), 30, 20))
    new_texts(check, toy, sequences, 20)
    check_shares(check, toy, sequences, {0.5: 0.5, 0.05: 0.5})


@exercise("sample_decode", weight=2)
def test_sampling_uses_the_filters(check, draw):
    """The temperature, top-k and top-p all shape the draws."""
    toy = make_toy(draw, rotating([0.4, 0.2, 0.15, 0.1, 0.08, 0.07]))
    sequences = check.run(sampling(toy, draw.seed(), 10, 20, None, 0.5, 4, 0.85))
    new_texts(check, toy, sequences, 20)
    check_shares(check, toy, sequences, {0.4: 0.8, 0.2: 0.2})


@exercise("sample_decode", weight=2, supporting=True)
def test_the_seed_decides(check, draw):
    """The same seed repeats the tokens, and another seed gives others."""
    toy, seed = make_toy(draw, rotating([0.1] * 10)), draw.seed()
    runs = [sampling(toy, each, 1, 20) for each in (seed, seed, seed + 1)]
    first, again, other = check.run(lambda impl: [run(impl) for run in runs])
    check.that(first == again, "two generators with the same seed gave different tokens")
    check.that(first != other, "two generators with different seeds gave the same tokens")


@exercise("sample_decode", weight=3)
def test_every_draw_is_fresh(check, draw):
    """Each step, and each call with one generator, makes a draw of its own."""
    toy = make_toy(draw, steady([0.4, 0.3, 0.2, 0.1]))
    texts = new_texts(check, toy, check.run(sampling(toy, draw.seed(), 5, 40)), 40)
    check.that(len(set(texts)) == len(texts), "two calls with one generator gave the same tokens")
    repeats = [text[index] == text[index + 1] for text in texts for index in range(0, 40, 2)]
    check.share(sum(repeats), len(repeats), 0.3, "pairs of neighbouring tokens were equal")
