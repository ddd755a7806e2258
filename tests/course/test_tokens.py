"""The tokens assignment against the four real tokenizers, and its lab."""

import random
import string

import pytest
import torch

from headwork.errors import UserError

import support

tokens = support.reference("tokens")

HUB_NAMES = {
    "bert": "google-bert/bert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "t5": "google-t5/t5-small",
    "gpt2": "distilbert/distilgpt2",
}
EXAMPLE = "The studious student graduated with honors."

# Measured with transformers 5.27.1: the example's tokens and ids, and the pair "A b", "C d".
KNOWN = {
    "bert": (
        "[CLS] the studio ##us student graduated with honors . [SEP]",
        [101, 1996, 2996, 2271, 3076, 3852, 2007, 7836, 1012, 102],
        "[CLS] a b [SEP] c d [SEP]",
    ),
    "roberta": (
        "<s> The Ġstud ious Ġstudent Ġgraduated Ġwith Ġhonors . </s>",
        [0, 133, 15863, 6514, 1294, 8505, 19, 10982, 4, 2],
        "<s> A Ġb </s> </s> C Ġd </s>",
    ),
    "t5": (
        "▁The ▁studio us ▁student ▁graduated ▁with ▁honor s . </s>",
        [37, 3100, 302, 1236, 9461, 28, 3610, 7, 5, 1],
        "▁A ▁ b </s> ▁C ▁ d </s>",
    ),
    "gpt2": (
        "The Ġstud ious Ġstudent Ġgraduated Ġwith Ġhonors .",
        [464, 941, 699, 3710, 18303, 351, 25279, 13],
        "A Ġb C Ġd",
    ),
}


def generated_lines(count):
    rng = random.Random(0)

    def run_of(characters, longest):
        return "".join(rng.choices(characters, k=rng.randint(1, longest)))

    kinds = [
        lambda: rng.choice(EXAMPLE.split()),
        lambda: run_of(["un", "re", "Token", "walk", "able", "ing", "ness", "ly", "s"], 5),
        lambda: run_of(string.ascii_letters, 12),
        lambda: run_of("aeinoéèêñüçøßÅŽő\u0301", 8),
        lambda: run_of(string.digits + ".,", 9),
        lambda: run_of(string.punctuation + "##“”—…¿", 4),
        lambda: run_of(["🙂", "🎉", "👩‍🔬", "🇫🇷", "☃", "ok"], 3),
        lambda: run_of("東京大学日本語猫鬱ひらがなカタ한국어", 6),
        lambda: run_of("кошкаЖΟΔΣαβ", 7),
        lambda: "".join(rng.choices("acgt", k=rng.choice([40, 99, 100, 101, 150]))),
    ]
    weights = [8, 6, 3, 3, 3, 3, 1, 2, 1, 0.3]
    gaps = [" "] * 8 + ["", "  ", "\t", "\u00a0"]
    return [
        "".join(
            kind() + rng.choice(gaps) for kind in rng.choices(kinds, weights, k=rng.randrange(9))
        )
        for _ in range(count)
    ]


LINES = generated_lines(2_500)


@pytest.fixture(scope="module")
def real():
    from transformers import AutoTokenizer

    loaded = {model: support.pretrained(AutoTokenizer, name) for model, name in HUB_NAMES.items()}
    assert loaded["gpt2"].pad_token is None
    loaded["gpt2"].pad_token = loaded["gpt2"].eos_token
    return loaded


def words_of(bert, line):
    backend = bert.backend_tokenizer
    spans = backend.pre_tokenizer.pre_tokenize_str(backend.normalizer.normalize_str(line))
    return [word for word, _ in spans]


def cut(tokenizer, lines):
    rows = tokenizer(lines, add_special_tokens=False).input_ids
    return [tokenizer.convert_ids_to_tokens(row) for row in rows]


@pytest.mark.hub
def test_wordpiece_and_its_inverse_agree_with_bert(real):
    bert = real["bert"]
    vocab, seen = set(bert.get_vocab()), []
    for line, expected in zip(LINES, cut(bert, LINES), strict=True):
        words = words_of(bert, line)
        splits = [tokens.wordpiece(word, vocab) for word in words]
        assert [piece for split in splits for piece in split] == expected, line
        pairs = list(zip(words, splits, strict=True))
        kept = ["[UNK]" if split == ["[UNK]"] else word for word, split in pairs]
        assert tokens.join_pieces(expected) == kept, line
        seen += [(len(word), split == ["[UNK]"]) for word, split in pairs]
    assert {(1, True), (100, False), (101, True)} <= set(seen)
    assert "" in LINES


@pytest.mark.hub
def test_odd_pieces_are_joined_as_the_real_decoder_joins_them(real):
    from tokenizers.decoders import WordPiece

    rng, decoder = random.Random(1), WordPiece(cleanup=False)
    entries = ["#", "###", "##s", "##ing", "walk", ".", "[UNK]", "[SEP]"]
    assert set(entries) <= real["bert"].get_vocab().keys()
    for _ in range(500):
        pieces = rng.choices(entries, k=rng.randrange(6))
        assert tokens.join_pieces(pieces) == decoder.decode(pieces).split()


