"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

import itertools

import pytest
import torch

from headwork.checks import changed_arguments, exercise

from probes import (
    ALL_RESERVED,
    BATCH,
    MODELS,
    RESERVED,
    WORDS,
    batching,
    drawn_mask,
    finding_ends,
    finding_last,
    framing,
    framing_one,
    id_lists,
    joining,
    numbered,
    padding,
    prompting,
    refusing,
    splitting,
    splitting_each,
    splitting_up_to,
    texts,
    words,
)

SIDES = ["right", "left"]
ODD_TOKENS = ["The", "the", "ĠThe", "▁the", "##s", "##s", "é", "e\u0301", "猫", "🙂", ".", "a b"]
ODD_TOKENS += ["A", "B"]


@exercise("wordpiece", weight=1.5)
def test_an_unfamiliar_word_becomes_pieces(check, draw):
    """A word of the vocabulary stays whole, and an unfamiliar one becomes pieces."""
    [stem] = words(draw, 1)
    vocab = {stem, "##er", "##s"}
    check.matches_reference(splitting(stem, vocab))
    check.matches_reference(splitting(f"{stem}ers", vocab))


@exercise("wordpiece", weight=2)
def test_the_longest_match_wins(check, draw):
    """Each piece is the longest that matches, even where other choices would give fewer pieces."""
    [stem] = words(draw, 1)
    vocab = {stem[:2], stem, f"##{stem[2:]}ingly", "##i", "##ing", "##ng", "##l", "##ly", "##y"}
    check.matches_reference(splitting(f"{stem}ingly", vocab))


@exercise("wordpiece", weight=1.5)
def test_first_and_later_pieces_differ(check, draw):
    """An entry with ## can only continue a word, and one without can only begin it."""
    [stem] = words(draw, 1)
    vocab = {"re", f"##re{stem}", f"##{stem}", f"{stem}ed", "ed", "##e", "##d"}
    check.matches_reference(splitting(f"re{stem}ed", vocab))


@exercise("wordpiece", weight=2.5)
def test_a_word_that_cannot_be_finished(check, draw):
    """If no entry matches at some point, the whole word is one [UNK]."""
    [stem] = words(draw, 1)
    vocab = {stem, f"{stem}e", "##er", "##s"}
    check.matches_reference(splitting(f"{stem}s", vocab))
    check.matches_reference(splitting(f"{stem}7s", vocab))
    check.matches_reference(splitting(f"{stem}er", vocab))


@exercise("wordpiece")
def test_long_and_empty_words(check, draw):
    """A word of more than max_chars characters is unknown, and the empty word has no pieces."""
    [stem] = words(draw, 1)
    word, vocab = f"{stem}ing", {stem, "##ing"}
    check.matches_reference(splitting_up_to(word, vocab, len(word)))
    check.matches_reference(splitting_up_to(word, vocab, len(word) - 1))
    check.matches_reference(splitting("", vocab))


@exercise("wordpiece")
def test_an_unknown_character_anywhere(check, draw):
    """An unknown character makes the word one [UNK], wherever it stands."""
    [stem] = words(draw, 1)
    vocab = {stem, f"##{stem}", "##s", "[UNK]"}
    sample = [f"?{stem}", f"{stem}?", f"{stem}?{stem}", f"{stem}s??", "?", "s", f"{stem}{stem}s"]
    check.matches_reference(splitting_each(sample, vocab))
    check.matches_reference(splitting_each([stem, ""], set()))


@exercise("wordpiece", weight=0.5)
def test_characters_are_compared_as_they_are(check):
    """Case and accents count, and no character is skipped or treated specially."""
    vocab = {"cafe", "Caf", "caf", "##é", "##e", "##\u0301", "##E", "猫", "##🙂", "c", "###", "#"}
    vocab |= {"##.", "##*", "4", "##2", "##-", "##'", "(", "## ", "###4", "##4##"}
    sample = ["Café", "café", "cafe\u0301", "cafE", "CAFE", "猫🙂🙂", "c#", "c##e", "#", "#e"]
    sample += ["c.*", "cx", "42", "c-e'", "(e", " c", "c e", "c\n", "c#42", "c4##2"]
    check.matches_reference(splitting_each(sample, vocab))
    check.matches_reference(splitting("[UNK]s", {"[", "##UNK", "##]", "##s"}))


