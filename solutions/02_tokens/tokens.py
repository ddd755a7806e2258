"""Tokens: subwords, special tokens, padded batches and where a sentence ends.

Throughout this file:

- A token is a string, and its id is a whole number from 0 up. No id has a fixed meaning.
- ``model`` is ``"bert"``, ``"roberta"``, ``"t5"`` or ``"gpt2"``.
- Masks are bool tensors. In an attention mask, ``True`` means "may attend".
- Tensors of ids and of positions have the dtype ``torch.long``, and a tensor argument's device.
- A function never modifies its arguments, and never cuts a text short.
- The ``transformers`` and ``tokenizers`` libraries are off limits.
"""

import torch
from jaxtyping import Bool, Int
from torch import Tensor

# The tokens that stand for no text. [UNK] is not among them: it stands for a word.
SPECIAL_TOKENS = {
    "bert": ("[CLS]", "[SEP]", "[PAD]"),
    "roberta": ("<s>", "</s>", "<pad>"),
    "t5": ("</s>", "<pad>"),
    "gpt2": ("<|endoftext|>",),
}


def wordpiece(word: str, vocab: set[str], max_chars: int = 100) -> list[str]:
    """Cut one word into pieces of the vocabulary, from the left, longest match first.

    Each piece is the longest entry of ``vocab`` that matches the word from where the last piece
    ended. Every piece but the first is spelt with ``##`` in front, in ``vocab`` and in the result.

    - A choice is never taken back. If at some point no entry matches, the result for the whole word
      is ``["[UNK]"]``, whether or not ``vocab`` lists that token.
    - A word of more than ``max_chars`` characters gives ``["[UNK]"]`` too, even if it is in
      ``vocab``. The empty word gives ``[]``.
    - Characters are compared as they are: case and accents count, and none is skipped.
    - The word never begins with ``##``, and no entry is empty or just ``##``.

    >>> vocab = {"stud", "studio", "us", "##ious", "##us", "##s"}
    >>> wordpiece("studious", vocab)
    ['studio', '##us']
    >>> wordpiece("studiously", vocab)
    ['[UNK]']
    """
    # BEGIN SOLUTION
    if len(word) > max_chars:
        return ["[UNK]"]
    pieces: list[str] = []
    rest = word
    while rest:
        prefix = "##" if pieces else ""
        for size in range(len(rest), 0, -1):
            if prefix + rest[:size] in vocab:
                break
        else:  # not even one character matches
            return ["[UNK]"]
        pieces.append(prefix + rest[:size])
        rest = rest[size:]
    return pieces
    # END SOLUTION


def join_pieces(pieces: list[str]) -> list[str]:
    """Put the pieces of a text together into its words again.

    A piece that begins with ``##`` loses those two characters and joins the word before it. Any
    other piece starts a word, punctuation and tokens such as ``[UNK]`` and ``[SEP]`` included.

    - Nothing else changes. A ``#`` may be part of the text, so ``###`` continues a word with ``#``.
    - The very first piece has no word to join, so it starts one as it is, even with its ``##``.
    - There may be no pieces. No piece is empty, is just ``##`` or holds white space.

    >>> join_pieces(["the", "studio", "##us", "[UNK]", "em", "##bed", "##s", "."])
    ['the', 'studious', '[UNK]', 'embeds', '.']
    """
    # BEGIN SOLUTION
    words: list[str] = []
    for piece in pieces:
        if words and piece.startswith("##"):
            words[-1] += piece.removeprefix("##")
        else:
            words.append(piece)
    return words
    # END SOLUTION