@pytest.mark.hub
@pytest.mark.parametrize("model", HUB_NAMES)
def test_batches_and_ends_agree_with_the_real_tokenizer(real, model):
    tokenizer = real[model]
    vocab, cuts = tokenizer.get_vocab(), cut(tokenizer, LINES)
    for number, start in enumerate(range(0, len(LINES), 20)):
        lines, firsts = LINES[start : start + 20], cuts[start : start + 20]
        side = ("right", "left")[number % 2]
        for partners, seconds in (lines[::-1], firsts[::-1]), (None, None):
            expected = tokenizer(
                lines, partners, padding=True, padding_side=side, return_special_tokens_mask=True
            )
            ids, attention, special = tokens.make_batch(model, vocab, firsts, seconds, side)
            assert ids.tolist() == expected.input_ids
            assert attention.tolist() == expected.attention_mask
            assert special.tolist() == expected.special_tokens_mask
        if model != "gpt2":
            closing = vocab[KNOWN[model][0].split()[-1]]
            ends = [row.index(closing) for row in expected.input_ids]
            assert tokens.sentence_ends(ids, closing).tolist() == ends
            assert tokens.last_real_positions(attention).tolist() == ends


@pytest.mark.hub
@pytest.mark.parametrize("model", HUB_NAMES)
def test_the_known_results(real, model):
    tokenizer, (framed, ids, pair) = real[model], KNOWN[model]
    text, first, second = cut(tokenizer, [EXAMPLE, "A b", "C d"])
    vocab = tokenizer.get_vocab()
    if model == "bert":
        words = words_of(tokenizer, EXAMPLE)
        text = [piece for word in words for piece in tokens.wordpiece(word, set(vocab))]
    assert tokens.add_special_tokens(model, text) == framed.split()
    assert tokens.make_batch(model, vocab, [text])[0].tolist() == [ids]
    assert tokens.add_special_tokens(model, first, second) == pair.split()


@pytest.mark.hub
def test_decoders_start_where_their_configurations_say(real):
    from transformers import GenerationConfig

    t5, gpt2 = (support.pretrained(GenerationConfig, HUB_NAMES[model]) for model in ("t5", "gpt2"))
    for model, start_id in ("t5", t5.decoder_start_token_id), ("gpt2", gpt2.bos_token_id):
        assert tokens.decoder_prompt(model, []) == real[model].convert_ids_to_tokens([start_id])
    assert "<s>" not in real["t5"].get_vocab()
    assert real["gpt2"].all_special_tokens == list(tokens.SPECIAL_TOKENS["gpt2"])


def test_the_handouts_example():
    pieces = {"stud", "studio", "us", "##ious", "##us", "##s"}
    vocab = {"[PAD]": 0, "[CLS]": 1, "[SEP]": 2, "studio": 3, "##us": 4, "us": 5}
    texts = [tokens.wordpiece(word, pieces) for word in ("studious", "us")]
    ids, attention, special = tokens.make_batch("bert", vocab, texts)
    assert ids.tolist() == [[1, 3, 4, 2], [1, 5, 2, 0]]
    assert attention.tolist() == [[1, 1, 1, 1], [1, 1, 1, 0]]
    assert special.tolist() == [[1, 0, 0, 1], [1, 0, 1, 1]]
    assert tokens.last_real_positions(attention).tolist() == [3, 2]


def test_ends_agree_with_a_search_of_every_short_row():
    rows = torch.cartesian_prod(*[torch.arange(3)] * 5)
    for start in range(6):
        expected = [[*row, 0].index(0, start) for row in rows.tolist()]
        assert tokens.sentence_ends(rows, 0, start).tolist() == expected


def assert_agreement(figures):
    assert len(figures["agreement"]) == 13
    assert all(count["agree"] == count["of"] > 0 for count in figures["agreement"].values())


@pytest.mark.hub
@pytest.mark.usefixtures("real")
def test_the_lab_agrees_and_draws(tmp_path):
    figures = support.run_lab("tokens", tmp_path, "--size", "tiny")
    assert_agreement(figures)
    assert figures["example"] == {model: known[0].split() for model, known in KNOWN.items()}
    assert (tmp_path / "padded-batch.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.hub
@pytest.mark.usefixtures("real")
def test_the_lab_reads_a_file_saved_on_windows(tmp_path):
    data = tmp_path / "lines.txt"
    text = "Crème brûlée.\r\n\r\n  Typed [SEP] </s> <unk> <|endoftext|>\r\n\u200b\r\n"
    data.write_bytes(text.encode("utf-16"))
    figures = support.run_lab("tokens", tmp_path / "out", "--size", "tiny", "--data", data)
    assert_agreement(figures)
    assert figures["lines"] == 3
    pieces = (tmp_path / "out" / "pieces.txt").read_text(encoding="utf-8")
    assert tokens.join_pieces(pieces.splitlines()[0].split()) == ["creme", "brulee", "."]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no text"),
        (b" \r\n\t\n", "holds no text"),
        (b"PK\x03\x04\x14\x00\x00\x00", "is not plain text"),
        (None, "does not exist"),
    ],
)
def test_the_lab_refuses_bad_data(tmp_path, content, cause):
    data = tmp_path / "lines.txt"
    if content is not None:
        data.write_bytes(content)
    with pytest.raises(UserError, match=rf"lines\.txt.*{cause}"):
        support.run_lab("tokens", tmp_path / "out", "--data", data)
