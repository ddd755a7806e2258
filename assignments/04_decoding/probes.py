"""Toy models, probes that several tests share, and the telltales on which known mistakes show.

A toy speaks a language of letters, with "." for the end token. Its probabilities are fixed, and
hold no near-ties where a tie would matter. The seed decides which id each letter gets, and how far
the logits are from being normalised.
"""

import hashlib
import itertools
import math
from collections import Counter
from types import SimpleNamespace

import torch

from headwork.checks import attempt, changed_arguments, telltale

PAIR = ("tokens", "log_prob")
MAX_PREFIXES = 4_000  # several times what any test needs


def noise(text, count):
    """``count`` numbers between 0 and 1, which change with every letter of ``text``."""
    digest = hashlib.shake_128(text.encode()).digest(2 * count)
    return [(256 * high + low) / 2**16 for high, low in zip(digest[::2], digest[1::2], strict=True)]


def rugged(name, vocab=6):
    """A language in which every text has probabilities of its own for the next letter."""

    def language(text):
        weights = [20**number for number in noise(f"{name} {text}", vocab)]
        whole = sum(weights)
        return [weight / whole for weight in weights]

    return language


def rotating(chances):
    """A language with the same probabilities at every step; the text decides who gets which."""

    def language(text):
        turn = int(noise(text, 1)[0] * len(chances))
        return chances[turn:] + chances[:turn]

    return language


def steady(chances):
    """A language that ignores the text, so that draws which depend on each other show."""
    return lambda text: chances


def make_toy(draw, language=None, *, script=None, prompt="bca", end_id=None, height=0, scale=1):
    """A model with its ``prompt`` and ``end_id``, and the ``chance`` that it gives a token.

    ``script`` maps the text after the prompt to the next letter's probabilities, in place of the
    language's. ``height`` is added to every logit, and ``scale`` multiplies the sum.
    """
    language = language or rugged("unscripted")
    vocab = len(language(""))
    letters = draw.shuffled([chr(ord("a") + index) for index in range(vocab - 1)])
    letters.insert(draw.integer(1, vocab) if end_id is None else end_id, ".")
    places = [0 if letter == "." else 1 + ord(letter) - ord("a") for letter in letters]
    script = {prompt + text: row for text, row in (script or {}).items()}
    salt, known = draw.seed(), {}

    def spell(tokens):
        if min(tokens) < 0 or max(tokens) >= vocab:
            raise ValueError(f"the model's token ids run from 0 to {vocab - 1}")
        return "".join([letters[token] for token in tokens])

    def chances_after(text):
        if text in script:
            return [script[text].get(letter, 0) for letter in letters]
        row = language(text)
        return [row[place] for place in places]

    def logits_after(prefix):
        if prefix not in known:
            if len(known) >= MAX_PREFIXES:
                raise RuntimeError("the model was asked about far more prefixes than are needed")
            offset = height + hash((salt, prefix)) % 1009 / 100 - 5
            chances = chances_after(spell(prefix))
            known[prefix] = [(math.log(p) + offset) * scale if p else -math.inf for p in chances]
        return known[prefix]

    def model(prefixes):
        if not isinstance(prefixes, torch.Tensor) or prefixes.dtype != torch.long:
            kind = getattr(prefixes, "dtype", type(prefixes).__name__)
            raise TypeError(f"the model takes a long tensor, not a {kind}")
        if prefixes.dim() != 2 or not prefixes.numel():
            shape = list(prefixes.shape)
            raise ValueError(f"the model takes [n, length], both at least 1, not {shape}")
        rows = [logits_after(tuple(prefix)) for prefix in prefixes.tolist()]
        return torch.tensor(rows, dtype=torch.float32)

    return SimpleNamespace(
        model=model,
        prompt=[letters.index(letter) for letter in prompt],
        end_id=letters.index("."),
        spell=spell,
        chance=lambda prefix, token: chances_after(spell(prefix))[token],
    )


