"""Hidden tests: more inputs, and no rule that the docstrings do not state."""

import math
from collections import Counter

import pytest
import torch
from test_public import LONG, LONG_PROMPT, single_token, twins

from headwork.checks import exercise

from probes import (
    OVERTAKEN,
    PAIR,
    THREE_ENDINGS,
    check_beams,
    check_forced,
    check_shares,
    filtering,
    forcing,
    greedily,
    leading_to,
    log_chance,
    logits_of,
    make_toy,
    new_texts,
    rotating,
    rugged,
    sampling,
    searching,
    steady,
    tally,
    together,
)

# The two likeliest tokens have the same chance at every step, and the rest are far behind.
TIED = rotating([0.4, 0.4, 0.1, 0.1])


@exercise("greedy_decode", weight=2)
def test_greedy_on_other_models(check, draw):
    """Other vocabularies work, and so does a prompt or a limit of one token."""
    for vocab, prompt, limit in (9, "d", 12), (2, "aaaaaa", 3), (20, "ab", 4), (5, "c", 1):
        toy = make_toy(draw, rugged(8, vocab), prompt=prompt)
        check.matches_reference(greedily(toy, limit), PAIR)


@exercise("greedy_decode", weight=0.5)
def test_greedy_has_no_end_token_by_default(check, draw):
    """By default no token ends a sequence, and nothing is kept from one call to the next."""
    toys = [make_toy(draw, script=leading_to("c.ab"), end_id=end_id) for end_id in range(6)]
    check.matches_reference(lambda impl: [impl.greedy_decode(t.model, t.prompt, 4) for t in toys])
    check.matches_reference(together(*(greedily(toy, 3) for toy in twins(draw))))


@exercise("greedy_decode", weight=0.5)
def test_greedy_on_extreme_logits(check, draw):
    """Logits may be very high, very low or tied, and there may be only one."""
    check.matches_reference(greedily(single_token(draw), 2), PAIR)
    for height in 150, -150:
        check.matches_reference(greedily(make_toy(draw, rugged(8), height=height), 4), PAIR)
    toy = make_toy(draw, TIED)
    tokens, log_prob = check.run(greedily(toy, 4))
    new_texts(check, toy, [tokens], 4)
    check.equal(log_prob, log_chance(toy, tokens), "log_prob")
    check.equal(log_prob, 4 * math.log(0.4), "log_prob")


@exercise("beam_search", weight=2)
def test_other_widths_and_limits(check, draw):
    """Any width, limit and prompt works, down to one of each."""
    for name, prompt, width, limit in (8, "d", 1, 6), (9, "abcdeab", 2, 4), (10, "ca", 5, 7):
        toy = make_toy(draw, rugged(name, vocab=8), prompt=prompt)
        check_beams(check, searching(toy, width, limit))


@exercise("beam_search", weight=3)
def test_beams_finish_at_different_steps(check, draw):
    """Finished and unfinished beams compete at every step, and both are returned."""
    for name in range(11, 19):
        toy = make_toy(draw, rugged(name, vocab=5))
        check_beams(check, searching(toy, 2 + name % 3, 3 + name % 4, toy.end_id))


@exercise("beam_search", weight=2.5)
@pytest.mark.parametrize("length_penalty", [0.6, 2.0])
def test_other_length_penalties(check, draw, length_penalty):
    """The penalty counts the new tokens of each beam, finished or not, after the search."""
    for name in 21, 23, 24, 27, 28:
        toy = make_toy(draw, rugged(name, vocab=5))
        check_beams(check, searching(toy, 4, 4, toy.end_id, length_penalty))


@exercise("beam_search")
def test_an_overtaken_beam_is_gone(check, draw):
    """A finished beam that loses its place frees it, and never comes back."""
    toy = make_toy(draw, script=OVERTAKEN)
    for limit in 3, 5, 7:
        check_beams(check, searching(toy, 2, limit, toy.end_id))


@exercise("beam_search", weight=0.5)
def test_one_beam_may_supply_all_the_survivors(check, draw):
    """All the survivors may extend one beam, however wide the search or large the vocabulary."""
    spread = {chr(ord("a") + index): (100 + index) / 7770 for index in range(60)}
    script = {"": {"a": 0.999, "b": 0.001}, "a": spread}
    check_beams(check, searching(make_toy(draw, rugged(8, 70), script=script), 55, 2))
    toy = make_toy(draw, rugged(8, 300), script=THREE_ENDINGS, end_id=299)
    check_beams(check, searching(toy, 2, 4, toy.end_id))


@exercise("beam_search", weight=0.5)
def test_a_width_above_the_number_of_sequences(check, draw):
    """A beam wider than the vocabulary fills up over several steps, or never does."""
    toy = make_toy(draw, rugged(8, vocab=3), prompt="ab")
    for width, limit, eos_id in (5, 1, None), (7, 4, None), (40, 3, toy.end_id):
        check_beams(check, searching(toy, width, limit, eos_id))


