"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

from headwork.checks import changed_arguments, exercise

from probes import (
    COMMON,
    WIDE,
    calling,
    check_work,
    chopped,
    counted,
    encoding,
    numbered,
    random_word,
    ranked,
    rare_words,
    some_words,
    spelt,
    untied,
)


@exercise("split_words", weight=2)
def test_words_of_single_bytes(check, draw):
    """Each word is a tuple of single bytes, and keeps the space before it."""
    check.matches_reference(calling("split_words", "{} {}".format(*some_words(draw, 2))))


@exercise("split_words", weight=2)
def test_the_pattern_decides(check, draw):
    """The pattern decides where words end, and case and white space are kept."""
    text = " {}'ll  {}42?!\n".format(*some_words(draw, 2)).replace("k", "K") + "A "
    check.matches_reference(calling("split_words", text))


@exercise("split_words", weight=2)
def test_a_character_of_several_bytes(check, draw):
    """A character of several bytes becomes several tokens."""
    check.matches_reference(calling("split_words", "a{} {}".format(*draw.shuffled(WIDE))))


@exercise("split_words", weight=0.5, supporting=True)
def test_no_words(check):
    """The empty text has no words, and each word of another text is a tuple."""
    check.matches_reference(calling("split_words", ""))
    kinds = check.run(lambda impl: [type(word).__name__ for word in impl.split_words("a")])
    check.equal(kinds, ["tuple"], "the type of each word")


@exercise("split_special", weight=2)
def test_special_tokens_are_parts(check, draw):
    """Each special token is a part, even inside a word, and the text between is kept whole."""
    text = "{}<s>{} {} <s> {}".format(*some_words(draw, 4))
    check.matches_reference(calling("split_special", text, ["<s>"]))


@exercise("split_special", weight=2)
def test_no_part_is_empty(check, draw):
    """No part is empty, when special tokens stand at the ends or touch."""
    text = "<s>{}</s><s><s>{}</s>".format(*some_words(draw, 2))
    check.matches_reference(calling("split_special", text, ["<s>", "</s>"]))


@exercise("split_special", weight=2)
def test_any_characters(check, draw):
    """A special token's characters stand for themselves."""
    text = "{}<|end|>{} end".format(*some_words(draw, 2))
    check.matches_reference(calling("split_special", text, ["<|end|>"]))


@exercise("split_special", weight=1.5)
def test_first_and_longest(check, draw):
    """The special token that begins first wins, and of those that begin together the longest."""
    text = "{}<s>!{}<s>{}".format(*some_words(draw, 3))
    for specials in ["<s>", "<s>!"], ["<s>!", "<s>"]:
        check.matches_reference(calling("split_special", text, specials))
    check.matches_reference(calling("split_special", text, [text[text.index(">") :], "<s>"]))


@exercise("split_special")
def test_nothing_to_cut(check, draw):
    """There may be no special tokens, or no text."""
    for text, specials in (" ".join(some_words(draw, 2)), []), ("", []), ("", ["<s>"]):
        check.matches_reference(calling("split_special", text, specials))


@exercise("count_words", weight=2)
def test_words_are_counted(check, draw):
    """Each word is counted as often as it occurs, and its space is part of it."""
    text = "{0} {1} {0} {1} {1}".format(*some_words(draw, 2))
    check.matches_reference(calling("count_words", text, []))


@exercise("count_words", weight=2)
def test_special_tokens_are_left_out(check, draw):
    """Special tokens are left out, and the counts on their two sides add up."""
    text = "{0} {1}.<|end|>{0} {1}".format(*some_words(draw, 2))
    check.matches_reference(calling("count_words", text, ["<|end|>"]))


@exercise("count_words", weight=2)
def test_no_word_crosses_a_special_token(check, draw):
    """No word reaches across a special token."""
    text = "{0}<s>{1} <s>{0}".format(*some_words(draw, 2))
    check.matches_reference(calling("count_words", text, ["<s>"]))


