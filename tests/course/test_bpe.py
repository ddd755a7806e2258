"""The bpe assignment against Hugging Face's tokenizers, its measure of work, and its lab."""

import codecs
import json
import random
import runpy
import unicodedata
from collections import Counter, defaultdict
from itertools import pairwise
from types import SimpleNamespace

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from headwork.checks.draw import Draw
from headwork.errors import UserError
from headwork.sandbox.probes import reference_module

import support

ASSIGNMENT = support.COURSE.assignment("bpe")
bpe = support.reference("bpe")
probes = SimpleNamespace(**runpy.run_path(str(ASSIGNMENT.public / "probes.py")))

GPT2 = "distilbert/distilgpt2"
CUTTER = pre_tokenizers.ByteLevel(add_prefix_space=False)
SPELLER = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
SPECIALS = ["<|end|>", "<|end|><|end|>", "[a]"]
PARTS = [*"aaabbc   \n\t'!_7é猫🙂\xa0\u0301\ufffd", "'s", "'ll", "'T", "\r\n", "<|", *SPECIALS]


def random_texts(count):
    rng = random.Random(0)
    return ["".join(rng.choices(PARTS, k=rng.randrange(30))) for _ in range(count)]


def their_words(text):
    return [text[start:end] for _, (start, end) in CUTTER.pre_tokenize_str(text)]


def our_words(text):
    return [b"".join(word).decode() for word in bpe.split_words(text)]


@pytest.fixture(scope="module")
def letters():
    """The character that the library writes for each byte. UTF-8 never uses the missing ones."""
    text = "".join(map(chr, [*range(0x801), *range(0x1000, 0x110000, 0x1000)]))
    [(written, _)] = SPELLER.pre_tokenize_str(text)
    return dict(zip(text.encode(), written, strict=True))


def test_the_pattern_cuts_as_gpt2s_does():
    for text in random_texts(500):
        assert our_words(text) == their_words(text)


def test_the_pattern_differs_only_where_the_handout_says():
    for character in map(chr, [*range(0x3100), *range(0x1F100, 0x1F700)]):
        if (category := unicodedata.category(character)) != "Cn":
            text = f"a{character}1{character}!{character}\n{character}"
            expected = category in ("No", "Nl") or "\x1c" <= character <= "\x1f"
            assert (our_words(text) != their_words(text)) == expected, character
    assert (our_words("m²"), their_words("m²")) == (["m²"], ["m", "²"])


def test_encoding_and_decoding_agree_with_the_library(letters):
    texts = random_texts(300)
    merges = bpe.train_fast(bpe.count_words("[a]".join(texts[:100]), SPECIALS), 120)
    tokens = [bytes([byte]) for byte in letters] + [left + right for left, right in merges]

    def written(token):
        return "".join(letters[byte] for byte in token)

    vocab = {written(token): id_ for id_, token in enumerate(tokens)}
    theirs = Tokenizer(models.BPE(vocab, [tuple(map(written, pair)) for pair in merges]))
    theirs.pre_tokenizer, theirs.decoder = CUTTER, decoders.ByteLevel()
    theirs.add_special_tokens(SPECIALS)
    tokens += [special.encode() for special in SPECIALS]
    ranks, vocab = ({item: n for n, item in enumerate(items)} for items in (merges, tokens))
    rng = random.Random(0)
    for text in texts:
        ids = theirs.encode(text).ids
        assert bpe.encode(text, ranks, vocab, SPECIALS) == ids
        assert "".join(bpe.decode_stream(ids, tokens)) == bpe.decode(ids, tokens) == text
        rng.shuffle(ids)
        assert bpe.decode(ids, tokens) == theirs.decode(ids, skip_special_tokens=False)


def test_the_stream_agrees_with_pythons_incremental_decoder():
    for number, text in enumerate(random_texts(200)):
        tokens = probes.chopped(Draw(number), text, 4)[:-1]
        decoder = codecs.getincrementaldecoder("utf-8")()
        ids = list(range(len(tokens)))
        assert bpe.decode_stream(ids, tokens) == list(map(decoder.decode, tokens))


def test_training_agrees_with_the_library():
    """It breaks ties in another way, so these words are chosen to have none for 25 rounds."""
    drawn = probes.untied(Draw(0), b"a a b c", 30, 7)
    words = {word: frequency % 499 + 1 for word, frequency in drawn.items()}
    theirs = Tokenizer(models.BPE())
    theirs.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    texts = [(b"".join(word).decode() + " ") * frequency for word, frequency in words.items()]
    theirs.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=3 + 25, show_progress=False))
    merges = [(a.encode(), b.encode()) for a, b in json.loads(theirs.to_str())["model"]["merges"]]
    assert len(merges) == 25
    assert bpe.train(words, 25) == bpe.train_fast(words, 25) == merges