@exercise("beam_search", weight=0.5)
def test_tied_candidates(check, draw):
    """Tied candidates may be chosen in any way, but each only once."""
    toy = make_toy(draw, TIED)
    beams = check.run(searching(toy, 3, 3))
    check.equal([score for _, score in beams], [3 * math.log(0.4)] * 3, "the list of scores")
    texts = new_texts(check, toy, [tokens for tokens, _ in beams], 3)
    check.that(len(set(texts)) == 3, "the same sequence is returned twice")
    for tokens, score in beams:
        check.equal(score, log_chance(toy, tokens), "a score")


@exercise("filter_logits", weight=1.5)
def test_every_top_k(check, draw):
    """Top-k works from 1 up to the size of the vocabulary, at any temperature."""
    logits = logits_of(draw, 7)
    for temperature, top_k in (1.0, 1), (0.5, 2), (3.0, 6), (1.5, 7):
        check.matches_reference(filtering(logits, temperature, top_k))


@exercise("filter_logits", weight=2)
def test_top_p_after_the_temperature(check, draw):
    """Top-p measures the probabilities that the temperature gives."""
    for temperature, top_p in (0.4, 0.85), (2.5, 0.6), (1.2, 0.91):
        logits = logits_of(draw, 4, temperature=temperature)
        check.matches_reference(filtering(logits, temperature, top_p=top_p))


@exercise("filter_logits", weight=3)
def test_top_p_after_top_k(check, draw):
    """Top-p measures the probabilities of what top-k leaves, scaled to sum to 1 again."""
    for temperature, top_k, top_p in (0.5, 2, 0.6), (1.0, 4, 0.85), (3.0, 5, 0.75), (1.0, 2, 0.97):
        logits = logits_of(draw, 4, temperature=temperature)
        check.matches_reference(filtering(logits, temperature, top_k, top_p))


@exercise("filter_logits", weight=0.5)
def test_a_small_top_p(check, draw):
    """However small top_p is, the likeliest token stays."""
    for top_p in 0.3, 1e-4, 1e-9:
        check.matches_reference(filtering(logits_of(draw, 4), top_p=top_p))


@exercise("filter_logits", weight=0.5)
def test_the_cut_is_exact(check, draw):
    """The cut falls in the right place in a large vocabulary, and when top_p is near a sum."""
    ratio, vocab = 0.998, 1_500
    row = [(1 - ratio) * ratio**rank / (1 - ratio**vocab) for rank in range(vocab)]
    logits, kept = logits_of(draw, 2, rows=[row]), draw.integer(1_050, 1_150)
    check.matches_reference(filtering(logits, top_p=sum(row[:kept]) + row[kept] / 2))
    check.matches_reference(filtering(logits, top_k=kept))
    for top_p in 0.6099, 0.6101, 0.9905:
        check.matches_reference(filtering(logits_of(draw, 4), top_p=top_p))


@exercise("filter_logits", weight=0.5)
def test_tied_logits(check, draw):
    """Tokens that tie at the cut may stay or go, as long as enough of them stay."""
    logits = torch.tensor(draw.shuffled([3.0, 2.0, 2.0, 2.0, 1.0, 1.0]))
    # The probabilities are 0.42, three times 0.15 and twice 0.06, so both filters need three.
    for top_k, top_p in (3, None), (None, 0.65):
        ranked = check.run(filtering(logits, 1.0, top_k, top_p))
        kept = ranked > -math.inf
        check.equal(ranked, logits.where(kept, -math.inf))
        survivors = sorted(logits[kept].tolist())
        check.that(survivors in ([2, 2, 3], [2, 2, 2, 3]), f"the logits kept are {survivors}")