@exercise("count_pairs", weight=2)
def test_pairs_are_weighted(check, draw):
    """A pair counts as often as its word occurs, summed over the words."""
    words = counted(draw, {"a b c": draw.integer(2, 9), "c a b": draw.integer(10, 99)})
    check.matches_reference(calling("count_pairs", words))


@exercise("count_pairs", weight=2)
def test_every_place_counts(check, draw):
    """Every place in a word counts, even where places overlap."""
    words = counted(draw, {"a a a bc a bc": draw.integer(2, 9)})
    check.matches_reference(calling("count_pairs", words))


@exercise("count_pairs", weight=0.5, supporting=True)
def test_no_pairs(check, draw):
    """Words of one token have no pairs, and there may be no words."""
    for words in counted(draw, {"ab": 3, "c": 2}), {}:
        check.matches_reference(calling("count_pairs", words))


@exercise("merge_pair", weight=2)
def test_each_occurrence_is_joined(check, draw):
    """Each occurrence is joined, and the other tokens stay."""
    check.matches_reference(calling("merge_pair", *spelt(draw, "c a b a a b b a", "a b")))


@exercise("merge_pair", weight=2)
def test_left_to_right(check, draw):
    """Occurrences that overlap are joined from the left, and no token is used twice."""
    check.matches_reference(calling("merge_pair", *spelt(draw, "a a a b a a a a", "a a")))


@exercise("merge_pair", weight=2)
def test_only_whole_tokens(check, draw):
    """Only two whole tokens that equal the pair's are an occurrence."""
    check.matches_reference(calling("merge_pair", *spelt(draw, "a bc ab c dab c", "ab c")))


@exercise("merge_pair", weight=0.5, supporting=True)
def test_nothing_to_join(check, draw):
    """The result is a tuple, and there may be no occurrence."""
    word, single, pair, absent = spelt(draw, "a b c", "b", "a b", "b a")
    check.matches_reference(calling("merge_pair", word, absent))
    check.matches_reference(calling("merge_pair", single, pair))
    kind = check.run(lambda impl: type(impl.merge_pair(word, pair)).__name__)
    check.equal(kind, "tuple", "the result's type")


def check_rounds(check, draw, name):
    words = counted(draw, {"d e f": 5, "e f a": 3, "a b": 4, "c a": 1, "c a c": 1})
    for num_merges in 1, 4:
        check.matches_reference(calling(name, words, num_merges))


def check_ties(check, draw, name):
    words = counted(draw, {"c a": 2, "a d": 2, "a b e": 2, "a b": 1, "f a": 2, "a f": 2})
    check.matches_reference(calling(name, words, 6))


def check_the_end(check, draw, name):
    words = counted(draw, {"a b c": 1, "b c": 2, "d": 7})
    for arguments in (words, 5), (words, 0), ({}, 2):
        check.matches_reference(calling(name, *arguments))


@exercise("train", weight=3)
def test_rounds(check, draw):
    """Each round merges the commonest pair of the words as they then are."""
    check_rounds(check, draw, "train")


@exercise("train", weight=3)
def test_many_rounds(check, draw):
    """It learns 12 merges from random words."""
    check.matches_reference(calling("train", untied(draw, b"a b c", 5, 6), 12))


@exercise("train", weight=2)
def test_ties(check, draw):
    """On a tie the smallest pair wins, by its left token and then by its right."""
    check_ties(check, draw, "train")


@exercise("train")
def test_the_end(check, draw):
    """It stops after num_merges, or when no pair is left. A count of 1 is enough."""
    check_the_end(check, draw, "train")


@exercise("train_fast")
def test_fast_rounds(check, draw):
    """Each round merges the commonest pair of the words as they then are."""
    check_rounds(check, draw, "train_fast")


@exercise("train_fast")
def test_fast_runs(check, draw):
    """The counts stay right where occurrences of the pair touch or overlap."""
    for frequencies in (
        {"a b a b c": 5, "a b": 9, "b a": 3, "b c": 1, "a b c": 2},
        {"a a a a a b": 5, "a a b": 1, "a a": 2, "c a a a": 3, "c a": 4},
    ):
        check.matches_reference(calling("train_fast", counted(draw, frequencies), 4))