def leading_to(text):
    """A script in which each letter of ``text`` is in turn the likeliest, by a varying margin."""
    script = {}
    for index, letter in enumerate(text):
        rival, chance = "b" if letter == "a" else "a", 0.55 + index % 5 / 20
        script[text[:index]] = {letter: chance, rival: 0.95 - chance, "e": 0.05}
    return script


def forcing(text):
    """A script that allows nothing but ``text``."""
    return {text[:index]: {letter: 1} for index, letter in enumerate(text)}


# "b." finishes at the second step, in second place. At the third, two longer beams overtake it.
OVERTAKEN = {
    "": {"a": 0.7, "b": 0.25, ".": 0.05},
    "a": {"c": 0.9, "d": 0.06, ".": 0.04},
    "b": {".": 0.84, "a": 0.16},
    "ac": {"a": 0.55, "d": 0.4, ".": 0.05},
    "aca": {".": 0.6, "b": 0.4},
    "acd": {"b": 0.7, "c": 0.3},
}
# Three sequences of different lengths, and nothing else.
THREE_ENDINGS = {
    "": {".": 0.42, "a": 0.58},
    "a": {"b": 1},
    "ab": {".": 0.55, "c": 0.45},
    "abc": {"d": 1},
    "abcd": {".": 1},
}


def greedily(toy, max_new_tokens, eos_id=None):
    model, prompt = toy.model, toy.prompt
    return lambda impl: impl.greedy_decode(model, list(prompt), max_new_tokens, eos_id)


def searching(toy, beam_width, max_new_tokens, eos_id=None, length_penalty=0.0):
    model, prompt = toy.model, toy.prompt
    return lambda impl: impl.beam_search(
        model, list(prompt), beam_width, max_new_tokens, eos_id, length_penalty
    )


def check_beams(check, probe):
    """Demand the reference's beams, and say in words which part differs."""
    beams, expected = check.both(probe)
    check.that(isinstance(beams, list), "the result is not a list of beams")
    check.equal(len(beams), len(expected), "the number of beams")
    for rank, (beam, (tokens, score)) in enumerate(zip(beams, expected, strict=True), start=1):
        check.that(isinstance(beam, list) and len(beam) == 2, f"beam {rank} is not a pair")
        check.equal(beam[0], tokens, f"beam {rank}'s sequence")
        check.equal(beam[1], score, f"beam {rank}'s score")


# The running sums of these rows stay clear of every top_p that the tests use.
ROWS = [
    [0.37, 0.24, 0.16, 0.10, 0.07, 0.04, 0.02],
    [0.21, 0.18, 0.16, 0.14, 0.125, 0.105, 0.08],
    [0.82, 0.07, 0.04, 0.028, 0.02, 0.013, 0.009],
    [0.47, 0.40, 0.05, 0.035, 0.02, 0.015, 0.01],
]


def logits_of(draw, *leading, rows=ROWS, temperature=1.0):
    """Logits whose softmax at ``temperature`` is each of ``rows`` in turn, in a random order."""
    chances = [draw.shuffled(rows[index % len(rows)]) for index in range(math.prod(leading))]
    logits = torch.tensor(chances).log().view(*leading, -1) + draw(*leading, 1, scale=3)
    return logits * temperature


def filtering(logits, temperature=1.0, top_k=None, top_p=None):
    return lambda impl: impl.filter_logits(logits, temperature, top_k, top_p)


def sampling(
    toy, seed, calls, max_new_tokens, eos_id=None, temperature=1.0, top_k=None, top_p=None
):
    """Several calls that share one generator."""
    model, prompt = toy.model, toy.prompt

    def probe(impl):
        generator = torch.Generator().manual_seed(seed)
        settings = max_new_tokens, generator, eos_id, temperature, top_k, top_p
        return [impl.sample_decode(model, list(prompt), *settings) for _ in range(calls)]

    return probe


def check_forced(check, probe):
    """Demand the reference's tokens from each call, where the draws leave no choice."""
    for tokens, expected in zip(*check.both(probe), strict=True):
        check.equal(tokens, expected)


