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
    out, i, n = [], 0, len(word)
    while i < n <= max_chars:
        pre = "##" if i else ""
        j = max((k for k in range(i + 1, n + 1) if pre + word[i:k] in vocab), default=0)
        if not j:
            return ["[UNK]"]
        out, i = out + [pre + word[i:j]], j
    return out if n <= max_chars else ["[UNK]"]


def join_pieces(pieces: list[str]) -> list[str]:
    return " ".join(pieces).replace(" ##", "").split()


def add_special_tokens(model: str, first: list[str], second: list[str] | None = None) -> list[str]:
    bos, mid, eos = {
        "bert": (["[CLS]"], [], ["[SEP]"]),
        "roberta": (["<s>"], ["</s>"], ["</s>"]),
        "t5": ([], [], ["</s>"]),
        "gpt2": ([], [], []),
    }[model]
    return bos + first + eos + ([] if second is None else mid + second + eos)


def decoder_prompt(model: str, opening: list[str]) -> list[str]:
    if model not in ("t5", "gpt2"):
        raise ValueError("no decoder")
    return ["<pad>", *opening] if model == "t5" else opening[:] or ["<|endoftext|>"]


def pad_batch(
    sequences: list[list[int]], pad_id: int, special_ids: set[int], side: str = "right"
) -> tuple[Int[Tensor, "batch length"], Bool[Tensor, "batch length"], Bool[Tensor, "batch length"]]:
    n = max(map(len, sequences))
    spans = [(n - len(s), 0) if side == "left" else (0, n - len(s)) for s in sequences]
    ids = torch.tensor([[pad_id] * l + s + [pad_id] * r for s, (l, r) in zip(sequences, spans)]).long()
    att = torch.tensor([[l <= c < n - r for c in range(n)] for l, r in spans]).bool()
    return ids, att, ~att | torch.isin(ids, torch.tensor([*special_ids], dtype=torch.long))


def make_batch(
    model: str,
    vocab: dict[str, int],
    firsts: list[list[str]],
    seconds: list[list[str]] | None = None,
    side: str = "right",
) -> tuple[Int[Tensor, "batch length"], Bool[Tensor, "batch length"], Bool[Tensor, "batch length"]]:
    sp = [vocab[t] for t in SPECIAL_TOKENS[model]]
    texts = [add_special_tokens(model, a, b) for a, b in zip(firsts, seconds or [None] * len(firsts))]
    return pad_batch([[vocab[t] for t in ts] for ts in texts], sp[-1], set(sp), side)


def last_real_positions(attention_mask: Bool[Tensor, "batch length"]) -> Int[Tensor, " batch"]:
    return attention_mask.size(1) - 1 - attention_mask.flip(1).long().argmax(1)


def sentence_ends(
    token_ids: Int[Tensor, "batch length"], eos_id: int, start: int = 0
) -> Int[Tensor, " batch"]:
    return token_ids[:, start:].ne(eos_id).long().cumprod(1).sum(1) + start
