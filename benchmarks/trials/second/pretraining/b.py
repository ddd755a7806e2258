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
    n, m = len(a), len(b)
    while n + m + 3 > max_length:
        n, m = (n - 1, m) if n > m else (n, m - 1)
    return [cls_id, *a[:n], sep_id, *b[:m], sep_id], [0] * (n + 2) + [1] * (m + 1)


def mask_tokens(
    token_ids: Int64[Tensor, "batch length"],
    special_ids: set[int],
    mask_id: int,
    vocab_size: int,
    generator: torch.Generator,
    select_prob: float = 0.15,
) -> tuple[Int64[Tensor, "batch length"], Int64[Tensor, "batch length"]]:
    kw = dict(generator=generator, device=token_ids.device)
    u, v = torch.rand(2, *token_ids.shape, **kw)
    sel = (u < select_prob) & ~torch.isin(token_ids, token_ids.new_tensor(list(special_ids)))
    noise = torch.randint(vocab_size, token_ids.shape, dtype=token_ids.dtype, **kw)
    x = torch.where(sel & (v >= 0.9), noise, token_ids).masked_fill(sel & (v < 0.8), mask_id)
    return x, token_ids.masked_fill(~sel, IGNORE)


def make_nsp_pairs(
    documents: list[list[list[int]]], rng: random.Random
) -> list[tuple[list[int], list[int], int]]:
    docs = [d for d in documents if d]
    if len(docs) < 2:
        raise ValueError("too few documents")
    return [
        (a, b, IS_NEXT)
        if rng.random() < 0.5
        else (a, rng.choice(rng.choice(docs[:i] + docs[i + 1 :])), NOT_NEXT)
        for i, d in enumerate(docs)
        for a, b in itertools.pairwise(d)
    ]


def pretraining_loss(
    mlm_logits: Float[Tensor, "batch length vocab"],
    mlm_labels: Int64[Tensor, "batch length"],
    nsp_logits: Float[Tensor, "batch 2"],
    nsp_labels: Int64[Tensor, " batch"],
) -> tuple[Float[Tensor, ""], Float[Tensor, ""]]:
    total = F.cross_entropy(mlm_logits.flatten(0, 1), mlm_labels.flatten(), reduction="sum")
    return total / mlm_labels.ne(IGNORE).sum().clamp(min=1), F.cross_entropy(nsp_logits, nsp_labels)


def corrupt_spans(
    token_ids: list[int], spans: list[tuple[int, int]], first_sentinel_id: int, eos_id: int
) -> tuple[list[int], list[int]]:
    ends = [0] + [e for _, e in spans]
    x = [t for k, (s, _) in enumerate(spans) for t in token_ids[ends[k] : s] + [first_sentinel_id - k]]
    y = [t for k, (s, e) in enumerate(spans) for t in [first_sentinel_id - k] + token_ids[s:e]]
    return x + token_ids[ends[-1] :] + [eos_id], y + [first_sentinel_id - len(spans), eos_id]