def add_special_tokens(model: str, first: list[str], second: list[str] | None = None) -> list[str]:
    """Frame the tokens of one text, A, or of a pair, A and B, as ``model`` saw them in training.

    ===========  =================  =========================
    ``model``    one text           a pair
    ===========  =================  =========================
    "bert"       [CLS] A [SEP]      [CLS] A [SEP] B [SEP]
    "roberta"    <s> A </s>         <s> A </s> </s> B </s>
    "t5"         A </s>             A </s> B </s>
    "gpt2"       A                  A B
    ===========  =================  =========================

    Either text may be empty: there is a pair whenever ``second`` is not ``None``. The texts are
    copied as they are, even if they hold special tokens already.

    >>> add_special_tokens("bert", ["who", "?"], ["me"])
    ['[CLS]', 'who', '?', '[SEP]', 'me', '[SEP]']
    >>> add_special_tokens("t5", ["hi"])
    ['hi', '</s>']
    """
    # BEGIN SOLUTION
    frames = {  # what comes before A, what comes before B, and what ends each text
        "bert": (["[CLS]"], [], ["[SEP]"]),
        "roberta": (["<s>"], ["</s>"], ["</s>"]),
        "t5": ([], [], ["</s>"]),
        "gpt2": ([], [], []),
    }
    before_first, before_second, end = frames[model]
    tokens = before_first + first + end
    if second is not None:
        tokens += before_second + second + end
    return tokens
    # END SOLUTION


def decoder_prompt(model: str, opening: list[str]) -> list[str]:
    """The tokens that a decoder reads before it writes the rest of a text.

    ``opening`` is the part of that text which is already decided. It may be empty, and is copied as
    it is, even if it holds special tokens.

    - T5 has no ``<s>``. Its decoder always starts from ``<pad>``, and the opening follows.
    - GPT-2 reads the opening alone. If that is empty, it reads one ``<|endoftext|>``.
    - BERT and RoBERTa have no decoder: raise ``ValueError``.

    >>> decoder_prompt("t5", ["Je"]), decoder_prompt("gpt2", ["I"]), decoder_prompt("gpt2", [])
    (['<pad>', 'Je'], ['I'], ['<|endoftext|>'])
    """
    # BEGIN SOLUTION
    if model == "t5":
        return ["<pad>", *opening]
    if model == "gpt2":
        # In training, the end of one document was all that announced the next.
        return opening or ["<|endoftext|>"]
    raise ValueError(f"{model} has no decoder")
    # END SOLUTION


def pad_batch(
    sequences: list[list[int]], pad_id: int, special_ids: set[int], side: str = "right"
) -> tuple[Int[Tensor, "batch length"], Bool[Tensor, "batch length"], Bool[Tensor, "batch length"]]:
    """Fill the sequences up to the length of the longest, and say what is what.

    ``side`` is where the padding goes, ``"right"`` or ``"left"``. Rows keep their order, and so do
    their ids. Returns ``(token_ids, attention_mask, special_mask)``.

    - ``attention_mask`` is ``True`` at every id that came from a sequence, special or not, and
      ``False`` at the padding. A sequence may itself hold ``pad_id``: that is no padding.
    - ``special_mask`` is ``True`` at the padding and at every id in ``special_ids``, and nowhere
      else. ``special_ids`` may be empty, and need not hold ``pad_id``.
    - There is at least one sequence. Any of them may be empty; if all are, the length is 0.

    >>> token_ids, attention, special = pad_batch([[5, 6, 9], [9]], 9, {9}, side="left")
    >>> token_ids.tolist()
    [[5, 6, 9], [9, 9, 9]]
    >>> attention.tolist()
    [[True, True, True], [False, False, True]]
    >>> special.tolist()
    [[False, False, True], [True, True, True]]
    """
    # BEGIN SOLUTION
    length = max(len(sequence) for sequence in sequences)
    token_ids = torch.full((len(sequences), length), pad_id)
    # The ids cannot tell padding from text, so the mask is filled in along with them.
    attention_mask = torch.zeros_like(token_ids, dtype=torch.bool)
    for row, sequence in enumerate(sequences):
        start = 0 if side == "right" else length - len(sequence)
        stop = start + len(sequence)
        token_ids[row, start:stop] = torch.tensor(sequence)
        attention_mask[row, start:stop] = True
    is_listed = torch.isin(token_ids, torch.tensor(list(special_ids)))
    return token_ids, attention_mask, is_listed | ~attention_mask
    # END SOLUTION


