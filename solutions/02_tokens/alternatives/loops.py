"""Correct, with plain lists and loops, other parameter names, and no exercise calling another."""

import torch
from torch import Tensor

Batch = list[Tensor]


def wordpiece(text: str, entries: set[str], limit: int = 100) -> list[str]:
    """Scans the vocabulary at each position, and not the word."""
    starts = {entry: entry for entry in entries if entry[:2] != "##"}
    continuations = {entry[2:]: entry for entry in entries if entry[:2] == "##"}
    found, position = [], 0
    while position < len(text):
        table = continuations if position else starts
        best = max((s for s in table if text.startswith(s, position)), key=len, default=None)
        if best is None or len(text) > limit:
            return ["[UNK]"]
        found.append(table[best])
        position += len(best)
    return found


def join_pieces(parts: list[str]) -> list[str]:
    finished, tail = [], ""
    for index in reversed(range(len(parts))):
        if index > 0 and parts[index][:2] == "##":
            tail = parts[index][2:] + tail
        else:
            finished.append(parts[index] + tail)
            tail = ""
    return finished[::-1]


def framed(name: str, a: list[str], b: list[str] | None) -> list[str]:
    if name == "bert":
        return ["[CLS]", *a, "[SEP]"] if b is None else ["[CLS]", *a, "[SEP]", *b, "[SEP]"]
    if name == "roberta":
        return ["<s>", *a, "</s>"] if b is None else ["<s>", *a, "</s>", "</s>", *b, "</s>"]
    if name == "t5":
        return [*a, "</s>"] if b is None else [*a, "</s>", *b, "</s>"]
    return a if b is None else a + b


def add_special_tokens(name: str, a: list[str], b: list[str] | None = None) -> list[str]:
    return framed(name, a, b)


class NoDecoderError(ValueError):
    pass


def decoder_prompt(name: str, text: list[str]) -> list[str]:
    if "bert" in name:
        raise NoDecoderError
    prompt = list(text)
    if name == "t5":
        prompt.insert(0, "<pad>")
    if len(prompt) == 0:
        prompt.append("<|endoftext|>")
    return prompt


def padded(rows: list[list[int]], filler: int, marks: set[int], side: str) -> Batch:
    """Writes one entry at a time."""
    shape = len(rows), len(max(rows, key=len))
    ids = torch.zeros(shape, dtype=torch.long) + filler
    real, special = torch.zeros(shape, dtype=torch.bool), torch.ones(shape, dtype=torch.bool)
    for row, values in enumerate(rows):
        for column, value in enumerate(values, -len(values) if side == "left" else 0):
            ids[row, column], real[row, column], special[row, column] = value, True, value in marks
    return [ids, real, special]


def pad_batch(rows: list[list[int]], filler: int, marks: set[int], side: str = "right") -> Batch:
    return padded(rows, filler, marks, side)


def make_batch(
    name: str,
    ids: dict[str, int],
    texts: list[list[str]],
    partners: list[list[str]] | None = None,
    side: str = "right",
) -> Batch:
    filler, *others = {
        "bert": ["[PAD]", "[CLS]", "[SEP]"],
        "roberta": ["<pad>", "<s>", "</s>"],
        "t5": ["<pad>", "</s>"],
        "gpt2": ["<|endoftext|>"],
    }[name]
    pairs = zip(texts, partners or [None] * len(texts), strict=True)
    rows = [[ids[token] for token in framed(name, *pair)] for pair in pairs]
    return padded(rows, ids[filler], {ids[token] for token in (filler, *others)}, side)


def last_real_positions(mask: Tensor) -> Tensor:
    return torch.tensor([max(i for i, real in enumerate(row) if real) for row in mask])


def sentence_ends(ids: Tensor, end: int, begin: int = 0) -> Tensor:
    ends = []
    for row in ids:
        position = begin
        while position < len(row) and row[position] != end:
            position += 1
        ends.append(position)
    return torch.tensor(ends, device=ids.device)
