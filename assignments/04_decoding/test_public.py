"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

import pytest
import torch

from headwork.checks import changed_arguments, exercise

from probes import (
    OVERTAKEN,
    PAIR,
    ROWS,
    THREE_ENDINGS,
    changing,
    check_beams,
    check_forced,
    check_shares,
    filtering,
    forcing,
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
    together,
)

LONG_PROMPT = "abcde" * 220
# The likeliest token has a log-probability of -2.8, so 280 of them underflow even a float64.
FLAT, LONG = rotating([0.06] + [0.94 / 29] * 29), 280


@exercise("greedy_decode")
def test_greedy_takes_the_likeliest_token(check, draw):
    """Each new token is the likeliest, and the score sums their log-probabilities."""
    check.matches_reference(greedily(make_toy(draw, rugged(5)), 5), PAIR)


@exercise("greedy_decode", weight=2)
def test_greedy_stops_at_the_end_token(check, draw):
    """The end token stops the sequence, and counts in its tokens and its score."""
    toy = make_toy(draw, script=leading_to("ab.cd"))
    check.matches_reference(greedily(toy, 8, toy.end_id), PAIR)


@exercise("greedy_decode", weight=0.5)
def test_greedy_with_any_end_id(check, draw):
    """The end token may have id 0, or a large one."""
    for end_id in 0, 299:
        toy = make_toy(draw, rugged(8, 300), script=leading_to("cd.ab"), end_id=end_id)
        check.matches_reference(greedily(toy, 5, end_id), PAIR)


@exercise("greedy_decode", weight=0.5)
def test_greedy_ignores_an_end_token_in_the_prompt(check, draw):
    """An end token in the prompt ends nothing."""
    for prompt in "a.b", "ab.", ".":
        toy = make_toy(draw, script=leading_to("cd.a"), prompt=prompt)
        check.matches_reference(greedily(toy, 4, toy.end_id), PAIR)


@exercise("greedy_decode", weight=0.5)
def test_greedy_on_long_sequences(check, draw):
    """A prompt or a continuation may be long."""
    check.matches_reference(greedily(make_toy(draw, FLAT), LONG), PAIR)
    check.matches_reference(greedily(make_toy(draw, rugged(8), prompt=LONG_PROMPT), 3), PAIR)


@exercise("greedy_decode", weight=0.5, supporting=True)
def test_greedy_leaves_the_prompt_alone(check, draw):
    """The prompt is not modified."""
    check.unchanged(changing("greedy_decode", make_toy(draw), max_new_tokens=3))


@exercise("greedy_decode", weight=3)
def test_greedy_may_end_at_any_step(check, draw):
    """The end token may come first, last, or not in time."""
    for text, limit in (".ab", 3), ("abc.", 4), ("abc.", 3), ("aaaa.b", 20):
        toy = make_toy(draw, script=leading_to(text))
        check.matches_reference(greedily(toy, limit, toy.end_id), PAIR)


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
    """beam_width may exceed the size of the vocabulary."""
    check_beams(check, searching(make_toy(draw, rugged(5, vocab=4)), 6, 2))


@exercise("beam_search", weight=0.5)
def test_the_penalty_in_every_case(check, draw):
    """The penalty may be negative, and applies to a single beam or with no end token too."""
    toy = make_toy(draw, script=OVERTAKEN)
    check_beams(check, searching(toy, 4, 4, toy.end_id, -1.0))
    check_beams(check, searching(toy, 1, 4, toy.end_id, 1.0))
    check_beams(check, searching(toy, 2, 3, None, 0.5))


@exercise("beam_search")
def test_the_search_stops_when_all_have_finished(check, draw):
    """The search ends when all the beams have finished, and not before."""
    toy = make_toy(draw, script=THREE_ENDINGS)
    for width, limit in (3, 40), (3, 5), (3, 4), (2, 1):
        check_beams(check, searching(toy, width, limit, toy.end_id))
    toy = make_toy(draw, script=leading_to(".a"))
    check_beams(check, searching(toy, 1, 5, toy.end_id))


@exercise("beam_search", weight=0.5)
def test_impossible_candidates_are_dropped(check, draw):
    """Candidates of probability 0 are dropped, even when there is room for them."""
    toy = make_toy(draw, script=THREE_ENDINGS)
    check_beams(check, searching(toy, 5, 6, toy.end_id))
    check_beams(check, searching(make_toy(draw, script=forcing("abca")), 3, 4))


def single_token(draw):
    """A model whose vocabulary is one token, so that both axes of its logits may have size 1."""
    return make_toy(draw, steady([1]), prompt=".", end_id=0)