def test_both_trainers_agree_to_the_last_pair():
    texts = random_texts(90)
    for start in range(0, len(texts), 3):
        words = bpe.count_words("".join(texts[start : start + 3]), [])
        assert bpe.train_fast(words, 500) == bpe.train(words, 500)


def test_the_handouts_example():
    words = bpe.count_words("|".join(["hug"] * 3 + ["ugh", "ah"] * 2), ["|"])
    counts = {(b"u", b"g"): 5, (b"h", b"u"): 3, (b"a", b"h"): 2, (b"g", b"h"): 2}
    assert bpe.count_pairs(words) == counts
    merges = bpe.train(words, 3)
    assert merges == [(b"u", b"g"), (b"h", b"ug"), (b"a", b"h")]
    [word] = bpe.split_words("ahug")
    assert bpe.encode_word(word, {pair: n for n, pair in enumerate(merges)}) == (b"a", b"hug")


def summing_cached_counts(words, num_merges):
    """It looks at no word's pairs twice, but adds up all the words in every round."""
    own = {word: bpe.count_pairs({word: frequency}) for word, frequency in words.items()}
    words = dict(words)
    for _ in range(num_merges):
        counts = Counter()
        for each in own.values():
            counts.update(each)
        best = max(sorted(counts), key=counts.get)
        for word in [word for word in own if best in own[word]]:
            merged = bpe.merge_pair(word, best)
            words[merged] = words.pop(word)
            own[merged] = bpe.count_pairs({merged: words[merged]})
            del own[word]


def recounting_touched_pairs(words, num_merges):
    """It never subtracts: a pair that a merge touches is summed again from its words."""
    spellings, frequencies = list(words), list(words.values())
    counts = defaultdict(int, bpe.count_pairs(words))
    for _ in range(num_merges):
        best, touched = max(sorted(counts), key=counts.get), set()
        for index, word in enumerate(spellings):
            spellings[index] = bpe.merge_pair(word, best)
            if spellings[index] != word:
                touched |= {*pairwise(word), *pairwise(spellings[index])}
        for pair in touched:
            places = (list(pairwise(word)).count(pair) for word in spellings)
            counts[pair] = sum(n * f for n, f in zip(places, frequencies, strict=True))


def passes_of(trainer):
    return probes.work(Draw(0))(SimpleNamespace(train_fast=trainer))["passes"]


def test_every_style_of_updating_has_room_to_spare():
    alternatives = [reference_module(text).train_fast for text in ASSIGNMENT.alternatives.values()]
    for trainer in bpe.train_fast, recounting_touched_pairs, *alternatives:
        assert 0 < passes_of(trainer) <= probes.MOST_PASSES / 5


@pytest.mark.parametrize("trainer", [bpe.train, summing_cached_counts])
def test_counting_again_is_far_past_the_limit(trainer):
    assert passes_of(trainer) > 3 * probes.MOST_PASSES


@pytest.mark.hub
def test_the_lab_gives_gpt2s_ids_and_draws(tmp_path):
    from transformers import AutoTokenizer

    support.pretrained(AutoTokenizer, GPT2)
    figures = support.run_lab("bpe", tmp_path, "--size", "tiny")
    assert figures["example_ids"] == [464, 941, 699, 3710, 18303, 351, 25279, 13, 32485]
    assert list(figures["agreement"].values()) == [figures["texts"]] * 3 == [23] * 3
    assert figures["trainers_agree"]
    tokens = figures["tokens"]
    assert tokens["English"]["English"] < tokens["French"]["English"]
    assert tokens["French"]["French"] < tokens["English"]["French"]
    assert figures["bytes_per_token"]["French"]["GPT-2"]["0"] == 1
    assert (tmp_path / "bytes-per-token.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "is empty"), ("Hello there.\tBonjour.\n" * 30, r"too few different sentences \(1\)")],
)
def test_the_lab_refuses_bad_data(tmp_path, content, cause):
    data = tmp_path / "pairs.tsv"
    data.write_text(content)
    with pytest.raises(UserError, match=rf"pairs\.tsv.*{cause}"):
        support.run_lab("bpe", tmp_path / "out", "--data", data)