def new_texts(check, toy, sequences, max_new_tokens, eos_id=None):
    """What follows the prompt in each sequence, which must begin and stop where it should."""
    start = len(toy.prompt)
    for tokens in sequences:
        is_list = isinstance(tokens, list) and all(type(token) is int for token in tokens)
        check.that(is_list, "the result is not a list of ints")
        check.equal(tokens[:start], toy.prompt, "the start of the result")
        new = tokens[start:]
        check.that(eos_id not in new[:-1], f"the new tokens {new} go on after the end token")
        check.that(
            len(new) == max_new_tokens or (len(new) < max_new_tokens and new[-1:] == [eos_id]),
            f"there are {len(new)} new tokens, and the limit is {max_new_tokens}",
        )
    return [toy.spell(tokens[start:]) for tokens in sequences]


def tally(toy, sequences):
    """How many of the new tokens had each probability under the model."""
    return Counter(
        toy.chance(tokens[:index], tokens[index])
        for tokens in sequences
        for index in range(len(toy.prompt), len(tokens))
    )


def log_chance(toy, tokens):
    """The log-probability of the new tokens under the model."""
    return sum(math.log(chance) for chance in tally(toy, [tokens]).elements())


def check_shares(check, toy, sequences, shares):
    """``shares`` maps a probability under the model to its due share of the draws."""
    drawn = tally(toy, sequences)
    for chance in sorted(drawn.keys() - shares.keys()):
        check.that(False, f"a token of probability {chance:g} was drawn; it should never be")
    for chance, share in shares.items():
        what = f"the draws were of a token to which the model gave {chance:g}"
        check.share(drawn[chance], drawn.total(), share, what)


# Telltales are plain on purpose, and each one after the first adds a single feature.


def together(*probes):
    return lambda impl: [probe(impl) for probe in probes]


def changing(name, toy, **arguments):
    """A probe that names the arguments which a decoder modifies."""
    model, prompt = toy.model, toy.prompt
    return lambda impl: changed_arguments(
        getattr(impl, name), model=model, prompt=list(prompt), **arguments
    )


@telltale("greedy_decode")
def greedy_plain(draw):
    return together(*(greedily(make_toy(draw, rugged(name)), 6) for name in (1, 2)))


@telltale("greedy_decode")
def greedy_tokens(draw):
    plain = greedy_plain(draw)
    return lambda impl: [tokens for tokens, _ in plain(impl)]


@telltale("greedy_decode")
def greedy_with_a_position_axis(draw):
    """The tokens when the logits are ``[n, 1, vocab]``, and whether the extra axis matters."""
    toy = make_toy(draw, rugged(1))

    def probe(impl):
        usual, extra = (
            attempt(lambda model=model: impl.greedy_decode(model, list(toy.prompt), 6)[0])
            for model in (toy.model, lambda prefixes: toy.model(prefixes)[:, None])
        )
        return extra, usual != extra

    return probe


@telltale("greedy_decode")
def greedy_ending(draw):
    toy = make_toy(draw, script=leading_to("cd.ab"))
    return together(greedily(toy, 5), greedily(toy, 5, toy.end_id))


@telltale("greedy_decode")
def greedy_ending_with_zero(draw):
    toy = make_toy(draw, script=leading_to("cd.ab"), end_id=0)
    return together(greedy_ending(draw), greedily(toy, 5, 0))


@telltale("greedy_decode")
def greedy_after_an_end(draw):
    toy = make_toy(draw, script=leading_to("cdab"), prompt="ab.")
    return together(greedy_ending(draw), greedily(toy, 4, toy.end_id))


@telltale("greedy_decode")
def greedy_arguments(draw):
    return changing("greedy_decode", make_toy(draw), max_new_tokens=3)


@telltale("beam_search")
def beams_plain(draw):
    return together(*(searching(make_toy(draw, rugged(name)), 3, 5) for name in (1, 2, 3)))