@exercise("beam_search", weight=0.5)
def test_beams_on_extreme_logits(check, draw):
    """Logits may be very high, very low or only one, and a tiny probability is not 0."""
    check_beams(check, searching(single_token(draw), 2, 2))
    for height in 150, -150:
        check_beams(check, searching(make_toy(draw, rugged(8), height=height), 2, 3))
    script = {"": {"a": 1, "b": 1e-52}, "a": {"c": 1}, "b": {"d": 1}}
    check_beams(check, searching(make_toy(draw, script=script), 3, 2))


@exercise("beam_search", weight=0.5)
def test_beams_with_an_end_id_of_zero(check, draw):
    """The end token may have id 0."""
    for script in OVERTAKEN, THREE_ENDINGS:
        check_beams(check, searching(make_toy(draw, script=script, end_id=0), 3, 4, 0, 1.0))


@exercise("beam_search", weight=0.5)
def test_beams_ignore_an_end_token_in_the_prompt(check, draw):
    """An end token in the prompt finishes no beam, and does not shorten one."""
    for prompt in "a.b", "ab.", ".":
        toy = make_toy(draw, script=THREE_ENDINGS, prompt=prompt)
        check_beams(check, searching(toy, 3, 4, toy.end_id, 1.0))


@exercise("beam_search", weight=0.5, supporting=True)
def test_beams_leave_the_prompt_alone(check, draw):
    """The prompt is not modified."""
    for width in 1, 3:
        check.unchanged(changing("beam_search", make_toy(draw), beam_width=width, max_new_tokens=3))


TWO_LANES = {"": {"a": 0.52, "b": 0.48}}


@exercise("beam_search", weight=0.5)
def test_beams_on_long_sequences(check, draw):
    """A prompt or a continuation may be long."""
    check_beams(check, searching(make_toy(draw, FLAT, script=TWO_LANES), 2, LONG))
    check_beams(check, searching(make_toy(draw, rugged(8), prompt=LONG_PROMPT), 2, 3))


@exercise("beam_search", weight=0.5)
def test_the_defaults_of_beam_search(check, draw):
    """By default there is no end token and no penalty, and nothing is kept between calls."""
    toys = [make_toy(draw, script=OVERTAKEN, end_id=end_id) for end_id in range(6)]
    check.matches_reference(lambda impl: [impl.beam_search(t.model, t.prompt, 3, 3) for t in toys])
    check.matches_reference(together(*(searching(toy, 2, 3) for toy in twins(draw))))


@exercise("filter_logits")
def test_temperature(check, draw):
    """The logits are divided by the temperature."""
    check.matches_reference(filtering(logits_of(draw, 4), 0.7))


@exercise("filter_logits", weight=2)
def test_top_k(check, draw):
    """Top-k keeps each row's k likeliest tokens, in their places."""
    check.matches_reference(filtering(logits_of(draw, 4), top_k=draw.integer(2, 6)))
    check.matches_reference(filtering(logits_of(draw, 4), top_k=1))


@exercise("filter_logits", weight=2)
def test_top_p(check, draw):
    """Top-p keeps each row's likeliest tokens, up to and including the one that reaches top_p."""
    check.matches_reference(filtering(logits_of(draw, 4), top_p=0.75))


@exercise("filter_logits", weight=3)
def test_the_three_steps_in_order(check, draw):
    """Temperature comes first, then top-k, then top-p on what is left."""
    check.matches_reference(filtering(logits_of(draw, 4, temperature=0.5), 0.5, 3, 0.75))


@exercise("filter_logits", weight=0.5)
def test_the_defaults_change_nothing(check, draw):
    """By default nothing is removed, however unlikely, and nothing is rescaled."""
    logits = draw(2, 120, scale=12)
    check.matches_reference(lambda impl: impl.filter_logits(logits))


@exercise("filter_logits", weight=1.5)
def test_any_leading_dimensions(check, draw):
    """There may be any number of leading dimensions, and each row is filtered by itself."""
    for leading in (), (1,), (2, 3), (3, 1, 2):
        logits = logits_of(draw, *leading, temperature=0.5)
        for top_k, top_p in (3, None), (None, 0.75), (3, 0.75):
            check.matches_reference(filtering(logits, 0.5, top_k, top_p))


@exercise("filter_logits", weight=0.5)
def test_a_top_k_above_the_vocabulary(check, draw):
    """A top_k above the vocabulary's size removes nothing, and the other steps still apply."""
    check.matches_reference(filtering(logits_of(draw, 4), 2.0, 8))
    check.matches_reference(filtering(logits_of(draw, 4), 1.0, 50, 0.75))
    check.matches_reference(filtering(draw(3, 1), 1.0, 2))


