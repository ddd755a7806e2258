"""Wrong versions of the solution. The first mistake that matches gives the diagnosis."""

from headwork.course import Breach, Mistake

SPLIT, JOIN, FRAME, PROMPT = "wordpiece", "join_pieces", "add_special_tokens", "decoder_prompt"
PAD, BATCH, LAST, ENDS = "pad_batch", "make_batch", "last_real_positions", "sentence_ends"

SIZES = "range(len(rest), 0, -1)"
LOOKUP = "if prefix + rest[:size] in vocab:"
KEEP = "pieces.append(prefix + rest[:size])"
GIVE_UP = '            return ["[UNK]"]'
LIMIT = "len(word) > max_chars"
BEGIN = "rest = word"

CONTINUES = 'words and piece.startswith("##")'
GLUE = 'words[-1] += piece.removeprefix("##")'
UNMARK = 'piece.removeprefix("##")'

BERT, ROBERTA = '(["[CLS]"], [], ["[SEP]"])', '(["<s>"], ["</s>"], ["</s>"])'
T5, GPT2 = '([], [], ["</s>"])', "([], [], [])"
FIRST, SECOND = "tokens = before_first + first + end", "tokens += before_second + second + end"

T5_PROMPT, GPT2_PROMPT = '["<pad>", *opening]', 'opening or ["<|endoftext|>"]'
REFUSE = 'raise ValueError(f"{model} has no decoder")'

LONGEST = "max(len(sequence) for sequence in sequences)"
MASKS = "return token_ids, attention_mask, is_listed | ~attention_mask"
SPECIAL = "is_listed | ~attention_mask"
LISTED = "is_listed = "
FROM_THE_END = 'slice(start, stop) if side == "right" else slice(-len(sequence), None)'

PAD_ID = "vocab[pad_tokens[model]]"
OWN_TOKENS = "for token in SPECIAL_TOKENS[model]"

LAST_REAL = "real_so_far.argmax(dim=1)"
END = "start + before_any_end.sum(dim=1)"


def searching(choice: str) -> dict[str, str]:
    """Edits that list every way to cut a word, longest pieces first, and choose among them."""
    return {
        BEGIN: f"""def cuts(text, mark):
        if not text:
            yield []
        for size in range(len(text), 0, -1):
            if mark + text[:size] in vocab:
                yield from ([mark + text[:size], *tail] for tail in cuts(text[size:], "##"))
    return {choice}
    {BEGIN}"""
    }


def without_an_end(position: str) -> dict[str, str]:
    return {END: f"torch.where(is_end.any(dim=1), {END}, {position})"}


def reusing(exercise: str, result: str, size: str = "0") -> Breach:
    """A version that writes ``result`` into what it returned the last time at this ``size``."""
    keep = f"kept = vars({exercise}).setdefault(str({size}), {result})"
    edit = f"{keep}\n    kept[:] = {result}\n    return kept"
    return Breach(exercise, "reuses its result", edits={f"return {result}": edit})


