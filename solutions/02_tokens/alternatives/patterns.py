"""Correct, with recursion, templates, whole-tensor operations and a named tuple."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

SPECIAL_TOKENS = {
    "bert": ("[CLS]", "[SEP]", "[PAD]"),
    "roberta": ("<s>", "</s>", "<pad>"),
    "t5": ("</s>", "<pad>"),
    "gpt2": ("<|endoftext|>",),
}
TEMPLATES = {
    "bert": ("[CLS] A [SEP]", "[CLS] A [SEP] B [SEP]"),
    "roberta": ("<s> A </s>", "<s> A </s> </s> B </s>"),
    "t5": ("A </s>", "A </s> B </s>"),
    "gpt2": ("A", "A B"),
}


class Batch(NamedTuple):
    ids: Tensor
    attention: Tensor
    special: Tensor


def wordpiece(word: str, vocab: set[str], max_chars: int = 100) -> list[str]:
    def cut(text: str, mark: str) -> list[str]:
        if not text:
            return []
        size = max(n for n in range(1, len(text) + 1) if mark + text[:n] in vocab)
        return [mark + text[:size], *cut(text[size:], "##")]

    try:
        return ["[UNK]"] if word[max_chars:] else cut(word, "")
    except ValueError:
        return ["[UNK]"]


def join_pieces(pieces: list[str]) -> list[str]:
    return " ".join(pieces).replace(" ##", "").split()


def add_special_tokens(model: str, first: list[str], second: list[str] | None = None) -> list[str]:
    slots = {"A": first, "B": second or []}
    template = TEMPLATES[model][second is not None].split()
    return [token for slot in template for token in slots.get(slot, [slot])]


def decoder_prompt(model: str, opening: list[str]) -> list[str]:
    match model, opening:
        case "gpt2", []:
            return list(SPECIAL_TOKENS[model])
        case "gpt2", _:
            return add_special_tokens(model, opening)
        case "t5", _:
            return [SPECIAL_TOKENS[model][-1], *opening]
    raise ValueError("an encoder")


def pad_batch(
    sequences: list[list[int]], pad_id: int, special_ids: set[int], side: str = "right"
) -> Batch:
    rows = [torch.tensor(sequence, dtype=torch.long) for sequence in sequences]
    marked = pad_sequence(rows, batch_first=True, padding_value=-1, padding_side=side)
    special = marked < 0
    for special_id in special_ids:
        special = special | (marked == special_id)
    return Batch(marked.where(marked >= 0, pad_id), marked >= 0, special)


def make_batch(
    model: str,
    vocab: dict[str, int],
    firsts: list[list[str]],
    seconds: list[list[str]] | None = None,
    side: str = "right",
) -> Batch:
    examples = zip(firsts, seconds, strict=True) if seconds else zip(firsts)
    rows = [list(map(vocab.__getitem__, add_special_tokens(model, *each))) for each in examples]
    *marks, filler = (vocab[token] for token in SPECIAL_TOKENS[model])
    return pad_batch(rows, pad_id=filler, special_ids={*marks, filler}, side=side)


def last_real_positions(attention_mask: Tensor) -> Tensor:
    return attention_mask.size(1) - 1 - attention_mask.flip(-1).float().argmax(-1)


def sentence_ends(token_ids: Tensor, eos_id: int, start: int = 0) -> Tensor:
    columns = torch.arange(token_ids.size(1), device=token_ids.device)
    return torch.where((token_ids == eos_id) & (columns >= start), columns, len(columns)).amin(-1)
