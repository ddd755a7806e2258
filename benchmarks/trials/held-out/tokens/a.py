"""Generated from the handout alone."""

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
    if len(word) > max_chars:
        return ["[UNK]"]
    result = []
    begin = 0
    while begin < len(word):
        found = None
        for stop in range(len(word), begin, -1):
            candidate = word[begin:stop]
            if begin > 0:
                candidate = "##" + candidate
            if candidate in vocab:
                found = candidate
                break
        if found is None:
            return ["[UNK]"]
        result.append(found)
        begin = stop
    return result


def join_pieces(pieces: list[str]) -> list[str]:
    words = []
    for piece in pieces:
        if piece.startswith("##") and len(words) > 0:
            words[-1] += piece[2:]
        else:
            words.append(piece)
    return words


def add_special_tokens(model: str, first: list[str], second: list[str] | None = None) -> list[str]:
    out = []
    if model == "bert":
        out.append("[CLS]")
    elif model == "roberta":
        out.append("<s>")
    texts = [first]
    if second is not None:
        texts.append(second)
    for n in range(len(texts)):
        if n == 1 and model == "roberta":
            out.append("</s>")
        for token in texts[n]:
            out.append(token)
        if model == "bert":
            out.append("[SEP]")
        elif model != "gpt2":
            out.append("</s>")
    return out


def decoder_prompt(model: str, opening: list[str]) -> list[str]:
    if model == "t5":
        return ["<pad>"] + opening
    if model == "gpt2":
        if len(opening) == 0:
            return ["<|endoftext|>"]
        return list(opening)
    raise ValueError(model + " has no decoder")


def pad_batch(
    sequences: list[list[int]], pad_id: int, special_ids: set[int], side: str = "right"
) -> tuple[Int[Tensor, "batch length"], Bool[Tensor, "batch length"], Bool[Tensor, "batch length"]]:
    longest = 0
    for seq in sequences:
        longest = max(longest, len(seq))
    ids = torch.full((len(sequences), longest), pad_id, dtype=torch.long)
    attention = torch.zeros(len(sequences), longest, dtype=torch.bool)
    special = torch.ones(len(sequences), longest, dtype=torch.bool)
    for i, seq in enumerate(sequences):
        offset = 0
        if side == "left":
            offset = longest - len(seq)
        for j in range(len(seq)):
            ids[i, offset + j] = seq[j]
            attention[i, offset + j] = True
            special[i, offset + j] = seq[j] in special_ids
    return ids, attention, special


def make_batch(
    model: str,
    vocab: dict[str, int],
    firsts: list[list[str]],
    seconds: list[list[str]] | None = None,
    side: str = "right",
) -> tuple[Int[Tensor, "batch length"], Bool[Tensor, "batch length"], Bool[Tensor, "batch length"]]:
    pads = {"bert": "[PAD]", "roberta": "<pad>", "t5": "<pad>", "gpt2": "<|endoftext|>"}
    rows = []
    for i in range(len(firsts)):
        other = None
        if seconds is not None:
            other = seconds[i]
        row = []
        for token in add_special_tokens(model, firsts[i], other):
            row.append(vocab[token])
        rows.append(row)
    marked = set()
    for token in SPECIAL_TOKENS[model]:
        marked.add(vocab[token])
    return pad_batch(rows, vocab[pads[model]], marked, side)


def last_real_positions(attention_mask: Bool[Tensor, "batch length"]) -> Int[Tensor, " batch"]:
    answer = []
    for row in attention_mask.tolist():
        last = 0
        for j in range(len(row)):
            if row[j]:
                last = j
        answer.append(last)
    return torch.tensor(answer, dtype=torch.long, device=attention_mask.device)


def sentence_ends(
    token_ids: Int[Tensor, "batch length"], eos_id: int, start: int = 0
) -> Int[Tensor, " batch"]:
    ends = []
    for row in token_ids.tolist():
        where = len(row)
        for j in range(start, len(row)):
            if row[j] == eos_id:
                where = j
                break
        ends.append(where)
    return torch.tensor(ends, dtype=torch.long, device=token_ids.device)
