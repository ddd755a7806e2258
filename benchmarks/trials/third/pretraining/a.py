# Generated from the handout.
import itertools
import random

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int64
from torch import Tensor

IGNORE = -100  # the label of a position that is not to be predicted
IS_NEXT, NOT_NEXT = 0, 1


def pack_pair(
    a: list[int], b: list[int], cls_id: int, sep_id: int, max_length: int
) -> tuple[list[int], list[int]]:
    a, b = a[:], b[:]
    while len(a) + len(b) + 3 > max_length:
        if len(a) > len(b):
            a.pop()
        else:
            b.pop()
    ids = [cls_id] + a + [sep_id] + b + [sep_id]
    seg = [0] * (len(a) + 2) + [1] * (len(b) + 1)
    return ids, seg


def mask_tokens(
    token_ids: Int64[Tensor, "batch length"],
    special_ids: set[int],
    mask_id: int,
    vocab_size: int,
    generator: torch.Generator,
    select_prob: float = 0.15,
) -> tuple[Int64[Tensor, "batch length"], Int64[Tensor, "batch length"]]:
    B, T = token_ids.shape
    dev = token_ids.device
    x = token_ids.clone()
    special = torch.isin(x, torch.tensor(list(special_ids), device=dev))
    sel = torch.rand(B, T, generator=generator, device=dev) < select_prob
    sel = sel & ~special
    y = x.masked_fill(~sel, IGNORE)
    r = torch.rand(B, T, generator=generator, device=dev)
    rand_tok = torch.randint(vocab_size, (B, T), generator=generator, device=dev)
    x[sel & (r < 0.8)] = mask_id
    swap = sel & (r >= 0.8) & (r < 0.9)
    x[swap] = rand_tok[swap]
    return x, y


def make_nsp_pairs(
    documents: list[list[list[int]]], rng: random.Random
) -> list[tuple[list[int], list[int], int]]:
    docs = [d for d in documents if d]
    if len(docs) < 2:
        raise ValueError("need two non-empty documents")
    out = []
    for i, doc in enumerate(docs):
        others = docs[:i] + docs[i + 1 :]
        for s, nxt in zip(doc, doc[1:]):
            if rng.random() < 0.5:
                out.append((s, nxt, IS_NEXT))
            else:
                d = rng.choice(others)
                out.append((s, rng.choice(d), NOT_NEXT))
    return out


def pretraining_loss(
    mlm_logits: Float[Tensor, "batch length vocab"],
    mlm_labels: Int64[Tensor, "batch length"],
    nsp_logits: Float[Tensor, "batch 2"],
    nsp_labels: Int64[Tensor, " batch"],
) -> tuple[Float[Tensor, ""], Float[Tensor, ""]]:
    B, T, V = mlm_logits.shape
    logits = mlm_logits.contiguous().view(B * T, V)
    targets = mlm_labels.contiguous().view(B * T)
    n = (targets != IGNORE).sum()
    mlm = F.cross_entropy(logits, targets, ignore_index=IGNORE, reduction="sum")
    mlm = mlm / n.clamp(min=1)
    nsp = F.cross_entropy(nsp_logits, nsp_labels)
    return mlm, nsp


def corrupt_spans(
    token_ids: list[int], spans: list[tuple[int, int]], first_sentinel_id: int, eos_id: int
) -> tuple[list[int], list[int]]:
    inp, tgt = [], []
    prev = 0
    for k, (i, j) in enumerate(spans):
        inp += token_ids[prev:i] + [first_sentinel_id - k]
        tgt += [first_sentinel_id - k] + token_ids[i:j]
        prev = j
    inp += token_ids[prev:] + [eos_id]
    tgt += [first_sentinel_id - len(spans), eos_id]
    return inp, tgt