@exercise("train_fast", weight=1.5)
def test_fast_ties(check, draw):
    """On a tie the smallest pair wins, by its left token and then by its right."""
    check_ties(check, draw, "train_fast")


@exercise("train_fast")
def test_fast_end(check, draw):
    """It stops after num_merges, or when no pair is left. A count of 1 is enough."""
    check_the_end(check, draw, "train_fast")


@exercise("train_fast", weight=5)
def test_work_with_single_bytes(check, draw):
    """Where every merge joins two single bytes, unchanged words are counted at most 10 times."""
    letters = b"a b c d e f g h i".split()
    common = {(a, b): draw.integer(100 * COMMON, 110 * COMMON) for a in letters for b in letters}
    common |= {random_word(draw, letters, 4): draw.integer(COMMON, 3 * COMMON) for _ in range(20)}
    check_work(check, common, rare_words(draw))


@exercise("train_fast", weight=5)
def test_work(check, draw):
    """Where merges build on each other, unchanged words are counted at most 10 times."""
    check_work(check, untied(draw, b"a b c d e f", 24, 6), rare_words(draw))


def check_word(check, draw, drawing, *merges):
    word, *pairs = spelt(draw, drawing, *merges)
    check.matches_reference(calling("encode_word", word, ranked(pairs)))


@exercise("encode_word", weight=2)
def test_merges_build_on_merges(check, draw):
    """Merging goes on until no pair of the word has a rank."""
    check_word(check, draw, "a b c d a b", "a b", "e f", "ab c")


@exercise("encode_word", weight=3)
def test_the_lowest_rank_first(check, draw):
    """The lowest rank goes first, wherever it stands and whichever token would be longest."""
    check_word(check, draw, "a b c d", "b c", "a b", "c d")
    check_word(check, draw, "a b c d", "c d", "a b", "ab c")


@exercise("encode_word")
def test_only_listed_pairs(check, draw):
    """Only a listed pair is joined, even if another spells the same."""
    check_word(check, draw, "a b c", "b c", "a b", "ab c")


@exercise("encode_word")
def test_entries_in_any_order(check, draw):
    """The entries of ranks may stand in any order."""
    word, *pairs = spelt(draw, "a b c d", "b c", "a b", "bc d")
    check.matches_reference(calling("encode_word", word, dict(reversed(ranked(pairs).items()))))


@exercise("encode_word", weight=0.5, supporting=True)
def test_nothing_to_merge(check, draw):
    """There may be no ranks, and a word may be a single byte."""
    check_word(check, draw, "a b")
    check_word(check, draw, "a", "a a")


@exercise("encode", weight=2)
def test_ids(check, draw):
    """The tokens' ids come from vocab, in order."""
    check.matches_reference(encoding(draw, "the hé the", b"h+e t+he _+the \xc3+\xa9", []))


@exercise("encode", weight=2)
def test_no_merge_crosses_a_word(check, draw):
    """No merge reaches from one word to the next."""
    check.matches_reference(encoding(draw, "a b.", b"a+_ b+. _+b", []))


@exercise("encode", weight=2)
def test_a_special_token_is_one_id(check, draw):
    """A special token is one id, and no merge reaches into it or across it."""
    check.matches_reference(encoding(draw, "a<s>b!<s> ab", b"a+b !+< <+s", ["<s>"]))


@exercise("encode")
def test_only_what_is_listed_is_special(check, draw):
    """What specials does not list is ordinary text, even if it is in vocab."""
    check.matches_reference(encoding(draw, "<e><s>ab", b"b+a", ["<s>"], others=["<e>", "ab"]))
    check.matches_reference(encoding(draw, "", b"b+a", ["<s>"]))


@exercise("decode", weight=2)
def test_tokens_are_joined(check, draw):
    """The tokens are joined, with nothing added or left out."""
    pieces = " {}/{}/<|end|>/ /\n".format(*some_words(draw, 2)).encode().split(b"/")
    check.matches_reference(calling("decode", *numbered(draw, pieces * 2)))
    check.matches_reference(calling("decode", [], pieces))