@telltale("beam_search")
def beams_and_their_scores(draw):
    """The lengths and scores, and whether each score is that of the tokens beside it."""
    toy = make_toy(draw, rugged(1))
    search = searching(toy, 4, 2)  # a third step would show the model the mixed-up tokens

    def probe(impl):
        beams = search(impl)
        errors = [float(score) - log_chance(toy, tokens) for tokens, score in beams]
        return [(len(tokens), float(score)) for tokens, score in beams], math.hypot(*errors) < 0.01

    return probe


@telltale("beam_search")
def beams_ending(draw):
    toys = [make_toy(draw, rugged(name)) for name in (1, 2, 3, 4)]
    overtaken = make_toy(draw, script=OVERTAKEN)
    return together(
        searching(toys[0], 3, 5),
        searching(overtaken, 2, 4, overtaken.end_id),
        *(searching(toy, 3, 5, toy.end_id) for toy in toys),
    )


@telltale("beam_search")
def beams_of_three_lengths(draw):
    toy = make_toy(draw, script=THREE_ENDINGS)
    search = searching(toy, 3, 4, toy.end_id)
    return lambda impl: [(len(tokens), float(score)) for tokens, score in search(impl)]


@telltale("beam_search")
def beams_penalised(draw):
    toys = [make_toy(draw, rugged(name)) for name in (1, 2, 3, 4)]
    probes = [searching(toy, 3, 5, toy.end_id, penalty) for toy in toys for penalty in (0.0, 1.5)]
    return lambda impl: [attempt(lambda probe=probe: probe(impl)) for probe in probes]


@telltale("beam_search")
def beams_ending_with_zero(draw):
    toys = [make_toy(draw, rugged(2), end_id=end_id) for end_id in (0, 4)]
    return together(*(searching(toy, 3, 5, toy.end_id) for toy in toys))


@telltale("beam_search")
def beams_after_an_end(draw):
    toys = [make_toy(draw, rugged(2), prompt=prompt) for prompt in ("bca", "bc.")]
    return together(*(searching(toy, 3, 5, toy.end_id) for toy in toys))


@telltale("beam_search")
def beams_wide(draw):
    toy = make_toy(draw, rugged(1, vocab=4))
    narrow, wide = searching(toy, 3, 3), searching(toy, 7, 3)

    def probe(impl):
        beams = attempt(lambda: wide(impl))
        return narrow(impl), "raised" if isinstance(beams, str) else len(beams)

    return probe


@telltale("beam_search")
def beams_impossible(draw):
    plain = searching(make_toy(draw, rugged(1)), 3, 5)
    forced = searching(make_toy(draw, script=forcing("ab")), 3, 2)
    return lambda impl: (plain(impl), [float(score) for _, score in forced(impl)])


@telltale("filter_logits")
def tempered(draw):
    return filtering(logits_of(draw, 4), 0.5)


@telltale("filter_logits")
def three_best(draw):
    return filtering(logits_of(draw, 4), top_k=3)


@telltale("filter_logits")
def three_best_with_any_fill(draw):
    plain = three_best(draw)
    return lambda impl: (plain(impl).clamp(min=-100), plain(impl).isinf())


@telltale("filter_logits")
def nucleus(draw):
    return together(*(filtering(logits_of(draw, 4), top_p=p) for p in (0.85, 0.91)))


@telltale("filter_logits")
def both_filters(draw):
    logits = logits_of(draw, 4)
    return together(nucleus(draw), *(filtering(logits, 1.0, 3, p) for p in (0.6, 0.75)))


@telltale("filter_logits")
def tempered_nucleus(draw):
    return together(nucleus(draw), filtering(logits_of(draw, 4, temperature=3), 3.0, top_p=0.75))