@exercise("wordpiece", weight=0.5)
def test_the_limit_counts_characters(check, draw):
    """The limit is 100 characters unless another is given, even for a word of the vocabulary."""
    [stem] = words(draw, 1)
    check.matches_reference(splitting_each(["é" * 100, "é" * 101], {"éé", "##éé", "##é"}))
    for max_chars in (0, len(stem) - 1, len(stem)):
        check.matches_reference(splitting_up_to(stem, {stem}, max_chars))


@exercise("wordpiece", weight=0.5, supporting=True)
def test_wordpiece_leaves_the_vocabulary_alone(check):
    """The vocabulary is not modified."""
    vocab = {"walk", "##er", "##s"}
    check.unchanged(
        lambda impl: [
            name
            for word in ("walkers", "walked")
            for name in changed_arguments(impl.wordpiece, word=word, vocab=vocab)
        ]
    )


@exercise("join_pieces", weight=3)
def test_pieces_join_the_word_before_them(check, draw):
    """A piece with ## joins the word before it, and any other starts a word."""
    one, two, three = words(draw, 3)
    check.matches_reference(joining([one, "##er", "##s", two, ",", "[UNK]", three, "##ing"]))


@exercise("join_pieces")
def test_hashes_that_are_text(check, draw):
    """Only the two characters that mark a continuation are removed."""
    one, two = words(draw, 2)
    check.matches_reference(joining([one, "##s", "#", "c", "###", two]))


@exercise("join_pieces", weight=0.5)
def test_a_continuation_comes_first(check, draw):
    """The very first piece starts a word as it is."""
    check.matches_reference(joining(["##ing", *words(draw, 2), "##s"]))


@exercise("join_pieces")
def test_nothing_else_changes(check, draw):
    """Special tokens, punctuation, case and accents stay as they are, and can be continued."""
    [word] = words(draw, 1)
    pieces = ["[CLS]", "Caf", "##É", "don", "'", "t", "!", word, "##.", "[UNK]", "[UNK]", "##s"]
    check.matches_reference(joining([*pieces, "猫", "##🙂", "4", "##2", "[SEP]", "[PAD]"]))
    for start in (".", ",", "!", "#", "[CLS]", "[SEP]", "[PAD]"):
        check.matches_reference(joining([word, start, "##s"]))


@exercise("join_pieces", weight=0.5)
def test_few_pieces(check, draw):
    """There may be one piece or none, and a continuation that comes first can be continued."""
    for pieces in ([], words(draw, 1), ["##s"], ["##er", "##s", "walk", "##er"]):
        check.matches_reference(joining(pieces))


@exercise("join_pieces", weight=0.5, supporting=True)
def test_joining_leaves_its_argument_alone(check):
    """The pieces are not modified."""
    pieces = ["walk", "##er", "##s", "talk"]
    check.unchanged(lambda impl: changed_arguments(impl.join_pieces, pieces=pieces))


@exercise("join_pieces", weight=0.5)
def test_hashes_anywhere(check):
    """A # or ## that is not at the beginning of a piece is text."""
    check.matches_reference(joining(["a##b", "c##", "d", "##e##f", "#g", "####", "##h#", "###i"]))


@exercise("add_special_tokens", weight=1.5)
@pytest.mark.parametrize("model", MODELS)
def test_each_convention(check, draw, model):
    """One text and a pair are framed as the model's row of the table shows."""
    first, second = texts(draw, 3, 2)
    check.matches_reference(framing_one(model, first))
    check.matches_reference(framing(model, first, second))


@exercise("add_special_tokens", weight=0.5)
def test_an_empty_second_text(check, draw):
    """An empty second text still makes a pair."""
    check.matches_reference(framing("bert", words(draw, 2), []))