def make_batch(
    model: str,
    vocab: dict[str, int],
    firsts: list[list[str]],
    seconds: list[list[str]] | None = None,
    side: str = "right",
) -> tuple[Int[Tensor, "batch length"], Bool[Tensor, "batch length"], Bool[Tensor, "batch length"]]:
    """Turn tokenized texts into a model's input: frame them, look up their ids and pad them.

    Row ``i`` holds ``firsts[i]``, paired with ``seconds[i]`` if there are ``seconds``, and framed
    as in ``add_special_tokens``. The result is as in ``pad_batch``, padded on ``side``.

    - BERT pads with ``[PAD]``, and RoBERTa and T5 with ``<pad>``. GPT-2 has no pad token, so it
      borrows ``<|endoftext|>``.
    - The special ids are those of ``SPECIAL_TOKENS[model]``, also where a text holds one.
    - ``vocab`` gives the id of each of these, and of every token of the texts. It may hold other
      models' special tokens too, which are ordinary tokens to this one.
    - There is at least one row, and any text may be empty.

    >>> vocab = {"a": 0, "b": 1, "</s>": 2, "<pad>": 3}
    >>> token_ids, attention, special = make_batch("t5", vocab, [["a", "b"], ["b"]])
    >>> token_ids.tolist()
    [[0, 1, 2], [1, 2, 3]]
    >>> attention[1].tolist(), special[1].tolist()
    ([True, True, False], [False, True, True])
    """
    # BEGIN SOLUTION
    pad_tokens = {"bert": "[PAD]", "roberta": "<pad>", "t5": "<pad>", "gpt2": "<|endoftext|>"}
    sequences = []
    for row, first in enumerate(firsts):
        second = None if seconds is None else seconds[row]
        tokens = add_special_tokens(model, first, second)
        sequences.append([vocab[token] for token in tokens])
    special_ids = {vocab[token] for token in SPECIAL_TOKENS[model]}
    return pad_batch(sequences, vocab[pad_tokens[model]], special_ids, side)
    # END SOLUTION


def last_real_positions(attention_mask: Bool[Tensor, "batch length"]) -> Int[Tensor, " batch"]:
    """Where each given sentence ends: the position of the last ``True`` in each row, from 0.

    Padding may be anywhere: on the left, on the right or in between. Every row has a ``True``.

    >>> mask = torch.tensor([[True, True, False, False], [False, True, True, True]])
    >>> last_real_positions(mask)
    tensor([1, 3])
    """
    # BEGIN SOLUTION
    # The count stops rising at the last real token, and argmax gives the first of equal maxima.
    real_so_far = attention_mask.cumsum(dim=1)
    return real_so_far.argmax(dim=1)
    # END SOLUTION


def sentence_ends(
    token_ids: Int[Tensor, "batch length"], eos_id: int, start: int = 0
) -> Int[Tensor, " batch"]:
    """Where each generated sentence ends: the position of its first ``eos_id`` from ``start`` on.

    The columns before ``start`` are the prompt, where an ``eos_id`` ends nothing. Positions count
    from the beginning of the row, and a row with no end gives ``length``. So row ``i`` generated
    the sentence ``token_ids[i, start:ends[i]]``. ``length`` is at least 1, and ``start`` is
    anything from 0 to ``length``.

    >>> sentence_ends(torch.tensor([[9, 4, 5, 9, 9], [3, 4, 5, 6, 7]]), eos_id=9, start=2)
    tensor([3, 5])
    """
    # BEGIN SOLUTION
    is_end = token_ids[:, start:] == eos_id
    before_any_end = is_end.cumsum(dim=1) == 0
    return start + before_any_end.sum(dim=1)
    # END SOLUTION
