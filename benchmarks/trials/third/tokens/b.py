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


def find_longest_piece(word, start_index, vocab):
    prefix = "" if start_index == 0 else "##"
    end_index = len(word)
    while end_index > start_index:
        candidate = prefix + word[start_index:end_index]
        if candidate in vocab:
            return candidate, end_index
        end_index -= 1
    return None, start_index


def wordpiece(word: str, vocab: set[str], max_chars: int = 100) -> list[str]:
    if len(word) > max_chars:
        return ["[UNK]"]
    pieces = []
    start_index = 0
    while start_index < len(word):
        piece, next_index = find_longest_piece(word=word, start_index=start_index, vocab=vocab)
        if piece is None:
            return ["[UNK]"]
        pieces.append(piece)
        start_index = next_index
    return pieces


def join_pieces(pieces: list[str]) -> list[str]:
    if len(pieces) == 0:
        return []
    words = []
    current_word = pieces[0]
    piece_index = 1
    while piece_index < len(pieces):
        piece = pieces[piece_index]
        if piece[:2] == "##":
            current_word = current_word + piece.removeprefix("##")
        else:
            words.append(current_word)
            current_word = piece
        piece_index += 1
    words.append(current_word)  # the last word
    return words


def frame(first, second, opening, seam, closing):
    if second is None:
        return opening + first + closing
    return opening + first + seam + second + closing


def add_special_tokens(model: str, first: list[str], second: list[str] | None = None) -> list[str]:
    if model == "bert":
        return frame(first, second, opening=["[CLS]"], seam=["[SEP]"], closing=["[SEP]"])
    if model == "roberta":
        return frame(first, second, opening=["<s>"], seam=["</s>", "</s>"], closing=["</s>"])
    if model == "t5":
        return frame(first, second, opening=[], seam=["</s>"], closing=["</s>"])
    return frame(first, second, opening=[], seam=[], closing=[])


def decoder_prompt(model: str, opening: list[str]) -> list[str]:
    if model == "bert" or model == "roberta":
        raise ValueError("This model has no decoder: " + model)
    prompt_tokens = list(opening)
    if model == "t5":
        prompt_tokens.insert(0, "<pad>")
        return prompt_tokens
    if len(prompt_tokens) == 0:
        return ["<|endoftext|>"]
    return prompt_tokens


def pad_row(row, target_length, filler, side):
    padding = [filler] * (target_length - len(row))
    if side == "left":
        return padding + row
    return row + padding


def pad_batch(
    sequences: list[list[int]], pad_id: int, special_ids: set[int], side: str = "right"
) -> tuple[Int[Tensor, "batch length"], Bool[Tensor, "batch length"], Bool[Tensor, "batch length"]]:
    longest_length = 0
    for sequence in sequences:
        longest_length = max(longest_length, len(sequence))
    id_rows = []
    attention_rows = []
    special_rows = []
    for sequence in sequences:
        special_flags = [token_id in special_ids for token_id in sequence]
        id_rows.append(pad_row(sequence, longest_length, filler=pad_id, side=side))
        attention_rows.append(pad_row([True] * len(sequence), longest_length, filler=False, side=side))
        special_rows.append(pad_row(special_flags, longest_length, filler=True, side=side))
    token_ids = torch.tensor(id_rows, dtype=torch.long)
    attention_mask = torch.tensor(attention_rows, dtype=torch.bool)
    special_mask = torch.tensor(special_rows, dtype=torch.bool)
    return token_ids, attention_mask, special_mask


def get_pad_token(model):
    if model == "bert":
        return "[PAD]"
    if model == "gpt2":
        return "<|endoftext|>"
    return "<pad>"


def make_batch(
    model: str,
    vocab: dict[str, int],
    firsts: list[list[str]],
    seconds: list[list[str]] | None = None,
    side: str = "right",
) -> tuple[Int[Tensor, "batch length"], Bool[Tensor, "batch length"], Bool[Tensor, "batch length"]]:
    id_sequences = []
    row_index = 0
    while row_index < len(firsts):
        second_text = None
        if seconds is not None:
            second_text = seconds[row_index]
        framed_tokens = add_special_tokens(model=model, first=firsts[row_index], second=second_text)
        id_sequences.append([vocab[token] for token in framed_tokens])
        row_index += 1
    special_ids = set()
    for special_token in SPECIAL_TOKENS[model]:
        special_ids.add(vocab[special_token])
    pad_id = vocab[get_pad_token(model)]
    return pad_batch(sequences=id_sequences, pad_id=pad_id, special_ids=special_ids, side=side)


def last_real_positions(attention_mask: Bool[Tensor, "batch length"]) -> Int[Tensor, " batch"]:
    last_positions = []
    for mask_row in attention_mask.tolist():
        position = len(mask_row) - 1
        while not mask_row[position]:
            position -= 1
        last_positions.append(position)
    return torch.tensor(last_positions, dtype=torch.long, device=attention_mask.device)


def index_of(values, target, from_index):
    index = from_index
    while index < len(values):
        if values[index] == target:
            return index
        index += 1
    return len(values)


def sentence_ends(
    token_ids: Int[Tensor, "batch length"], eos_id: int, start: int = 0
) -> Int[Tensor, " batch"]:
    end_positions = []
    for id_row in token_ids.tolist():
        end_positions.append(index_of(values=id_row, target=eos_id, from_index=start))
    return torch.tensor(end_positions, dtype=torch.long, device=token_ids.device)