@exercise("add_special_tokens")
def test_empty_texts(check, draw):
    """Either text may be empty, or both."""
    text = words(draw, 2)
    for model in MODELS:
        for first, second in ([], None), ([], text), (text, []), ([], []):
            check.matches_reference(framing(model, first, second))


@exercise("add_special_tokens")
def test_texts_are_copied_as_they_are(check, draw):
    """The texts are copied whole and as they are, even if they hold special tokens already."""
    first, second = draw.shuffled(ODD_TOKENS + ALL_RESERVED), draw.shuffled(ODD_TOKENS)
    check.matches_reference(framing_one("bert", ["a"] * 600))
    for model, framed in zip(
        MODELS,
        [["[CLS]", "a", "[SEP]"], ["<s>", "a", "</s>"], ["a", "</s>"], ["a", "<|endoftext|>"]],
        strict=True,
    ):
        check.matches_reference(framing(model, first, second))
        check.matches_reference(framing_one(model, framed))
        check.matches_reference(framing(model, framed, [*framed]))


@exercise("add_special_tokens", weight=0.5, supporting=True)
def test_framing_leaves_the_texts_alone(check):
    """The texts are not modified."""
    check.unchanged(
        lambda impl: [
            name
            for model in MODELS
            for second in (None, ["c"])
            for name in changed_arguments(
                impl.add_special_tokens, model=model, first=["a", "b"], second=second
            )
        ]
    )


@exercise("decoder_prompt", weight=2)
def test_t5_starts_from_its_pad_token(check, draw):
    """T5's decoder starts from <pad>, and the opening follows."""
    check.matches_reference(prompting("t5", words(draw, 3)))
    check.matches_reference(prompting("t5", []))


@exercise("decoder_prompt", weight=2)
def test_gpt2_reads_the_opening(check, draw):
    """GPT-2 reads the opening alone."""
    check.matches_reference(prompting("gpt2", words(draw, 3)))


@exercise("decoder_prompt")
def test_gpt2_with_no_opening(check):
    """With no opening, GPT-2 still has a token to read."""
    check.matches_reference(prompting("gpt2", []))


@exercise("decoder_prompt", weight=0.5, supporting=True)
def test_bert_has_no_decoder(check, draw):
    """BERT has no decoder, so asking for its prompt raises ValueError."""
    check.matches_reference(refusing("bert", words(draw, 2)))


@exercise("decoder_prompt")
def test_the_opening_is_copied_as_it_is(check, draw):
    """The opening is copied as it is, even if it begins or ends with a special token."""
    for model in ("t5", "gpt2"):
        for token in ("<pad>", "</s>", "<|endoftext|>"):
            check.matches_reference(prompting(model, [token, *draw.shuffled(ODD_TOKENS), token]))


@exercise("decoder_prompt", weight=0.5, supporting=True)
def test_neither_encoder_has_a_prompt(check):
    """BERT and RoBERTa raise ValueError, with or without an opening."""
    for model, opening in ("roberta", ["a"]), ("roberta", []), ("bert", []):
        check.matches_reference(refusing(model, opening))


@exercise("decoder_prompt", weight=0.5, supporting=True)
def test_prompting_leaves_the_opening_alone(check):
    """The opening is not modified."""
    check.unchanged(
        lambda impl: [
            name
            for model in ("t5", "gpt2")
            for opening in ([], ["a"])
            for name in changed_arguments(impl.decoder_prompt, model=model, opening=opening)
        ]
    )


@exercise("pad_batch", weight=2)
def test_padding_on_the_right(check, draw):
    """Short sequences are filled up on the right, and both masks say what is what."""
    sequences = [[2, *ids, 3] for ids in id_lists(draw, 1, 4, 2)]
    check.matches_reference(padding(sequences, 1, {2, 3}, "right"), BATCH)


@exercise("pad_batch", weight=2)
def test_padding_on_the_left(check, draw):
    """With padding on the left, the ids keep their order and the masks move with them."""
    sequences = [[*ids, 1] for ids in id_lists(draw, 2, 1, 4)]
    check.matches_reference(padding(sequences, 0, {1}, "left"), BATCH)


