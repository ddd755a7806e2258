# Generated from the handout.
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


def spell(word, start, end):
    text = word[start:end]
    if start > 0:
        text = "##" + text
    return text


def wordpiece(word: str, vocab: set[str], max_chars: int = 100) -> list[str]:
    if len(word) > max_chars:
        return ["[UNK]"]
    result = []
    start = 0
    while start < len(word):
        found = None
        for end in range(len(word), start, -1):
            candidate = spell(word, start, end)
            if candidate in vocab:
                found = candidate
                break
        if found is None:
            return ["[UNK]"]
        result.append(found)
        start = end
    return result


def join_pieces(pieces: list[str]) -> list[str]:
    words = []
    for piece in pieces:
        continues = piece.startswith("##")
        if continues and len(words) > 0:
            rest = piece[2:]
            words[-1] = words[-1] + rest
        else:
            words.append(piece)
    return words


def add_special_tokens(model: str, first: list[str], second: list[str] | None = None) -> list[str]:
    is_pair = second is not None
    if model == "bert":
        framed = ["[CLS]"] + first + ["[SEP]"]
        if is_pair:
            framed = framed + second + ["[SEP]"]
    elif model == "roberta":
        framed = ["<s>"] + first + ["</s>"]
        if is_pair:
            framed = framed + ["</s>"] + second + ["</s>"]
    elif model == "t5":
        framed = first + ["</s>"]
        if is_pair:
            framed = framed + second + ["</s>"]
    else:
        framed = list(first)
        if is_pair:
            framed.extend(second)
    return framed


def decoder_prompt(model: str, opening: list[str]) -> list[str]:
    if model == "bert" or model == "roberta":
        raise ValueError(model + " has no decoder")
    prompt = []
    if model == "t5":
        prompt.append("<pad>")
    elif len(opening) == 0:
        prompt.append("<|endoftext|>")
    for token in opening:
        prompt.append(token)
    return prompt


def pad_row(values, filler, length, side):
    missing = length - len(values)
    padding = [filler] * missing
    if side == "left":
        return padding + values
    return values + padding


def pad_batch(
    sequences: list[list[int]], pad_id: int, special_ids: set[int], side: str = "right"
) -> tuple[Int[Tensor, "batch length"], Bool[Tensor, "batch length"], Bool[Tensor, "batch length"]]:
    longest = 0
    for sequence in sequences:
        longest = max(longest, len(sequence))
    id_rows = []
    attention_rows = []
    special_rows = []
    for sequence in sequences:
        real = []
        special = []
        for token_id in sequence:
            real.append(True)
            special.append(token_id in special_ids)
        id_rows.append(pad_row(sequence, pad_id, longest, side))
        attention_rows.append(pad_row(real, False, longest, side))
        special_rows.append(pad_row(special, True, longest, side))
    token_ids = torch.tensor(id_rows, dtype=torch.long)
    attention_mask = torch.tensor(attention_rows, dtype=torch.bool)
    special_mask = torch.tensor(special_rows, dtype=torch.bool)
    return token_ids, attention_mask, special_mask


def pad_token_of(model):
    if model == "bert":
        return "[PAD]"
    if model == "gpt2":
        return "<|endoftext|>"
    return "<pad>"


def look_up(tokens, vocab):
    ids = []
    for token in tokens:
        ids.append(vocab[token])
    return ids


def make_batch(
    model: str,
    vocab: dict[str, int],
    firsts: list[list[str]],
    seconds: list[list[str]] | None = None,
    side: str = "right",
) -> tuple[Int[Tensor, "batch length"], Bool[Tensor, "batch length"], Bool[Tensor, "batch length"]]:
    rows = []
    for i in range(len(firsts)):
        partner = None
        if seconds is not None:
            partner = seconds[i]
        row_tokens = add_special_tokens(model, firsts[i], partner)
        rows.append(look_up(row_tokens, vocab))
    pad_id = vocab[pad_token_of(model)]
    special_ids = set(look_up(SPECIAL_TOKENS[model], vocab))
    return pad_batch(rows, pad_id, special_ids, side)


def last_real_positions(attention_mask: Bool[Tensor, "batch length"]) -> Int[Tensor, " batch"]:
    batch_size, length = attention_mask.shape
    positions = torch.zeros(batch_size, dtype=torch.long, device=attention_mask.device)
    for row in range(batch_size):
        for column in range(length):
            if attention_mask[row, column]:
                positions[row] = column
    return positions


def find_end(row_ids, eos_id, start):
    for position in range(start, len(row_ids)):
        if row_ids[position] == eos_id:
            return position
    return len(row_ids)


def sentence_ends(
    token_ids: Int[Tensor, "batch length"], eos_id: int, start: int = 0
) -> Int[Tensor, " batch"]:
    ends = []
    for row_ids in token_ids.tolist():
        ends.append(find_end(row_ids, eos_id, start))
    return torch.tensor(ends, dtype=torch.long, device=token_ids.device)
