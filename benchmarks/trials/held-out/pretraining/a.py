"""Generated from the handout alone."""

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
    aa, bb = list(a), list(b)
    while len(aa) + len(bb) + 3 > max_length:
        if len(aa) > len(bb):
            aa.pop()
        else:
            bb.pop()
    stuff = [cls_id] + aa + [sep_id] + bb + [sep_id]
    segs = [0] * (len(aa) + 2) + [1] * (len(bb) + 1)
    return stuff, segs


def mask_tokens(
    token_ids: Int64[Tensor, "batch length"],
    special_ids: set[int],
    mask_id: int,
    vocab_size: int,
    generator: torch.Generator,
    select_prob: float = 0.15,
) -> tuple[Int64[Tensor, "batch length"], Int64[Tensor, "batch length"]]:
    sh, dev = token_ids.shape, token_ids.device
    nope = torch.isin(token_ids, torch.tensor(list(special_ids), device=dev))
    coin = torch.rand(sh, generator=generator, device=dev)
    lucky = (coin < select_prob) & ~nope
    dice = torch.rand(sh, generator=generator, device=dev)
    junk = torch.randint(0, vocab_size, sh, generator=generator, device=dev)
    hide = lucky & (dice < 0.8)
    swap = lucky & (dice >= 0.8) & (dice < 0.9)
    xs = token_ids.clone()
    xs[hide] = mask_id
    xs[swap] = junk[swap]
    ys = torch.where(lucky, token_ids, IGNORE)
    return xs, ys


def make_nsp_pairs(
    documents: list[list[list[int]]], rng: random.Random
) -> list[tuple[list[int], list[int], int]]:
    alive = [k for k, dd in enumerate(documents) if dd]
    if len(alive) < 2:
        raise ValueError("need two documents")
    bag = []
    for me in alive:
        doc = documents[me]
        them = [k for k in alive if k != me]
        for s in range(len(doc) - 1):
            if rng.random() < 0.5:
                bag.append((doc[s], doc[s + 1], IS_NEXT))
            else:
                far = documents[rng.choice(them)]
                bag.append((doc[s], rng.choice(far), NOT_NEXT))
    return bag


def pretraining_loss(
    mlm_logits: Float[Tensor, "batch length vocab"],
    mlm_labels: Int64[Tensor, "batch length"],
    nsp_logits: Float[Tensor, "batch 2"],
    nsp_labels: Int64[Tensor, " batch"],
) -> tuple[Float[Tensor, ""], Float[Tensor, ""]]:
    flat = mlm_logits.reshape(-1, mlm_logits.shape[-1])
    gold = mlm_labels.reshape(-1)
    howmany = (gold != IGNORE).sum().clamp(min=1)
    l1 = F.cross_entropy(flat, gold, ignore_index=IGNORE, reduction="sum") / howmany
    l2 = F.cross_entropy(nsp_logits, nsp_labels)
    return l1, l2


def corrupt_spans(
    token_ids: list[int], spans: list[tuple[int, int]], first_sentinel_id: int, eos_id: int
) -> tuple[list[int], list[int]]:
    left, right = [], []
    cur, tag = 0, first_sentinel_id
    for lo, hi in spans:
        left += token_ids[cur:lo] + [tag]
        right += [tag] + token_ids[lo:hi]
        cur = hi
        tag -= 1
    left += token_ids[cur:]
    return left + [eos_id], right + [tag, eos_id]
