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


def wordpiece(word: str, vocab: set[str], max_chars: int = 100) -> list[str]:
    T = len(word)
    if T > max_chars:
        return ["[UNK]"]
    out = []
    i = 0
    while i < T:
        for j in range(T, i, -1):
            s = word[i:j]
            if i > 0:
                s = "##" + s
            if s in vocab:
                out.append(s)
                i = j
                break
        else:
            return ["[UNK]"]
    return out


def join_pieces(pieces: list[str]) -> list[str]:
    ws = []
    for p in pieces:
        if ws and p.startswith("##"):
            ws[-1] += p[2:]
        else:
            ws.append(p)
    return ws


def add_special_tokens(model: str, first: list[str], second: list[str] | None = None) -> list[str]:
    x = list(first)
    if model == "bert":
        x = ["[CLS]"] + x + ["[SEP]"]
    elif model == "roberta":
        x = ["<s>"] + x + ["</s>"]
    elif model == "t5":
        x = x + ["</s>"]
    if second is not None:
        if model == "bert":
            x += second + ["[SEP]"]
        elif model == "roberta":
            x += ["</s>"] + second + ["</s>"]
        elif model == "t5":
            x += second + ["</s>"]
        else:
            x += second
    return x


def decoder_prompt(model: str, opening: list[str]) -> list[str]:
    if model == "t5":
        return ["<pad>"] + opening
    if model == "gpt2":
        return opening[:] if opening else ["<|endoftext|>"]
    raise ValueError(f"{model} has no decoder")


def pad_batch(
    sequences: list[list[int]], pad_id: int, special_ids: set[int], side: str = "right"
) -> tuple[Int[Tensor, "batch length"], Bool[Tensor, "batch length"], Bool[Tensor, "batch length"]]:
    B, T = len(sequences), max(len(s) for s in sequences)
    x = torch.full((B, T), pad_id, dtype=torch.long)
    att = torch.zeros(B, T, dtype=torch.bool)
    for b, s in enumerate(sequences):
        n = len(s)
        lo = T - n if side == "left" else 0
        x[b, lo : lo + n] = torch.tensor(s, dtype=torch.long)
        att[b, lo : lo + n] = True
    sp = ~att
    for t in special_ids:
        sp = sp | (x == t)
    return x, att, sp


def make_batch(
    model: str,
    vocab: dict[str, int],
    firsts: list[list[str]],
    seconds: list[list[str]] | None = None,
    side: str = "right",
) -> tuple[Int[Tensor, "batch length"], Bool[Tensor, "batch length"], Bool[Tensor, "batch length"]]:
    pad = {"bert": "[PAD]", "roberta": "<pad>", "t5": "<pad>", "gpt2": "<|endoftext|>"}[model]
    xs = []
    for i, a in enumerate(firsts):
        b = seconds[i] if seconds is not None else None
        x = add_special_tokens(model, a, b)
        x = [vocab[t] for t in x]
        xs.append(x)
    sp = {vocab[t] for t in SPECIAL_TOKENS[model]}
    return pad_batch(xs, vocab[pad], sp, side)


def last_real_positions(attention_mask: Bool[Tensor, "batch length"]) -> Int[Tensor, " batch"]:
    B, T = attention_mask.shape
    pos = torch.arange(T, device=attention_mask.device).view(1, T)
    return (pos * attention_mask).max(dim=1).values


def sentence_ends(
    token_ids: Int[Tensor, "batch length"], eos_id: int, start: int = 0
) -> Int[Tensor, " batch"]:
    B, T = token_ids.shape
    idx = torch.arange(T, device=token_ids.device).expand(B, T)
    hit = (token_ids == eos_id) & (idx >= start)
    idx = idx.masked_fill(~hit, T)
    return idx.min(dim=1).values