def sampled(check, draw, toy, calls, max_new_tokens, eos_id=None, **settings):
    """Well-formed sequences from one generator, whose seed repeats them."""
    seed = draw.seed()
    runs = [sampling(toy, seed, n, max_new_tokens, eos_id, **settings) for n in (calls, calls // 8)]
    sequences, again = check.run(together(*runs))
    new_texts(check, toy, sequences, max_new_tokens, eos_id)
    check.that(again == sequences[: len(again)], "the same seed gave different tokens")
    return sequences


@exercise("sample_decode", weight=2.5)
def test_sampling_at_other_temperatures(check, draw):
    """A high temperature draws unlikely tokens more often, and a low one less often."""
    for likeliest, other, temperature in (0.3, 0.07, 0.5), (0.98, 0.002, 2.0):
        toy = make_toy(draw, rotating([likeliest] + [other] * 10))
        sequences = sampled(check, draw, toy, 25, 12, temperature=temperature)
        odds = (likeliest / other) ** (1 / temperature)
        check_shares(
            check, toy, sequences, {likeliest: odds / (odds + 10), other: 10 / (odds + 10)}
        )


@exercise("sample_decode", weight=1.5)
@pytest.mark.parametrize("setting", [{"top_k": 3}, {"top_p": 0.7}], ids=["top_k", "top_p"])
def test_sampling_with_one_filter(check, draw, setting):
    """Draws come from the tokens that a filter keeps, in proportion, and from no other."""
    toy = make_toy(draw, rotating([0.06, 0.54, 0.07, 0.1, 0.065, 0.11, 0.055]))
    sequences = sampled(check, draw, toy, 16, 12, **setting)
    check_shares(check, toy, sequences, {p: p / 0.75 for p in (0.54, 0.11, 0.1)})


@exercise("sample_decode", weight=5)
def test_whole_sequences(check, draw):
    """Sequences end at the end token or the limit, each as often as the model says."""
    # A temperature of 0.5 squares the odds: 3 to 1 becomes 90% to 10%.
    script = {text: {"a": 0.75, ".": 0.25} for text in ("", "a", "aa")}
    toy = make_toy(draw, script=script)
    sequences = sampled(check, draw, toy, 240, 3, toy.end_id, temperature=0.5)
    texts = Counter(new_texts(check, toy, sequences, 3, toy.end_id))
    shares = {".": 0.1, "a.": 0.09, "aa.": 0.081, "aaa": 0.729}
    check.that(texts.keys() <= shares.keys(), "a sequence of probability 0 was drawn")
    for text, share in shares.items():
        check.share(texts[text], 240, share, f"the sequences were one whose chance is {share:g}")


@exercise("sample_decode", weight=3)
def test_no_draws_are_used_again(check, draw):
    """No stretch of draws comes back, within a call, in a later one or with the next seed."""
    # Fewer than 10^5 pairs of stretches, each equal with a chance of about 40^-10.
    toy = make_toy(draw, steady([(100 + index) / 4780 for index in range(40)]))
    seed = draw.seed()
    sequences = check.run(sampling(toy, seed, 2, 100)) + check.run(sampling(toy, seed + 1, 1, 100))
    texts = new_texts(check, toy, sequences, 100)
    stretches = [text[start : start + 10] for text in texts for start in range(91)]
    check.that(len(set(stretches)) == len(stretches), "the same ten tokens were drawn twice")


@exercise("sample_decode")
def test_rare_tokens_are_drawn_by_default(check, draw):
    """By default nothing is filtered and nothing ends a sequence: rare tokens have their share."""
    toy, seed = make_toy(draw, rotating([0.016] * 60 + [0.002] * 20), end_id=0), draw.seed()
    model, prompt = toy.model, toy.prompt

    def probe(impl):
        generator = torch.Generator().manual_seed(seed)
        return [impl.sample_decode(model, list(prompt), 30, generator) for _ in range(20)]

    sequences = check.run(probe)
    new_texts(check, toy, sequences, 30)
    check_shares(check, toy, sequences, {0.016: 0.96, 0.002: 0.04})
    # A thousand tiny chances add up, and a thousand chances of 0 do not.
    toy = make_toy(draw, steady([0.0005] * 1000 + [0.5]))
    sequences = check.run(sampling(toy, draw.seed(), 1, 50))
    new_texts(check, toy, sequences, 50)
    drawn = tally(toy, sequences)
    check.share(drawn[0.5], drawn.total(), 0.5, "the draws were of the likeliest token")
    # Every call has the same prefixes, so the model has little to work out.
    check_forced(check, sampling(make_toy(draw, steady([0] * 1000 + [1])), draw.seed(), 20, 10))


@exercise("sample_decode", weight=2)
def test_sampling_may_end_at_any_step(check, draw):
    """The end token may come first, last, or not in time."""
    for text, limit in (".ab", 3), ("abc.", 4), ("abc.", 3), ("ab", 1):
        toy = make_toy(draw, script=forcing(text))
        check_forced(check, sampling(toy, draw.seed(), 2, limit, toy.end_id))


@exercise("sample_decode", weight=0.5)
def test_sampling_with_extreme_settings(check, draw):
    """Logits, settings and sizes may be extreme, and the filters may remove the end token too."""
    check_forced(check, sampling(single_token(draw), draw.seed(), 1, LONG))
    for height in 150, -1e5:
        toy = make_toy(draw, script=leading_to("abcd"), height=height)
        check_forced(check, sampling(toy, draw.seed(), 3, 4, temperature=0.005))
    toy = make_toy(draw, rotating([1, 0, 0, 0, 0, 0]), prompt=LONG_PROMPT)
    check_forced(check, sampling(toy, draw.seed(), 1, 6, None, 50.0, 99, 1.0))
    toy = make_toy(draw, steady([0.3, 0.4, 0.1, 0.2]))
    for setting in {"top_k": 1}, {"top_p": 0.01}:
        check_forced(check, sampling(toy, draw.seed(), 1, 30, toy.end_id, **setting))


@exercise("sample_decode", weight=0.5)
def test_sampling_at_a_tiny_temperature(check, draw):
    """Even at a very low temperature, logits that are close enough share the draws."""
    toy = make_toy(draw, rotating([0.5] + [0.05] * 10), scale=1e-4)
    sequences = check.run(sampling(toy, draw.seed(), 10, 20, temperature=1e-4))
    new_texts(check, toy, sequences, 20)
    drawn = tally(toy, sequences)
    check.share(drawn[0.5], drawn.total(), 0.5, "the draws were of the likeliest token")