@exercise("pad_batch", weight=2)
def test_a_borrowed_pad_token(check, draw):
    """A pad id that came from a sequence is no padding, and is special only if it is listed."""
    sequences = [[0, *ids, 7] for ids in id_lists(draw, 3, 1)]
    for special_ids in {7}, {0}, set():
        check.matches_reference(padding(sequences, 7, special_ids, "right"), BATCH)


@exercise("pad_batch", weight=0.5)
def test_empty_sequences(check, draw):
    """A sequence may be empty, and so may all of them."""
    check.matches_reference(padding(id_lists(draw, 2, 0, 3), 1, {1}, "left"), BATCH)
    check.matches_reference(padding([[], []], 1, {1}, "right"), BATCH)


@exercise("pad_batch", weight=0.5)
def test_padding_is_on_the_right_by_default(check, draw):
    """Padding goes on the right unless a side is given."""
    sequences = id_lists(draw, 1, 3)
    check.matches_reference(lambda impl: impl.pad_batch(sequences, 1, {1}), BATCH)


@exercise("pad_batch", weight=0.5, supporting=True)
def test_padding_leaves_its_arguments_alone(check):
    """The sequences and the special ids are not modified."""
    check.unchanged(
        lambda impl: [
            name
            for side in SIDES
            for name in changed_arguments(
                impl.pad_batch,
                sequences=[[5, 2], [6, 7, 2], [2]],
                pad_id=1,
                special_ids={2},
                side=side,
            )
        ]
    )


@exercise("make_batch", weight=1.5)
def test_a_batch_for_bert(check, draw):
    """Texts are framed, looked up and padded with the model's own pad token."""
    vocab = numbered(draw, RESERVED["bert"])
    check.matches_reference(batching("bert", vocab, texts(draw, 2, 4, 1)), BATCH)


@exercise("make_batch", weight=1.5)
def test_pairs_for_roberta(check, draw):
    """Each first text is paired with its own second text, and either may be empty."""
    vocab = numbered(draw, RESERVED["roberta"])
    firsts, seconds = texts(draw, 2, 3, 0, 1), texts(draw, 1, 2, 2, 0)
    check.matches_reference(batching("roberta", vocab, firsts, seconds), BATCH)


@exercise("make_batch", weight=1.5)
def test_prompts_for_gpt2(check, draw):
    """GPT-2 has no pad token of its own, and its prompts are padded on the left."""
    vocab = numbered(draw, RESERVED["gpt2"])
    check.matches_reference(batching("gpt2", vocab, texts(draw, 4, 1, 2), None, "left"), BATCH)


@exercise("make_batch")
def test_special_tokens_in_the_texts(check, draw):
    """A model's own special tokens are special wherever they stand, and no others are."""
    tokens = sorted({*ALL_RESERVED, *ODD_TOKENS, "[MASK]", "<mask>"})
    firsts, seconds = [draw.shuffled(tokens), words(draw, 2)], [words(draw, 1), ALL_RESERVED]
    for model in MODELS:
        check.matches_reference(
            batching(model, numbered(draw, tokens), firsts, seconds, "left"), BATCH
        )


def batching_by_default(model, vocab, firsts):
    return lambda impl: impl.make_batch(model, vocab, firsts)


@exercise("make_batch", weight=0.5)
def test_a_special_token_with_id_zero(check, draw):
    """Any of the special tokens may have the id 0, and padding is on the right by default."""
    firsts = texts(draw, 1, 3)
    for model in MODELS:
        for token in RESERVED[model]:
            vocab = numbered(draw, RESERVED[model]) | {WORDS[0]: 50_000, token: 0}
            check.matches_reference(batching_by_default(model, vocab, firsts), BATCH)


@exercise("make_batch", weight=0.5, supporting=True)
def test_batching_leaves_its_arguments_alone(check, draw):
    """The vocabulary and the texts are not modified."""
    vocabs = {model: numbered(draw, RESERVED[model]) for model in MODELS}
    firsts, others = texts(draw, 1, 3, 2), texts(draw, 2, 1, 4)
    check.unchanged(
        lambda impl: [
            name
            for model, vocab in vocabs.items()
            for seconds, side in itertools.product((None, others), SIDES)
            for name in changed_arguments(
                impl.make_batch, model=model, vocab=vocab, firsts=firsts, seconds=seconds, side=side
            )
        ]
    )


