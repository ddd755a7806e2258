"""Inputs and probes that several tests share, and the meter of train_fast's work."""

from headwork.checks import telltale

WORDS = ["bark", "climb", "hunt", "jump", "kick", "paint", "talk", "walk", "wash", "work"]
WIDE = ["é", "ß", "ж", "€", "猫", "🙂", "𝄞"]  # two, three and four bytes each
ROUNDS, MOST_PASSES = 60, 10
COMMON = 10_000  # no frequency from untied() is less, and no count from rare_words() comes near it


def some_words(draw, count):
    return draw.shuffled(WORDS)[:count]


def spelt(draw, *drawings):
    """Tuples of tokens from drawings such as ``"a b ab"``. The letters a to f become other ones,
    in the same alphabetical order.
    """
    chosen = sorted(draw.shuffled("abcdefghijklmnopqrstuv")[:6])
    table = str.maketrans("abcdef", "".join(chosen))
    return [tuple(drawing.translate(table).encode().split()) for drawing in drawings]


def counted(draw, frequencies):
    """``words``, from a dict of drawings."""
    return dict(zip(spelt(draw, *frequencies), frequencies.values(), strict=True))


def random_word(draw, tokens, length):
    return tuple(tokens[index] for index in draw.integers(0, len(tokens), length).tolist())


def untied(draw, alphabet, count, length):
    """Random words. Their beginnings are words too, so that no two pairs have the same count."""
    stems = [random_word(draw, alphabet.split(), length) for _ in range(count)]
    return {stem[:n]: draw.integer(COMMON, 10**8) for stem in stems for n in range(1, length + 1)}


def ranked(items):
    return {item: place for place, item in enumerate(items)}


def random_merges(draw, alphabet, count):
    tokens, pairs = alphabet.split(), []
    while len(pairs) < count:
        left, right = random_word(draw, tokens, 2)
        if len(left + right) <= 4 and left + right not in tokens:
            tokens.append(left + right)
            pairs.append((left, right))
    return pairs


def encoding(draw, text, merges, specials, others=()):
    """``merges`` is like ``b"t+h th+e"``, with _ for a space. The ids are in no order."""
    pairs = [tuple(merge.replace(b"_", b" ").split(b"+")) for merge in merges.split()]
    tokens = [b"%c" % value for value in range(256)] + [b"".join(pair) for pair in pairs]
    tokens += [token.encode() for token in (*specials, *others)]
    ranks, vocab = ranked(pairs), ranked(draw.shuffled(tokens))
    return lambda impl: impl.encode(text, ranks, vocab, specials)


def numbered(draw, pieces):
    """The ``ids`` that spell these pieces, and the ``tokens``."""
    tokens = draw.shuffled(sorted(set(pieces)))
    return [tokens.index(piece) for piece in pieces], tokens


def chopped(draw, text, longest):
    """A text's bytes in pieces, cut with no regard for its characters."""
    rest, pieces = text.encode(), []
    while rest:
        size = draw.integer(1, longest + 1)
        pieces, rest = [*pieces, rest[:size]], rest[size:]
    return pieces


def calling(name, *arguments):
    return lambda impl: getattr(impl, name)(*arguments)


def rare_words(draw):
    """They share no byte with the other words, and are too rare ever to be merged."""
    return {random_word(draw, b"w x y z".split(), 12): draw.integer(1, 4) for _ in range(30)}


def metering(common, rare):
    """The work that ``train_fast`` spends on the rare words, where counting them once is 1."""

    def probe(impl):
        sums = 0

        class Watched(int):
            """What is calculated from rare words alone is watched too."""

        def watch(name, is_sum):
            def method(self, *other):
                nonlocal sums
                result = getattr(int, name)(self, *other)
                if result is NotImplemented or not 0 < abs(result) < COMMON:
                    return result
                sums += is_sum and other != (0,)
                return Watched(result)

            setattr(Watched, name, method)

        for name in "add", "radd", "sub", "rsub", "mul", "rmul", "neg", "pos", "abs":
            watch(f"__{name}__", is_sum=name.endswith(("add", "sub")))
        watched = {word: Watched(frequency) for word, frequency in rare.items()}
        impl.train_fast(watched | common, ROUNDS)
        return sums / sum(len(word) - 1 for word in rare)

    return probe


def check_work(check, common, rare):
    check.matches_reference(calling("train_fast", rare | common, ROUNDS))
    passes = check.run(metering(common, rare))
    check.that(
        passes > 0,
        "no frequency was seen to be added to a count; calculate with the frequencies as they "
        "come, without floats, arrays, int() or range()",
    )
    check.that(
        passes <= MOST_PASSES,
        f"the merges are right, but in {ROUNDS} rounds the words that none of them changes were "
        f"added or subtracted {passes:.0f} times; once is enough, and {MOST_PASSES} is the limit",
    )


@telltale("train_fast")
def work(draw):
    measure = metering(untied(draw, b"a b c d e f", 24, 6), rare_words(draw))
    return lambda impl: {"passes": measure(impl)}
