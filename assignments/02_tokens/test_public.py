"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

import pytest

from headwork.checks import exercise

from probes import (
    BATCH,
    MODELS,
    RESERVED,
    batching,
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
    splitting_up_to,
    texts,
    words,
)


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
    """A pad id that came from a sequence is no padding."""
    sequences = [[*ids, 7] for ids in id_lists(draw, 3, 1)]
    check.matches_reference(padding(sequences, 7, {7}, "right"), BATCH)


@exercise("pad_batch", weight=0.5)
def test_empty_sequences(check, draw):
    """A sequence may be empty, and so may all of them."""
    check.matches_reference(padding(id_lists(draw, 2, 0, 3), 1, {1}, "left"), BATCH)
    check.matches_reference(padding([[], []], 1, {1}, "right"), BATCH)


@exercise("make_batch", weight=1.5)
def test_a_batch_for_bert(check, draw):
    """Texts are framed, looked up and padded with the model's own pad token."""
    vocab = numbered(draw, RESERVED["bert"])
    check.matches_reference(batching("bert", vocab, texts(draw, 2, 4, 1)), BATCH)


@exercise("make_batch", weight=1.5)
def test_pairs_for_roberta(check, draw):
    """Each first text is paired with its own second text."""
    vocab, firsts, seconds = (
        numbered(draw, RESERVED["roberta"]),
        texts(draw, 2, 3),
        texts(draw, 1, 2),
    )
    check.matches_reference(batching("roberta", vocab, firsts, seconds), BATCH)


@exercise("make_batch", weight=1.5)
def test_prompts_for_gpt2(check, draw):
    """GPT-2 has no pad token of its own, and its prompts are padded on the left."""
    vocab = numbered(draw, RESERVED["gpt2"])
    check.matches_reference(batching("gpt2", vocab, texts(draw, 4, 1, 2), None, "left"), BATCH)


@exercise("last_real_positions")
def test_the_end_before_the_padding(check, draw):
    """With padding on the right, a sentence ends just before it."""
    check.matches_reference(finding_last(" ".join(draw.shuffled(["xxx..", "x....", "xxxxx"]))))


@exercise("last_real_positions", weight=2)
def test_padding_on_either_side(check, draw):
    """Padding may be on the left, on the right or on both sides."""
    check.matches_reference(finding_last(" ".join(draw.shuffled(["..xxx", "xx...", ".xxx."]))))


@exercise("sentence_ends", weight=2)
def test_the_first_end_token_counts(check, draw):
    """A sentence ends at its first end token, whatever follows."""
    rows = id_lists(draw, 6, 6, 6)
    rows[0][draw.integer(1, 4)], rows[0][5], rows[1][4], rows[2][2:] = 2, 2, 2, [2] * 4
    check.matches_reference(finding_ends(rows, 2, 0))


@exercise("sentence_ends", weight=1.5)
def test_a_sentence_that_never_ends(check, draw):
    """A row with no end token gives the length of the row."""
    rows = id_lists(draw, 5, 5)
    rows[0][draw.integer(1, 4)] = 2
    check.matches_reference(finding_ends(rows, 2, 0))


@exercise("sentence_ends", weight=2)
def test_an_end_token_in_the_prompt(check, draw):
    """An end token before start ends nothing, and positions count from the row's beginning."""
    rows = id_lists(draw, 7, 7)
    rows[0][:2], rows[0][draw.integer(4, 7)], rows[1][3] = [2, 2], 2, 2
    check.matches_reference(finding_ends(rows, 2, 3))