@exercise("make_batch", weight=0.25)
def test_a_vocabulary_with_no_unknown_token(check, draw):
    """The vocabulary need hold nothing but the special tokens and those of the texts."""
    firsts = texts(draw, 2, 1)
    for model in MODELS:
        special = [token for token in RESERVED[model] if token not in ("[UNK]", "<unk>")]
        check.matches_reference(batching(model, numbered(draw, special), firsts), BATCH)


@exercise("last_real_positions")
def test_the_end_before_the_padding(check, draw):
    """With padding on the right, a sentence ends just before it."""
    check.matches_reference(finding_last(" ".join(draw.shuffled(["xxx..", "x....", "xxxxx"]))))


@exercise("last_real_positions", weight=2)
def test_padding_on_either_side(check, draw):
    """Padding may be on the left, on the right or on both sides."""
    check.matches_reference(finding_last(" ".join(draw.shuffled(["..xxx", "xx...", ".xxx."]))))


@exercise("last_real_positions", weight=1.5)
def test_every_pattern_of_padding(check, draw):
    """Padding may be anywhere, also between real tokens."""
    rows = ["".join(row) for row in itertools.product("x.", repeat=5) if "x" in row]
    check.matches_reference(finding_last(" ".join(draw.shuffled(rows))))


@exercise("last_real_positions", weight=0.5, supporting=True)
def test_the_mask_is_left_alone(check):
    """The mask is not modified."""
    mask = drawn_mask("xx.. .x.x")
    check.unchanged(lambda impl: changed_arguments(impl.last_real_positions, attention_mask=mask))


@exercise("sentence_ends", weight=2)
def test_the_first_end_token_counts(check, draw):
    """A sentence ends at its first end token, whatever follows."""
    rows = id_lists(draw, 6, 6, 6)
    rows[0][draw.integer(1, 4)], rows[0][5], rows[1][4], rows[2][2:] = 2, 2, 2, [2] * 4
    check.matches_reference(finding_ends(rows, 2, 0))


@exercise("sentence_ends", weight=1.5)
def test_a_sentence_that_never_ends(check, draw):
    """A row with no end token gives its length. Any id may end a row, and start defaults to 0."""
    rows = id_lists(draw, 5, 5)
    rows[0][draw.integer(1, 4)] = 2
    check.matches_reference(finding_ends(rows, 2, 0))
    token_ids = torch.tensor([[0, 5, 2], [2, 8, 0], [7, 8, 9]])
    check.matches_reference(lambda impl: impl.sentence_ends(token_ids, 0))
    check.matches_reference(lambda impl: impl.sentence_ends(token_ids, 2))


@exercise("sentence_ends", weight=2)
def test_an_end_token_in_the_prompt(check, draw):
    """An end token before start ends nothing, and positions count from the row's beginning."""
    rows = id_lists(draw, 7, 7)
    rows[0][:2], rows[0][draw.integer(4, 7)], rows[1][3] = [2, 2], 2, 2
    check.matches_reference(finding_ends(rows, 2, 3))


@exercise("sentence_ends", weight=0.5, supporting=True)
def test_nothing_was_generated(check):
    """The prompt may fill the whole row, so that start equals the length."""
    check.matches_reference(finding_ends([[2, 7, 8], [7, 8, 2], [7, 8, 9], [2, 2, 2]], 2, 3))
    check.matches_reference(finding_ends([[0]], 0, 1))


@exercise("sentence_ends", weight=0.5, supporting=True)
def test_the_ids_are_left_alone(check):
    """The token ids are not modified."""
    token_ids = torch.tensor([[2, 5, 6, 2, 7], [4, 5, 6, 7, 8]])
    check.unchanged(
        lambda impl: changed_arguments(impl.sentence_ends, token_ids=token_ids, eos_id=2, start=2)
    )
