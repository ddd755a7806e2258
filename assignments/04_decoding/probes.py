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

from headwork.checks import changed_arguments, telltale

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


# Telltales, for the mistakes that fail the tests differently in each style, or with each seed.


def together(*probes):
    return lambda impl: [probe(impl) for probe in probes]


def changing(name, toy, **arguments):
    """A probe that names the arguments which a decoder modifies."""
    model, prompt = toy.model, toy.prompt
    return lambda impl: changed_arguments(
        getattr(impl, name), model=model, prompt=list(prompt), **arguments
    )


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


def three_best(draw):
    return filtering(logits_of(draw, 4), top_k=3)


@telltale("filter_logits")
def three_best_with_any_fill(draw):
    plain = three_best(draw)
    return lambda impl: (plain(impl).clamp(min=-100), plain(impl).isinf())


@telltale("filter_logits")
def nucleus(draw):
    return together(*(filtering(logits_of(draw, 4), top_p=p) for p in (0.85, 0.91)))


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