@exercise("decode", weight=2)
def test_a_character_in_several_tokens(check, draw):
    """A character's bytes may lie in several tokens."""
    pieces = chopped(draw, "".join(draw.shuffled(WIDE)[:3]), 1)
    check.matches_reference(calling("decode", *numbered(draw, pieces)))


@exercise("decode", weight=1.5)
def test_bytes_that_are_no_text(check, draw):
    """Bytes that are not UTF-8 become the replacement character."""
    pieces = [some_words(draw, 1)[0].encode(), b"\xff", b"!\xe2\x82"]
    check.matches_reference(calling("decode", *numbered(draw, pieces)))


@exercise("decode_stream")
def test_a_string_for_each_id(check, draw):
    """There is one string for each id, and there may be no ids."""
    pieces = [f" {word}".encode() for word in some_words(draw, 2)]
    check.matches_reference(calling("decode_stream", *numbered(draw, pieces * 2)))
    check.matches_reference(calling("decode_stream", [], pieces))


@exercise("decode_stream", weight=2)
def test_a_character_waits_for_its_last_byte(check, draw):
    """A character is shown with its last byte, and the strings before that are empty."""
    pieces = chopped(draw, "{}a{}".format(*draw.shuffled(WIDE)), 1)
    check.matches_reference(calling("decode_stream", *numbered(draw, pieces)))


@exercise("decode_stream", weight=2)
def test_complete_characters_do_not_wait(check, draw):
    """Complete characters are shown at once, and an unfinished last one never is."""
    first, second, last = (character.encode() for character in draw.shuffled(WIDE)[:3])
    pieces = [b"a" + first[:1], first[1:] + b"b" + second[:-1], second[-1:] + last[:1]]
    check.matches_reference(calling("decode_stream", *numbered(draw, pieces)))


@exercise("decode_stream")
def test_a_real_replacement_character(check, draw):
    """A replacement character that the text really holds is shown like any other."""
    pieces = [f"{some_words(draw, 1)[0]}\ufffd".encode(), b"\xef\xbf", b"\xbd", b"!"]
    check.matches_reference(calling("decode_stream", *numbered(draw, pieces)))


def leaves_its_arguments(name, **arguments):
    @exercise(name, weight=0.5, supporting=True)
    def test(check):
        """The arguments are not modified."""
        check.unchanged(lambda impl: changed_arguments(getattr(impl, name), **arguments))

    return test


TEXT = {"text": "ab<s>!a", "specials": ["<s>", "<end>", "<s>!"]}
COUNTS = {(b"a", b"b", b"c"): 2, (b"b", b"c"): 3, (b"a",): 1}
RANKS = {(b"ab", b"c"): 1, (b"a", b"b"): 0}
VOCAB = {b"%c" % n: n for n in range(256)} | {b"ab": 256, b"abc": 257, b"<s>": 258, b"<end>": 259}
IDS = {"ids": [1, 2, 0], "tokens": [b"\xa9", b"a", b"\xc3"]}

test_split_special_arguments = leaves_its_arguments("split_special", **TEXT)
test_count_words_arguments = leaves_its_arguments("count_words", **TEXT)
test_count_pairs_arguments = leaves_its_arguments("count_pairs", words=COUNTS)
test_train_arguments = leaves_its_arguments("train", words=COUNTS, num_merges=2)
test_train_fast_arguments = leaves_its_arguments("train_fast", words=COUNTS, num_merges=2)
test_encode_word_arguments = leaves_its_arguments(
    "encode_word", word=(b"a", b"b", b"c"), ranks=RANKS
)
test_encode_arguments = leaves_its_arguments(
    "encode", text="abc<s>", ranks=RANKS, vocab=VOCAB, specials=["<s>", "<end>"]
)
test_decode_arguments = leaves_its_arguments("decode", **IDS)
test_decode_stream_arguments = leaves_its_arguments("decode_stream", **IDS)