MISTAKES = [
    Mistake(
        SPLIT,
        "shortest match first",
        "Your pieces are the shortest that match. In which order do you try the candidates?",
        edits={SIZES: "range(1, len(rest) + 1)"},
    ),
    Mistake(
        SPLIT,
        "no subwords",
        "A word that is not in the vocabulary comes out as [UNK], although its pieces are there. An unfamiliar word becomes subwords.",
        edits={SIZES: "[len(word)]"},
    ),
    Mistake(
        SPLIT,
        "never the whole rest",
        "Even a word that is in the vocabulary comes out as [UNK]. Is the whole of what remains among your candidates?",
        edits={SIZES: "range(len(rest) - 1, 0, -1)"},
    ),
    Mistake(
        SPLIT,
        "marks the first piece",
        "Your first piece is spelt with ## too. That mark means 'continues a word'.",
        edits={'"##" if pieces else ""': '"##"'},
    ),
    Mistake(
        SPLIT,
        "no marks",
        "Your later pieces have no ##, and you look them up without it. Beginning a word and continuing one are different entries.",
        edits={'"##" if pieces else ""': '""'},
        telltale="two_spellings",
    ),
    Mistake(
        SPLIT,
        "marks lost from the result",
        "You find the right pieces, but return them without their ##. Nobody could then tell where the words begin.",
        edits={KEEP: "pieces.append(rest[:size])"},
        telltale="two_spellings",
    ),
    Mistake(
        SPLIT,
        "looked up without the mark",
        "You return a piece with ## that is not in the vocabulary. Which spelling did you look up?",
        edits={LOOKUP: "if rest[:size] in vocab:"},
        telltale="two_spellings",
    ),
    Mistake(
        SPLIT,
        "moves on by the marked length",
        "After a piece with ##, you skip two characters of the word. The mark is part of the piece, but is it part of the word?",
        edits={"rest = rest[size:]": "rest = rest[len(pieces[-1]) :]"},
        telltale="many_pieces",
    ),
    Mistake(
        SPLIT,
        "stops at the first miss",
        "You stop lengthening a piece as soon as it leaves the vocabulary. A longer one may be in it all the same.",
        edits={LOOKUP: "if all(prefix + rest[:n] in vocab for n in range(1, size + 1)):"},
        telltale="a_gap_between_matches",
    ),
    Mistake(
        SPLIT,
        "no single characters",
        "A word comes out as [UNK] when it needs a piece of one character. What is the shortest candidate that you try?",
        edits={SIZES: "range(len(rest), 1, -1)"},
        telltale="single_letters",
    ),
    Mistake(
        SPLIT,
        "fewest pieces",
        "You pass over the longest first piece when another leads to fewer pieces. WordPiece does not look ahead.",
        edits=searching('min(itertools.islice(cuts(word, ""), 200), key=len, default=["[UNK]"])')
        | {"if " + LIMIT: "import itertools\n    if " + LIMIT},
        telltale="two_ways_to_cut",
    ),
    Mistake(
        SPLIT,
        "takes a choice back",
        "At a dead end you go back and try a shorter piece. WordPiece never takes a choice back, and a model knows only the pieces that it was trained on.",
        edits=searching('next(cuts(word, ""), ["[UNK]"])'),
        telltale="a_dead_end",
    ),
    Mistake(
        SPLIT,
        "keeps the pieces before the unknown part",
        "You keep the pieces that came before the part with no match. [UNK] stands for the whole word.",
        edits={GIVE_UP: '            return [*pieces, "[UNK]"]'},
        telltale="an_unknown_letter",
    ),
    Mistake(
        SPLIT,
        "an unknown token for each character",
        "You put [UNK] in place of one character and carry on. It stands for the whole word.",
        edits={
            GIVE_UP: '            pieces.append("[UNK]")\n            rest = rest[1:]\n            continue'
        },
        telltale="an_unknown_letter",
    ),
    Mistake(
        SPLIT,
        "drops the unknown part",
        "When nothing matches, you return the pieces found so far, and the rest of the word vanishes without a trace.",
        edits={GIVE_UP: "            return pieces"},
        telltale="an_unknown_letter",
    ),
    Mistake(
        SPLIT,
        "a bare string",
        "For an unknown word you return a string. Every other result is a list of pieces.",
        edits={GIVE_UP: '            return "[UNK]"'},
        telltale="an_unknown_letter",
    ),
    Mistake(
        SPLIT,
        "no limit",
        "A word of more than max_chars characters is cut like any other. Do you use that argument?",
        edits={LIMIT: "False"},
        telltale="around_the_limit",
        edge_case=True,
    ),
    Mistake(
        SPLIT,
        "limit off by one",
        "A word of exactly max_chars characters comes out as [UNK]. Only longer ones should.",
        edits={LIMIT: "len(word) >= max_chars"},
        telltale="around_the_limit",
        edge_case=True,
    ),
    Mistake(
        SPLIT,
        "the empty word is unknown",
        "The empty word comes out as [UNK], but nothing in it is unknown.",
        edits={LIMIT: f"not word or {LIMIT}"},
        telltale="the_empty_word",
        edge_case=True,
    ),
    Mistake(
        SPLIT,
        "lowers the case",
        "You put the word in lower case. That is an earlier step's job, and only for some models.",
        edits={BEGIN: "rest = word.lower()"},
        telltale="a_capital",
        edge_case=True,
    ),
    Mistake(
        JOIN,
        "marks kept",
        "The right pieces are joined, but their ## is still in the word. It is a mark, and no part of the text.",
        edits={UNMARK: "piece"},
    ),
    Mistake(
        JOIN,
        "not joined",
        "You remove the ##, but each piece is still a word of its own.",
        edits={GLUE: f"words.append({UNMARK})"},
    ),
    Mistake(
        JOIN,
        "last word lost",
        "The last word is missing. If a word is stored when the next begins, what stores the last?",
        edits={"return words": "return words[:-1]"},
    ),
    Mistake(
        JOIN,
        "one string",
        "The words are right, but you return them as one string, and not as a list.",
        edits={"return words": 'return " ".join(words)'},
    ),
    Mistake(
        JOIN,
        "strips every hash",
        "You remove a # that is part of the text. Only two characters are the mark: what exactly do strip and lstrip remove?",
        edits={UNMARK: 'piece.lstrip("#")'},
        telltale="hashes_in_the_text",
        edge_case=True,
    ),
    Mistake(
        JOIN,
        "one hash is a mark",
        "You take a lone # for a continuation. The mark has two.",
        edits={'startswith("##")': 'startswith("#")', UNMARK: "piece[2:]"},
        telltale="a_lone_hash",
        edge_case=True,
    ),
    Mistake(
        JOIN,
        "crash on a leading continuation",
        "If the very first piece begins with ##, you try to join it to a word that does not exist.",
        edits={"words and ": ""},
        telltale="a_fragment_first",
        edge_case=True,
    ),
    Mistake(
        JOIN,
        "leading continuation unmarked",
        "The very first piece loses its ##. It joins nothing, so it stays as it is.",
        edits={"words.append(piece)": f"words.append({UNMARK})"},
        telltale="a_fragment_first",
        edge_case=True,
    ),
    Mistake(
        JOIN,
        "an empty word from no pieces",
        "With no pieces, you return one empty word. A text without pieces has no words at all.",
        edits={"return words": 'return words or [""]'},
        telltale="no_pieces",
        edge_case=True,
    ),
    Mistake(
        FRAME,
        "no closing separator",
        "Your single text for BERT has no [SEP]. It ends every text, whether or not another follows.",
        edits={FIRST: "tokens = before_first + first + (end if second is not None else [])"},
    ),
    Mistake(
        FRAME,
        "no [CLS]",
        "Your text for BERT has nothing in front. BERT's classifier reads position 0, and expects a token of its own there.",
        edits={BERT: '([], [], ["[SEP]"])'},
    ),
    Mistake(
        FRAME,
        "texts nested",
        "Each text is one item of your result: a list inside a list. The result is one flat list of tokens.",
        edits={"+ first +": "+ [first] +", "+ second +": "+ [second] +"},
    ),
    Mistake(
        FRAME,
        "two [CLS]",
        "Your second text has a [CLS] of its own. A pair is one input, with one summary.",
        edits={BERT: '(["[CLS]"], ["[CLS]"], ["[SEP]"])'},
        telltale="bert_pair",
    ),
    Mistake(
        FRAME,
        "second text not closed",
        "Nothing ends your second text. [SEP] closes a text; it does not only stand between two.",
        edits={SECOND: "tokens += before_second + second"},
        telltale="bert_pair",
    ),
    Mistake(
        FRAME,
        "nothing between the texts",
        "Nothing stands between your two texts, so BERT cannot see where the first ends.",
        edits={FIRST: "tokens = before_first + first + (end if second is None else [])"},
        telltale="bert_pair",
    ),
    Mistake(
        FRAME,
        "RoBERTa with BERT's tokens",
        "You give RoBERTa the special tokens of BERT. Its vocabulary has others.",
        edits={ROBERTA: BERT},
        telltale="roberta_text",
    ),
    Mistake(
        FRAME,
        "RoBERTa's text closed twice",
        "Your single text for RoBERTa ends with two </s>. Where does the table double it?",
        edits={FIRST: f"{FIRST} + before_second", SECOND: "tokens += second + end"},
        telltale="roberta_text",
    ),
    Mistake(
        FRAME,
        "RoBERTa with one separator",
        "Your pair for RoBERTa has BERT's layout with other names. Count the tokens between its two texts.",
        edits={ROBERTA: '(["<s>"], [], ["</s>"])'},
        telltale="roberta_pair",
    ),
    Mistake(
        FRAME,
        "RoBERTa opens the second text",
        "Your second text for RoBERTa begins with <s>. That would be logical, but it is not what RoBERTa saw in training.",
        edits={ROBERTA: '(["<s>"], ["<s>"], ["</s>"])'},
        telltale="roberta_pair",
    ),
    Mistake(
        FRAME,
        "T5 with <s>",
        "Your text for T5 begins with <s>. T5 has no such token.",
        edits={T5: '(["<s>"], [], ["</s>"])'},
        telltale="t5_text",
    ),
    Mistake(
        FRAME,
        "T5 with <pad>",
        "Your text for T5 begins with <pad>. Only its decoder starts that way, and this text is for its encoder.",
        edits={T5: '(["<pad>"], [], ["</s>"])'},
        telltale="t5_text",
    ),
    Mistake(
        FRAME,
        "T5 with two separators",
        "Two tokens stand between your texts for T5. That is RoBERTa's habit.",
        edits={T5: '([], ["</s>"], ["</s>"])'},
        telltale="t5_pair",
    ),
    Mistake(
        FRAME,
        "GPT-2's text closed",
        "You end GPT-2's text with <|endoftext|>. It would take the document as over, and begin an unrelated one.",
        edits={GPT2: '([], [], ["<|endoftext|>"])'},
        telltale="gpt2_text",
    ),
    Mistake(
        FRAME,
        "GPT-2's texts separated",
        "You put <|endoftext|> between GPT-2's texts. Having a special token does not mean adding it.",
        edits={GPT2: '([], ["<|endoftext|>"], [])'},
        telltale="gpt2_pair",
    ),
    Mistake(
        FRAME,
        "GPT-2's second text lost",
        "For GPT-2 you return only the first text of a pair.",
        edits={"second is not None": 'second is not None and model != "gpt2"'},
        telltale="gpt2_pair",
    ),
    Mistake(
        FRAME,
        "an empty second text is none",
        "You treat an empty second text as no second text. An empty list is false, but it is not None.",
        edits={"second is not None": "second"},
        telltale="an_empty_second_text",
        edge_case=True,
    ),
    Mistake(
        FRAME,
        "extends the caller's list",
        "You change a list that you were given. On a list, += and append work in place.",
        edits={FIRST: "first += end\n    tokens = before_first + first"},
        telltale="texts_afterwards",
        edge_case=True,
    ),
    Mistake(
        PROMPT,
        "T5 starts from <s>",
        "Your T5 decoder starts from <s>, a token that T5 does not have.",
        edits={'"<pad>"': '"<s>"'},
    ),
    Mistake(
        PROMPT,
        "T5 starts from </s>",
        "Your T5 decoder starts from its end token. Some models do, but T5 reuses another.",
        edits={'"<pad>"': '"</s>"'},
    ),
    Mistake(
        PROMPT,
        "T5 starts only when empty",
        "Your T5 decoder has no start token before an opening. In training, every target followed one.",
        edits={T5_PROMPT: 'opening or ["<pad>"]'},
    ),
    Mistake(
        PROMPT,
        "T5's opening closed",
        "Your prompt for T5 ends with </s>, which says that the text is over. The decoder is meant to continue it.",
        edits={T5_PROMPT: '["<pad>", *opening, "</s>"]'},
    ),
    Mistake(
        PROMPT,
        "GPT-2 always has a start token",
        "You put <|endoftext|> before an opening that GPT-2 could read alone.",
        edits={GPT2_PROMPT: '["<|endoftext|>", *opening]'},
        telltale="gpt2_opening",
    ),
    Mistake(
        PROMPT,
        "GPT-2's opening closed",
        "Your prompt for GPT-2 ends with <|endoftext|>, so it would begin a new text and not continue this one.",
        edits={GPT2_PROMPT: '[*opening, "<|endoftext|>"]'},
        telltale="gpt2_opening",
    ),
    Mistake(
        PROMPT,
        "GPT-2 reads nothing",
        "With no opening, your prompt for GPT-2 is empty. A decoder predicts from its last position, so it needs one.",
        edits={GPT2_PROMPT: "opening"},
        telltale="gpt2_without_an_opening",
        edge_case=True,
    ),
    Mistake(
        PROMPT,
        "an encoder is not refused",
        "For BERT you return a value and raise nothing. It has no decoder to prompt.",
        edits={REFUSE: "return opening"},
        telltale="an_encoder",
        edge_case=True,
    ),
    Mistake(
        PAD,
        "pads with 0",
        "You pad with 0, whatever pad_id is. To RoBERTa, 0 is <s>, and to GPT-2 it is '!'.",
        edits={"length), pad_id)": "length), 0)"},
    ),
    Mistake(
        PAD,
        "float ids",
        "Your ids are floats, which an embedding cannot look up. What dtype does a new tensor have by default?",
        edits={"return token_ids,": "return token_ids.float(),"},
    ),
    Mistake(
        PAD,
        "sorted by length",
        "Your rows are sorted by length, so they no longer line up with their labels.",
        edits={"enumerate(sequences)": "enumerate(sorted(sequences, key=len, reverse=True))"},
    ),
    Mistake(
        PAD,
        "always on the right",
        "Your padding is on the right even when side is 'left'.",
        edits={'side == "right"': "True"},
        telltale="ids_padded_on_each_side",
    ),
    Mistake(
        PAD,
        "sides swapped",
        "You put the sequence on the given side. It is the padding that goes there.",
        edits={'side == "right"': 'side == "left"'},
        telltale="ids_padded_on_each_side",
    ),
    Mistake(
        PAD,
        "reversed on the left",
        "With padding on the left, your sequences run backwards. Flipping a row moves the padding, but what else does it move?",
        edits={
            "torch.tensor(sequence)": 'torch.tensor(sequence if side == "right" else sequence[::-1])'
        },
        telltale="ids_padded_on_each_side",
    ),
    Mistake(
        PAD,
        "masks of numbers",
        "Your masks are not both bool. On a mask of numbers, ~ and indexing do something quite different.",
        edits={MASKS: f"return token_ids, attention_mask.long(), ({SPECIAL}).long()"},
        telltale="kinds_of_mask",
    ),
    Mistake(
        PAD,
        "attention inverted",
        "Your attention mask is True on the padding. In this course, True means 'may attend'.",
        edits={"token_ids, attention_mask,": "token_ids, ~attention_mask,"},
        telltale="attention_on_the_right",
    ),
    Mistake(
        PAD,
        "special tokens hidden",
        "Your attention mask hides the special tokens. The model must see those: only padding is hidden.",
        edits={"token_ids, attention_mask,": "token_ids, attention_mask & ~is_listed,"},
        telltale="attention_on_the_right",
    ),
    Mistake(
        PAD,
        "mask always on the right",
        "With padding on the left, your ids move but your attention mask does not, so it hides real tokens.",
        edits={"attention_mask[row, start:stop]": "attention_mask[row, : len(sequence)]"},
        telltale="ids_and_attention_on_the_left",
    ),
    Mistake(
        PAD,
        "attention from the ids",
        "You take every pad_id for padding. GPT-2 pads with its end token, so a real one is hidden too. What else tells you where the padding is?",
        edits={LISTED: f"attention_mask = token_ids != pad_id\n    {LISTED}"},
        telltale="attention_with_a_borrowed_pad",
    ),
    Mistake(
        PAD,
        "padding is not special",
        "Your special mask leaves out the padding, unless its id happens to be listed. Padding stands for no text either.",
        edits={SPECIAL: "is_listed"},
        telltale="special_tokens_and_padding",
    ),
    Mistake(
        PAD,
        "only padding is special",
        "Your special mask marks the padding and nothing else. Do you use special_ids?",
        edits={SPECIAL: "~attention_mask"},
        telltale="special_tokens_and_padding",
    ),
    Mistake(
        PAD,
        "special mask inverted",
        "Your special mask is True on the text. Unlike the attention mask, it marks what is not text.",
        edits={SPECIAL: f"~({SPECIAL})"},
        telltale="special_tokens_and_padding",
    ),
    Mistake(
        PAD,
        "pads the caller's lists",
        "You pad the lists that you were given. In the next batch, that padding would pass for text.",
        edits={
            LISTED: f"for sequence, ids in zip(sequences, token_ids.tolist()):\n        sequence[:] = ids\n    {LISTED}"
        },
        telltale="sequences_afterwards",
        edge_case=True,
    ),
    Mistake(
        PAD,
        "dtype guessed from nothing",
        "When every sequence is empty, your ids are floats. With no number to go by, torch guesses a dtype.",
        edits={"return token_ids,": "return torch.tensor(token_ids.tolist()),"},
        telltale="nothing_but_empty_sequences",
        edge_case=True,
    ),
    Mistake(
        PAD,
        "a negative slice of nothing",
        "An empty sequence goes wrong when the padding is on the left. If you count from the end of a row, which column is -0?",
        edits={"attention_mask[row, start:stop]": f"attention_mask[row, {FROM_THE_END}]"},
        telltale="an_empty_sequence_on_each_side",
        edge_case=True,
    ),
    Mistake(
        BATCH,
        "tokens in place of ids",
        "You hand pad_batch a token's string where it takes an id. The texts, the pad token and the special tokens all have ids.",
        edits={"{vocab[token] for": "{token for"},
        telltale="strings_given_to_pad_batch",
    ),
    Mistake(
        BATCH,
        "not framed",
        "Your rows hold the bare texts, without the special tokens that the model expects around them.",
        edits={"add_special_tokens(model, first, second)": "first + (second or [])"},
    ),
    Mistake(
        BATCH,
        "pads with 0",
        "You pad with the id 0. Which token that is depends on the vocabulary.",
        edits={PAD_ID: "0"},
    ),
    Mistake(
        BATCH,
        "always borrows the end token",
        "You pad with the end token even for a model that has a pad token of its own.",
        edits={
            '"[PAD]", "roberta": "<pad>", "t5": "<pad>"': '"[SEP]", "roberta": "</s>", "t5": "</s>"'
        },
    ),
    Mistake(
        BATCH,
        "pads with the opening token",
        "You pad RoBERTa's rows with <s>, which opens a text. It has a token just for padding.",
        edits={PAD_ID: "vocab[SPECIAL_TOKENS[model][0]]"},
    ),
    Mistake(
        BATCH,
        "single texts as empty pairs",
        "Without seconds, your rows are framed as pairs whose second text is empty.",
        edits={"None if seconds": "[] if seconds"},
    ),
    Mistake(
        BATCH,
        "second texts lost",
        "Your rows hold only the first text of each pair.",
        edits={"first, second)": "first)"},
        telltale="roberta_pairs",
    ),
    Mistake(
        BATCH,
        "side not passed on",
        "Your padding is on the right even when side is 'left'. Does that argument reach the padding?",
        edits={"special_ids, side)": "special_ids)"},
        telltale="roberta_on_the_left",
    ),
    Mistake(
        BATCH,
        "no special ids",
        "Your special mask marks only the padding. Does pad_batch get the ids of all the model's special tokens, and not their strings?",
        edits={"special_ids, side)": "set(), side)"},
        telltale="roberta_masks",
    ),
    Mistake(
        BATCH,
        "a pad token for GPT-2",
        "For GPT-2 you look up something that does not exist. It has no pad token of its own.",
        edits={'"<|endoftext|>"': '"<pad>"'},
        telltale="no_pad_token",
    ),
    Mistake(
        LAST,
        "one too far",
        "Your positions are one too large: they point just past the last real token. Positions count from 0.",
        edits={LAST_REAL: f"{LAST_REAL} + 1"},
        telltale="padded_on_the_right",
    ),
    Mistake(
        LAST,
        "counts the real tokens",
        "You count the real tokens. That finds the last one only if no padding comes before it.",
        edits={LAST_REAL: "attention_mask.sum(dim=1) - 1"},
    ),
    Mistake(
        LAST,
        "the last column",
        "You always give the last column. With padding on the right, no real token is there.",
        edits={LAST_REAL: "torch.full_like(real_so_far[:, 0], attention_mask.shape[1] - 1)"},
    ),
    Mistake(
        LAST,
        "the first real token",
        "You find the first real token of each row. Among equal values, which does argmax pick?",
        edits={LAST_REAL: "attention_mask.long().argmax(dim=1)"},
    ),
    Mistake(
        LAST,
        "counted from the end",
        "Your positions count from the end of the row. If you flip a row, its positions flip too.",
        edits={LAST_REAL: "attention_mask.flip(1).long().argmax(dim=1)"},
    ),
    Mistake(
        LAST,
        "stops at the first padding",
        "You take a sentence to end where padding first appears. Real tokens may come after that.",
        edits={LAST_REAL: "attention_mask.cumprod(dim=1).sum(dim=1) - 1"},
        telltale="padded_in_between",
    ),
    Mistake(
        LAST,
        "no padding in between",
        "Padding on the sides works, but you add a count to the first position, which comes up short when there is padding in between.",
        edits={LAST_REAL: "attention_mask.long().argmax(dim=1) + attention_mask.sum(dim=1) - 1"},
        telltale="padded_in_between",
        edge_case=True,
    ),
    Mistake(
        ENDS,
        "one past the end token",
        "Your positions point just past the end token, and not at it.",
        edits={END: f"{END} + is_end.any(dim=1)"},
    ),
    Mistake(
        ENDS,
        "one before the end token",
        "Your positions point at the last word, and not at the end token after it.",
        edits={END: f"{END} - is_end.any(dim=1).long()"},
    ),
    Mistake(
        ENDS,
        "a list",
        "The positions are right, but you return a list, and not a tensor.",
        edits={END: f"({END}).tolist()"},
    ),
    Mistake(
        ENDS,
        "the last end token",
        "You find the last end token of a row. A finished row is filled up while the others go on, and nothing after its first end counts.",
        edits={
            END: "torch.where(is_end.any(dim=1), token_ids.shape[1] - 1 - (is_end.flip(1).cumsum(dim=1) == 0).sum(dim=1), token_ids.shape[1])"
        },
        telltale="several_ends",
    ),
    Mistake(
        ENDS,
        "no end gives 0",
        "A row with no end token comes out as an empty sentence. What does a search give when it finds nothing?",
        edits=without_an_end("start"),
        telltale="a_row_with_no_end",
    ),
    Mistake(
        ENDS,
        "no end gives -1",
        "A row with no end token gives -1. As the end of a slice, that would cut off its last word.",
        edits=without_an_end("-1"),
        telltale="a_row_with_no_end",
    ),
    Mistake(
        ENDS,
        "no end gives the last column",
        "A row with no end token gives its last position. As the end of a slice, that would cut off its last word.",
        edits=without_an_end("token_ids.shape[1] - 1"),
        telltale="a_row_with_no_end",
    ),
    Mistake(
        ENDS,
        "searches the prompt",
        "An end token in the prompt ends your sentence. GPT-2's left padding is made of those.",
        edits={"is_end = ": "start = 0\n    is_end = "},
        telltale="after_a_prompt",
    ),
    Mistake(
        ENDS,
        "counted from start",
        "Your positions count from start, and not from the beginning of the row.",
        edits={"return start + ": "return "},
        telltale="after_a_prompt",
    ),
    Mistake(
        ENDS,
        "skips the column at start",
        "You miss an end token at start itself. That column is the first that was generated.",
        edits={"is_end = ": "start = min(start + 1, token_ids.shape[1])\n    is_end = "},
        telltale="an_end_at_once",
    ),
    Mistake(
        ENDS,
        "an end at once is none",
        "A row whose first generated token is the end token comes out as never ending. How do you tell 'found at once' from 'not found'?",
        edits={END: f"({END}).where({END} > start, token_ids.shape[1])"},
        telltale="an_end_at_once",
    ),
    Mistake(
        ENDS,
        "crash with nothing generated",
        "Your code raises an error when start equals the length. No column is left to search then, so no row has an end.",
        edits={
            END: "torch.where(is_end.any(dim=1), start + is_end.long().argmax(dim=1), token_ids.shape[1])"
        },
        telltale="nothing_generated",
        edge_case=True,
    ),
]