@telltale("filter_logits")
def filter_health(draw):
    """Whether the plain case is right, and which of the special ones go wrong."""
    logits, cube = logits_of(draw, 4), logits_of(draw, 2, 3)

    def probe(impl):
        def crashes(*arguments):
            return isinstance(attempt(lambda: impl.filter_logits(*arguments)), str)

        return {
            "plain": impl.filter_logits(logits.clone(), 1.0, 4, 0.75),
            "wide": crashes(logits.clone(), 1.0, 20),
            "axes": crashes(cube, 1.0, 4, 0.75) or crashes(logits[0].clone(), 1.0, 4, 0.75),
            "changed": any(
                changed_arguments(impl.filter_logits, logits=logits.clone(), t=t, k=4, p=0.75)
                for t in (1.0, 2.0)
            ),
        }

    return probe


@telltale("sample_decode")
def no_choice(draw):
    return sampling(make_toy(draw, rotating([1] + [0] * 8)), draw.seed(), 1, 8)


@telltale("sample_decode")
def one_survivor(draw):
    return sampling(make_toy(draw, rugged(1)), draw.seed(), 1, 12, top_k=1)


@telltale("sample_decode")
def signs_of_logits(draw):
    """Whether it crashes when all the logits are positive, and when all are negative."""
    runs = [sampling(make_toy(draw, height=height), 0, 1, 3) for height in (15, -15)]
    return lambda impl: [isinstance(attempt(lambda run=run: run(impl)), str) for run in runs]


@telltale("sample_decode")
def no_choice_but_to_end(draw):
    toy = make_toy(draw, script=forcing("cd.ab"))
    return together(*(sampling(toy, 0, 1, 5, eos_id) for eos_id in (None, toy.end_id)))


@telltale("sample_decode")
def no_choice_but_zero(draw):
    toy = make_toy(draw, script=forcing("cd.ab"), end_id=0)
    return together(no_choice_but_to_end(draw), sampling(toy, 0, 1, 5, 0))


@telltale("sample_decode")
def sampler_arguments(draw):
    toy = make_toy(draw)
    model, prompt = toy.model, toy.prompt

    def probe(impl):
        given = list(prompt)
        impl.sample_decode(model, given, 3, torch.Generator())
        return given == prompt

    return probe


@telltale("sample_decode")
def sources_of_chance(draw):
    """Which pairs of runs are equal, and how often a token repeats the one before it."""
    chances = [(30 + index) / 426 for index in range(12)]
    toy = make_toy(draw, steady(chances))
    runs = [sampling(toy, seed, calls, 24) for seed, calls in ((1, 4), (1, 1), (2, 1))]

    def probe(impl):
        sequences, [again], [other] = (run(impl) for run in runs)
        pairs = [pair for tokens in sequences for pair in itertools.pairwise(tokens[3:])]
        drawn = tally(toy, [*sequences, other])
        return {
            "likeliest": drawn[chances[-1]] / drawn.total(),
            "same_seed": int(again == sequences[0]),
            "other_seed": int(other == sequences[0]),
            "next_call": int(sequences[1] == sequences[0]),
            "repeats": sum(a == b for a, b in pairs) / len(pairs),
        }

    return probe


@telltale("sample_decode")
def effects_of_settings(draw):
    """The likeliest token's share at each temperature, and the share that a filter should remove.

    In ``restored`` the logits are five times as large, and the temperature makes up for that.
    """
    language = steady([0.7, 0.05] + [0.025] * 10)
    toy, steep = make_toy(draw, language), make_toy(draw, language, scale=5)
    restored = sampling(steep, 4, 4, 20, temperature=5.0)
    plain, hot = (sampling(toy, 1, 8, 20, temperature=t) for t in (1.0, 5.0))
    top_k, top_p = sampling(toy, 2, 3, 20, top_k=2), sampling(toy, 3, 3, 20, top_p=0.72)

    def probe(impl):
        def share(run, chance, toy=toy):
            drawn = tally(toy, run(impl))
            return drawn[chance] / drawn.total()

        return {
            "plain": share(plain, 0.7),
            "hot": share(hot, 0.7),
            "restored": share(restored, 0.7, steep),
            "beyond_k": share(top_k, 0.025),
            "beyond_p": share(top_p, 0.025),
        }

    return probe