@exercise("filter_logits", weight=0.5)
def test_a_top_p_of_one(check, draw):
    """A top_p of 1 removes nothing, and the other steps still apply."""
    # Among so many rows, some running sums end just below 1 and some just above.
    logits = draw(100, 9).clamp(-2, 2)
    check.matches_reference(filtering(logits, 0.8, top_p=1.0))
    check.matches_reference(filtering(logits_of(draw, 4), 2.0, 3, 1.0))


@exercise("filter_logits", weight=0.5)
def test_extreme_logits(check, draw):
    """Logits may be 0, far from 0 or already -inf, and the temperature may be extreme."""
    sparse = logits_of(draw, 4, rows=[[0.5, 0.3, 0.2, 0, 0, 0], [1, 0, 0, 0, 0, 0]])
    for top_k, top_p in (None, None), (2, None), (5, None), (None, 0.75), (5, 1.0):
        check.matches_reference(filtering(sparse, 1.0, top_k, top_p))
    whole_numbers = torch.tensor([[1.0, 0, -3, -1], [-2, 0, -1, -4]])
    check.matches_reference(filtering(whole_numbers, 1.0, 3, 0.85))
    for temperature, top_p in (1e-4, 0.85), (1e-12, None), (1e3, 0.85):
        check.matches_reference(filtering(whole_numbers, temperature, 3, top_p))
    for height in 300, -300:
        check.matches_reference(filtering(whole_numbers + height, 1.0, 3, 0.85))


@exercise("filter_logits", weight=0.5)
def test_any_dtype_and_layout(check, draw):
    """The result keeps the logits' dtype, and they need not be contiguous in memory."""
    precise = logits_of(draw, 4).double() + draw(4, 1, dtype=torch.float64)
    check.matches_reference(filtering(precise, 1.0, 4, 0.85), rtol=1e-9, atol=1e-9)
    check.matches_reference(filtering(logits_of(draw, 4).half(), 2.0, 3), rtol=2e-3)
    check.matches_reference(filtering(logits_of(draw, 2, 3).transpose(0, 1), 1.0, 4, 0.85))


def changing_logits(logits, temperature, top_k, top_p):
    settings = {"temperature": temperature, "top_k": top_k, "top_p": top_p}
    return lambda impl: changed_arguments(impl.filter_logits, logits=logits, **settings)


@exercise("filter_logits", weight=0.5, supporting=True)
@pytest.mark.parametrize("temperature", [1.0, 2.0])
def test_filtering_leaves_the_logits_alone(check, draw, temperature):
    """The logits are not modified."""
    for top_k, top_p in (3, None), (None, 0.75):
        check.unchanged(changing_logits(logits_of(draw, len(ROWS)), temperature, top_k, top_p))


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
    for filters in {}, {"top_k": 9, "top_p": 0.95}:
        runs = [sampling(toy, each, 1, 20, **filters) for each in (seed, seed, seed + 1)]
        first, again, other = check.run(together(*runs))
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


@exercise("sample_decode", weight=0.5)
def test_sampling_with_any_end_id(check, draw):
    """The end token may have id 0 or a large one, and with None there is none."""
    for end_id in 0, 299:
        toy = make_toy(draw, rugged(8, 300), script=forcing("cd.ab"), end_id=end_id)
        for eos_id in end_id, None:
            check_forced(check, sampling(toy, draw.seed(), 1, 5, eos_id))


@exercise("sample_decode", weight=0.5)
def test_sampling_ignores_an_end_token_in_the_prompt(check, draw):
    """An end token in the prompt ends nothing."""
    for prompt in "a.b", "ab.", ".":
        toy = make_toy(draw, script=forcing("cd.a"), prompt=prompt)
        check_forced(check, sampling(toy, draw.seed(), 1, 4, toy.end_id))


def twins(draw, languages=None):
    """Two different models with the same prompt."""
    return [
        make_toy(draw, language, prompt=".", end_id=1)
        for language in languages or (rugged(8), rugged(9))
    ]


@exercise("sample_decode", weight=0.5)
def test_sampling_keeps_nothing_and_changes_nothing(check, draw):
    """The prompt is not modified, and nothing is kept from one call to the next."""
    toys, seed = twins(draw, (steady([1, 0, 0]), steady([0, 1, 0]))), draw.seed()

    def probe(impl):
        generator = torch.Generator().manual_seed(seed)
        results = [impl.sample_decode(toy.model, toy.prompt, 3, generator) for toy in toys]
        return {"the prompts afterwards": [toy.prompt for toy in toys], "the results": results}

    check.matches_reference(probe)