BREACHES = [
    Breach(SPLIT, "pieces of at most 64", edits={SIZES: "range(min(len(rest), 64), 0, -1)"}),
    Breach(SPLIT, "pieces of at most 100", edits={SIZES: "range(min(len(rest), 100), 0, -1)"}),
    Breach(SPLIT, "at most 50 pieces", edits={"return pieces": "return pieces[:50]"}),
    Breach(SPLIT, "the limit is always 100", edits={LIMIT: "len(word) > 100"}),
    Breach(SPLIT, "the limit is at most 100", edits={LIMIT: "len(word) > min(max_chars, 100)"}),
    Breach(SPLIT, "a limit of 0 is none", edits={LIMIT: f"max_chars and {LIMIT}"}),
    Breach(SPLIT, "another default limit", edits={"= 100": "= 101"}),
    Breach(SPLIT, "the limit counts bytes", edits={LIMIT: "len(word.encode()) > max_chars"}),
    Breach(SPLIT, "known words escape the limit", edits={LIMIT: f"word not in vocab and {LIMIT}"}),
    Breach(SPLIT, "strips the word", edits={BEGIN: "rest = word.strip()"}),
    Breach(
        SPLIT,
        "composes accents",
        edits={BEGIN: 'import unicodedata\n    rest = unicodedata.normalize("NFC", word)'},
    ),
    Breach(
        SPLIT,
        "removes a piece everywhere",
        edits={"rest = rest[size:]": 'rest = rest.replace(rest[:size], "")'},
    ),
    Breach(
        SPLIT,
        "strips a piece's characters",
        edits={"rest = rest[size:]": "rest = rest.lstrip(rest[:size])"},
    ),
    Breach(
        SPLIT,
        "either spelling continues",
        edits={LOOKUP: "if prefix + rest[:size] in vocab or rest[:size] in vocab:"},
    ),
    Breach(
        SPLIT,
        "either spelling begins",
        edits={LOOKUP: 'if prefix + rest[:size] in vocab or "##" + rest[:size] in vocab:'},
    ),
    Breach(SPLIT, "adds to the vocabulary", edits={BEGIN: f'vocab.add("[UNK]")\n    {BEGIN}'}),
    Breach(
        SPLIT,
        "remembers words",
        edits={"return pieces": "return vars(wordpiece).setdefault(word, pieces)"},
    ),
    Breach(
        SPLIT,
        "remembers a vocabulary by its identity",
        edits={
            BEGIN: f"_, vocab = vars(wordpiece).setdefault(str(id(vocab)), (vocab, {{*vocab}}))\n    {BEGIN}"
        },
    ),
    Breach(
        SPLIT,
        "measures a piece without its hashes",
        edits={"rest = rest[size:]": 'rest = rest[len(pieces[-1].lstrip("#")) or 1 :]'},
    ),
    Breach(JOIN, "removes every double hash", edits={UNMARK: 'piece.replace("##", "")'}),
    Breach(JOIN, "a mark anywhere", edits={'piece.startswith("##")': '"##" in piece'}),
    Breach(
        JOIN,
        "drops special tokens",
        edits={"return words": 'return [w for w in words if w not in SPECIAL_TOKENS["bert"]]'},
    ),
    Breach(
        JOIN,
        "punctuation joins",
        edits={CONTINUES: 'words and (piece.startswith("##") or piece in ".!")'},
    ),
    Breach(
        JOIN, "[UNK] is never continued", edits={CONTINUES: f'{CONTINUES} and words[-1] != "[UNK]"'}
    ),
    Breach(JOIN, "lowers the case", edits={UNMARK: f"{UNMARK}.lower()"}),
    Breach(
        JOIN,
        "punctuation is never continued",
        edits={CONTINUES: f'{CONTINUES} and words[-1] not in ".,!"'},
    ),
    Breach(JOIN, "first piece found by value", edits={"words and": "pieces.index(piece) and"}),
    Breach(
        JOIN, "empties its argument", edits={"return words": "pieces.clear()\n    return words"}
    ),
    Breach(FRAME, "at most 1,024 tokens", edits={"return tokens": "return tokens[:1024]"}),
    Breach(
        FRAME,
        "no second end token",
        edits={"+ first + end": "+ first + (end if first[-1:] != end else [])"},
    ),
    Breach(
        FRAME,
        "an empty text stays empty",
        edits={"return tokens": "return tokens if first or second is not None else []"},
    ),
    Breach(
        FRAME,
        "an empty first text is skipped",
        edits={
            FIRST: f"if not first and second:\n        first, second = second, None\n    {FIRST}"
        },
    ),
    Breach(FRAME, "splits at spaces", edits={"return tokens": 'return " ".join(tokens).split()'}),
    Breach(
        FRAME,
        "equal texts are one",
        edits={"second is not None": "second is not None and (second != first or not first)"},
    ),
    Breach(
        FRAME,
        "extends GPT-2's first text",
        edits={FIRST: 'tokens = first if model == "gpt2" else before_first + first + end'},
    ),
    Breach(
        FRAME,
        "extends the second text",
        edits={SECOND: "second += end\n        tokens += before_second + second"},
    ),
    Breach(
        PROMPT,
        "no second <pad>",
        edits={T5_PROMPT: f'opening if opening[:1] == ["<pad>"] else {T5_PROMPT}'},
    ),
    Breach(
        PROMPT,
        "drops an end token",
        edits={"*opening]": '*(token for token in opening if token != "</s>")]'},
    ),
    Breach(PROMPT, "the last 1,024 tokens", edits={"opening or": "opening[-1024:] or"}),
    Breach(PROMPT, "only BERT is refused", edits={'model == "gpt2"': 'model != "bert"'}),
    Breach(PROMPT, "another error", edits={"ValueError": "KeyError"}),
    Breach(PROMPT, "inserts in place", edits={T5_PROMPT: 'opening.insert(0, "<pad>") or opening'}),
    Breach(
        PROMPT,
        "appends in place",
        edits={GPT2_PROMPT: 'opening or opening.append("<|endoftext|>") or opening'},
    ),
    Breach(
        PAD,
        "at most 1,024 columns",
        edits={"length = max": "sequences = [ids[:1024] for ids in sequences]\n    length = max"},
    ),
    Breach(PAD, "at least one column", edits={LONGEST: f"max(1, {LONGEST})"}),
    Breach(
        PAD,
        "drops empty sequences",
        edits={
            "length = max": "sequences = [ids for ids in sequences if ids] or sequences\n    length = max"
        },
    ),
    Breach(
        PAD,
        "rows found by value",
        edits={"stop = start": "row = sequences.index(sequence)\n        stop = start"},
    ),
    Breach(
        PAD,
        "id 0 is hidden",
        edits={"token_ids, attention_mask,": "token_ids, attention_mask & (token_ids != 0),"},
    ),
    Breach(PAD, "id 0 is never special", edits={"list(special_ids)": "list(special_ids - {0})"}),
    Breach(
        PAD, "the pad id is always special", edits={"list(special_ids)": "[pad_id, *special_ids]"}
    ),
    Breach(PAD, "padding is never special", edits={SPECIAL: "is_listed & attention_mask"}),
    Breach(
        PAD,
        "small ids are special",
        edits={SPECIAL: f"{SPECIAL} | (token_ids <= max(special_ids, default=-1))"},
    ),
    Breach(
        PAD, "16-bit ids inside", edits={"torch.tensor(sequence)": "torch.tensor(sequence).short()"}
    ),
    Breach(PAD, "float ids inside", edits={"torch.tensor(sequence)": "torch.Tensor(sequence)"}),
    Breach(PAD, "32-bit ids", edits={"return token_ids,": "return token_ids.int(),"}),
    Breach(PAD, "squeezes one row", edits={"return token_ids,": "return token_ids.squeeze(0),"}),
    Breach(PAD, "on the left by default", edits={'str = "right"': 'str = "left"'}),
    Breach(PAD, "adds to the special ids", edits={MASKS: f"special_ids.add(pad_id)\n    {MASKS}"}),
    Breach(BATCH, "the first second text for all", edits={"seconds[row]": "seconds[0]"}),
    Breach(BATCH, "an empty second text is none", edits={"seconds[row]": "seconds[row] or None"}),
    Breach(
        BATCH,
        "unknown tokens are special",
        edits={OWN_TOKENS: 'for token in (*SPECIAL_TOKENS[model], "[UNK]") if token in vocab'},
    ),
    Breach(
        BATCH,
        "every model's tokens are special",
        edits={OWN_TOKENS: "for own in SPECIAL_TOKENS.values() for token in own if token in vocab"},
    ),
    Breach(
        BATCH,
        "needs an unknown token",
        edits={
            "[vocab[token] for": '[vocab.get(token, vocab["[UNK]"] if model == "bert" else 0) for'
        },
    ),
    Breach(BATCH, "any pad token that is there", edits={PAD_ID: f'vocab.get("<pad>", {PAD_ID})'}),
    Breach(
        BATCH,
        "a pad id of 0 is missing",
        edits={PAD_ID: f"{PAD_ID} or vocab[SPECIAL_TOKENS[model][0]]"},
    ),
    Breach(
        BATCH,
        "ids from the vocabulary's order",
        edits={"[vocab[token] for": "[list(vocab).index(token) for"},
    ),
    Breach(
        BATCH,
        "GPT-2 always on the left",
        edits={"special_ids, side)": 'special_ids, "left" if model == "gpt2" else side)'},
    ),
    Breach(BATCH, "on the left by default", edits={'str = "right"': 'str = "left"'}),
    Breach(
        BATCH,
        "prefers lower case",
        edits={"[vocab[token] for": "[vocab.get(token.lower(), vocab[token]) for"},
    ),
    Breach(
        BATCH,
        "modifies single texts",
        edits={
            "    return": "    if seconds is None:\n        firsts[-1] += firsts[0]\n    return"
        },
    ),
    Breach(BATCH, "at most 1,024 tokens", edits={"in tokens]": "in tokens[:1024]]"}),
    Breach(
        BATCH,
        "adds a pad token to the vocabulary",
        edits={"sequences = []": 'vocab.setdefault("<pad>", len(vocab))\n    sequences = []'},
    ),
    Breach(
        LAST,
        "the first row for all",
        edits={LAST_REAL: f"{LAST_REAL}[:1].expand(len(attention_mask))"},
    ),
    Breach(
        LAST,
        "one side for the whole batch",
        edits={
            LAST_REAL: f"attention_mask.sum(dim=1) - 1 if attention_mask[:, 0].all() else torch.full_like({LAST_REAL}, attention_mask.shape[1] - 1)"
        },
    ),
    Breach(LAST, "squeezes one row", edits={LAST_REAL: f"{LAST_REAL}.squeeze()"}),
    Breach(
        LAST, "counts in half precision", edits={"real_so_far.argmax": "real_so_far.half().argmax"}
    ),
    Breach(
        LAST,
        "contiguous masks only",
        edits={"attention_mask.cumsum": "attention_mask.view(-1).view_as(attention_mask).cumsum"},
    ),
    Breach(LAST, "float positions", edits={LAST_REAL: f"{LAST_REAL}.float()"}),
    Breach(
        LAST,
        "modifies the mask",
        edits={"    return": "    attention_mask.fill_(True)\n    return"},
    ),
    Breach(
        ENDS,
        "id 0 ends a sentence too",
        edits={
            "token_ids[:, start:] == eos_id": "(token_ids[:, start:] == eos_id) | (token_ids[:, start:] == 0)"
        },
    ),
    Breach(ENDS, "an end id of 0 is none", edits={"== eos_id": "== (eos_id or -1)"}),
    Breach(
        ENDS,
        "position 0 means not found",
        edits={END: f"({END}).where({END} > 0, token_ids.shape[1])"},
    ),
    Breach(
        ENDS,
        "start is at most the last column",
        edits={"is_end = ": "start = min(start, token_ids.shape[1] - 1)\n    is_end = "},
    ),
    Breach(ENDS, "compares floats", edits={"start:] == eos_id": "start:].float() == eos_id"}),
    Breach(
        ENDS,
        "contiguous ids only",
        edits={"token_ids[:,": "token_ids.view(-1).view_as(token_ids)[:,"},
    ),
    Breach(ENDS, "counts in 8 bits", edits={"is_end.cumsum(dim=1)": "is_end.cumsum(dim=1).byte()"}),
    Breach(ENDS, "squeezes one row", edits={END: f"({END}).squeeze()"}),
    Breach(ENDS, "starts at 1 by default", edits={"int = 0": "int = 1"}),
    Breach(
        ENDS,
        "overwrites the prompt",
        edits={"is_end = ": "token_ids[:, :start] = -1\n    is_end = "},
    ),
    reusing(SPLIT, "pieces"),
    reusing(JOIN, "words"),
    reusing(FRAME, "tokens"),
    reusing(PAD, "token_ids", "token_ids.shape"),
    reusing(LAST, LAST_REAL, "len(attention_mask)"),
    reusing(ENDS, END, "len(token_ids)"),
    # Known mistakes in other styles, which must get the same diagnosis.
    Breach(
        SPLIT,
        "scans the vocabulary for the shortest",
        rewrite="""
def wordpiece(word, vocab, max_chars=100):
    pieces = []
    while word:
        marked = "##" * bool(pieces) + word
        matches = sorted(entry for entry in vocab if marked.startswith(entry) and entry != "#")
        if not matches:
            return ["[UNK]"]
        pieces.append(matches[0])
        word = marked.removeprefix(matches[0])
    return pieces
""",
        like="shortest match first",
    ),
    Breach(
        SPLIT,
        "recursion that ends in [UNK]",
        rewrite="""
def wordpiece(word, vocab, max_chars=100, mark=""):
    for end in range(len(word), 0, -1):
        if mark + word[:end] in vocab:
            return [mark + word[:end], *wordpiece(word[end:], vocab, max_chars, "##")]
    return ["[UNK]"] if word else []
""",
        like="keeps the pieces before the unknown part",
    ),
    Breach(
        JOIN,
        "a current word that is never stored",
        rewrite="""
def join_pieces(pieces):
    done, current = [], ""
    for piece in pieces:
        if current and piece[:2] != "##":
            done, current = [*done, current], ""
        current += piece.replace("##", "")
    return done
""",
        like="last word lost",
    ),
    Breach(
        FRAME,
        "two framed texts in a row",
        rewrite="""
def add_special_tokens(model, first, second=None):
    if second is not None:
        return add_special_tokens(model, first) + add_special_tokens(model, second)
    own = SPECIAL_TOKENS[model]
    return [own[0], *first, own[1]] if len(own) == 3 else [*first, *own[:-1]]
""",
        like="two [CLS]",
    ),
    Breach(
        FRAME,
        "one closing token for each text",
        rewrite="""
def add_special_tokens(model, first, second=None):
    *marks, _ = SPECIAL_TOKENS[model]
    texts = [first] if second is None else [first, second]
    return sum((text + marks[-1:] for text in texts), marks[:-1])
""",
        like="RoBERTa with one separator",
    ),
    Breach(
        PROMPT,
        "a table of start tokens",
        rewrite="""
def decoder_prompt(model, opening):
    if model.endswith(("bert", "berta")):
        raise ValueError(model)
    return list(SPECIAL_TOKENS[model][-1:]) + opening
""",
        like="GPT-2 always has a start token",
    ),
    Breach(
        PAD,
        "pad_sequence, then a comparison",
        rewrite="""
def pad_batch(sequences, pad_id, special_ids, side="right"):
    rows = [torch.LongTensor(row) for row in sequences]
    ids = torch.nn.utils.rnn.pad_sequence(rows, True, pad_id, side)
    return ids, ids.ne(pad_id), torch.isin(ids, torch.tensor([pad_id, *special_ids]))
""",
        like="attention from the ids",
    ),
    Breach(
        PAD,
        "a mask from the lengths alone",
        rewrite="""
def pad_batch(sequences, pad_id, special_ids, side="right"):
    lengths = torch.tensor([len(row) for row in sequences])
    fills = [[pad_id] * gap for gap in (lengths.max() - lengths).tolist()]
    ids = torch.LongTensor([f + r if side == "left" else r + f for r, f in zip(sequences, fills)])
    real = torch.arange(ids.shape[1]) < lengths[:, None]
    return ids, real, ~real | torch.isin(ids, torch.tensor([*special_ids]))
""",
        like="mask always on the right",
    ),
    Breach(
        PAD,
        "ids written into a negative slice",
        edits={"token_ids[row, start:stop]": f"token_ids[row, {FROM_THE_END}]"},
        like="a negative slice of nothing",
    ),
    Breach(
        BATCH,
        "zipped with empty texts",
        rewrite="""
def make_batch(model, vocab, firsts, seconds=None, side="right"):
    pairs = zip(firsts, seconds or [[]] * len(firsts))
    rows = [list(map(vocab.get, add_special_tokens(model, *pair))) for pair in pairs]
    own = [vocab[token] for token in SPECIAL_TOKENS[model]]
    return pad_batch(rows, own[-1], set(own), side=side)
""",
        like="single texts as empty pairs",
    ),
    Breach(
        LAST,
        "searches lists for the padding",
        rewrite="""
def last_real_positions(attention_mask):
    return torch.tensor([[*row, False].index(False) - 1 for row in attention_mask.tolist()])
""",
        like="stops at the first padding",
    ),
    Breach(
        ENDS,
        "searches a slice of each list",
        rewrite="""
def sentence_ends(token_ids, eos_id, start=0):
    tails = [row[start:] for row in token_ids.tolist()]
    length = token_ids.shape[1]
    return torch.tensor([tail.index(eos_id) if eos_id in tail else length for tail in tails])
""",
        like="counted from start",
    ),
]

EQUIVALENT = {
    "wordpiece: range(len(rest), 0, -1) -> range(len(rest), -1, -1)": "No entry is empty or just ##, so a size of 0 never matches.",
    "decoder_prompt: model == 't5' -> model >= 't5'": "Of the four names, t5 sorts last.",
    "pad_batch: side == 'right' -> side >= 'right'": "The only other side, left, sorts before it.",
}
