"""Hidden tests: more inputs, and no more rules."""

from headwork.checks import exercise

from probes import (
    WIDE,
    calling,
    check_work,
    chopped,
    encoding,
    numbered,
    random_merges,
    random_word,
    ranked,
    rare_words,
    some_words,
    untied,
)

ODD = [*WIDE, "e\u0301", "ﬁ", "\ufeff", "\0", "\r\n", "\t", "\xa0", "   ", "_", "'s", "'S", "2024"]
ODD_BYTES = b"\x00 \x7f \x80 \xff"


def jumble(draw, parts, length):
    return "".join(random_word(draw, parts, length))


def tied(draw):
    """Few different counts, so most rounds have a tie."""
    return {random_word(draw, ODD_BYTES.split(), 4): draw.integer(1, 3) for _ in range(12)}


@exercise("split_words", weight=2)
def test_any_text(check, draw):
    """Any text is cut without loss, whatever its script, accents and white space."""
    text = "".join(draw.shuffled([*ODD, *some_words(draw, 5), " ", " The"]))
    check.matches_reference(calling("split_words", text))


@exercise("split_special", weight=2)
def test_special_tokens_like_patterns(check, draw):
    """Several special tokens may look like regular expressions."""
    specials = draw.shuffled(["[SEP]", "<|a|>", "a.b", "x+", "\\d", "\n", "«é»"])
    text = "".join(draw.shuffled([*specials * 2, "S", "aab", "xx", "7", " ", "[sep]"]))
    check.matches_reference(calling("split_special", f" {text} ", specials))


@exercise("split_special", weight=1.5)
def test_special_tokens_that_overlap(check, draw):
    """Special tokens may overlap and hold each other."""
    for _ in range(4):
        specials = draw.shuffled(["ab", "aba", "bab", "baab", "bb"])
        check.matches_reference(calling("split_special", jumble(draw, "aabbc", 30), specials))


@exercise("count_words", weight=3)
def test_many_documents(check, draw):
    """It counts the words of many documents, with several special tokens."""
    specials = ["<s>", "<s>x", "<|end|>", "END"]
    parts = [*specials, *some_words(draw, 2), " ", "\n", "é", "!", "<", "s"]
    text = "".join(draw.shuffled(parts * 5)) + "<s>s<s>"
    check.matches_reference(calling("count_words", text, specials))


@exercise("count_words", weight=0.5, supporting=True)
def test_nothing_to_count(check):
    """A text may be empty, or hold only special tokens."""
    for text in "", "<s><s>":
        check.matches_reference(calling("count_words", text, ["<s>"]))


@exercise("count_pairs", weight=3)
def test_many_words(check, draw):
    """It counts the pairs of many words, with tokens of any bytes."""
    words = untied(draw, b"a b ab bb \xc3", 8, 7)
    words = {word: frequency % 50 + 1 for word, frequency in words.items()}
    check.matches_reference(calling("count_pairs", words))


@exercise("merge_pair", weight=3)
def test_random_words(check, draw):
    """It merges random words, with tokens of any bytes."""
    tokens = [b" ", b"\xc3", b" \xc3", b"  "]
    for pair in (b" ", b"\xc3"), (b" ", b" "), (b" \xc3", b" "), (b" ", b"  "):
        middle = random_word(draw, [*tokens, *pair], 16)
        word = (*pair, *pair[::-1], b"!", *middle, *pair[: draw.integer(1, 3)])
        check.matches_reference(calling("merge_pair", word, pair))


@exercise("train", weight=3)
def test_long_runs(check, draw):
    """It learns from words with long runs of one byte."""
    check.matches_reference(calling("train", untied(draw, b"a a a \xff", 5, 8), 12))


@exercise("train", weight=1.5)
def test_many_ties(check, draw):
    """It breaks many ties, among any bytes."""
    check.matches_reference(calling("train", tied(draw), 15))


@exercise("train_fast")
def test_fast_many_ties(check, draw):
    """It breaks many ties, among any bytes."""
    check.matches_reference(calling("train_fast", tied(draw), 15))


@exercise("train_fast", weight=4)
def test_work_with_long_runs(check, draw):
    """With long runs of one byte too, the words that no merge changes are counted few times."""
    check_work(check, untied(draw, b"a a a b \xff", 20, 10), rare_words(draw))


def check_random_merges(check, draw, alphabet, count):
    for _ in range(4):
        ranks = ranked(random_merges(draw, alphabet, count))
        word = random_word(draw, alphabet.split(), 24)
        check.matches_reference(calling("encode_word", word, ranks))


@exercise("encode_word", weight=2)
def test_random_merges(check, draw):
    """It is right for random merges."""
    check_random_merges(check, draw, b"a b \xc3", 20)


@exercise("encode_word", weight=2)
def test_merges_that_overlap(check, draw):
    """It is right where many occurrences overlap."""
    check_random_merges(check, draw, b"a a b", 10)


@exercise("encode", weight=3)
def test_a_longer_text(check, draw):
    """It encodes a longer text, with several special tokens."""
    specials = ["<s>", "<s>a", "«é»", "<|end|>"]
    text = "".join(draw.shuffled([*specials, "ab", " ab", " abc", "é", "\n", "  ", "🙂", "A."] * 3))
    merges = b"b+_ b+c a+b _+a _+ab \xc3+\xa9 _+_ \xf0+\x9f A+. ab+c"
    check.matches_reference(encoding(draw, f" {text}\n", merges, specials))


@exercise("decode", weight=2)
def test_any_text_comes_back(check, draw):
    """Any text comes back as it was, wherever its bytes are cut."""
    pieces = chopped(draw, "\ufeff" + "".join(draw.shuffled([*ODD, "\ufffd", " ."])), 3)
    check.matches_reference(calling("decode", *numbered(draw, pieces)))


@exercise("decode_stream", weight=3)
def test_any_text_streams(check, draw):
    """Any text is shown in time, wherever its bytes are cut."""
    for longest in 2, 5:
        pieces = chopped(draw, "".join(draw.shuffled(ODD + WIDE)), longest)
        check.matches_reference(calling("decode_stream", *numbered(draw, pieces)))
