"""Correct, with library calls: a count rounded down with no minimum, and weighted choices."""

import itertools
import random

import numpy as np
import torch
from torch import Tensor, nn

Ids = list[int]


def pack_pair(a: Ids, b: Ids, cls_id: int, sep_id: int, max_length: int) -> tuple[Ids, Ids]:
    # Dealing tokens in turn, A first, keeps what dropping them from the longer one would.
    turns = sorted([(n, 0) for n in range(len(a))] + [(n, 1) for n in range(len(b))])
    dealt = [side for _, side in turns[: max_length - 3]]
    tokens = [cls_id, *a[: dealt.count(0)], sep_id, *b[: dealt.count(1)], sep_id]
    return tokens, sorted([0, 0, 1, *dealt])


def mask_tokens(
    token_ids: Tensor,
    special_ids: set[int],
    mask_id: int,
    vocab_size: int,
    generator: torch.Generator,
    select_prob: float = 0.15,
) -> tuple[Tensor, Tensor]:
    rng = np.random.default_rng(torch.randint(2**31, (4,), generator=generator).tolist())
    inputs, specials = token_ids.numpy().copy(), list(special_ids)
    ordinary = ~np.isin(inputs, specials)
    ranks = np.where(ordinary, rng.random(inputs.shape), 2).argsort(1).argsort(1)
    chosen = ranks < np.floor(ordinary.sum(1, keepdims=True) * select_prob)
    labels, originals = np.where(chosen, inputs, -100), inputs[chosen]
    strangers = rng.choice(np.delete(np.arange(vocab_size), specials), len(originals))
    fates = rng.choice(3, len(originals), p=[0.1, 0.1, 0.8])
    inputs[chosen] = np.choose(fates, [originals, strangers, mask_id])
    return torch.from_numpy(inputs), torch.from_numpy(labels)


def make_nsp_pairs(documents: list[list[Ids]], rng: random.Random) -> list[tuple[Ids, Ids, int]]:
    if sum(map(bool, documents)) < 2:
        raise ValueError("too few documents")
    pairs = []
    for home, document in enumerate(documents):
        weights = [len(other) * (number != home) for number, other in enumerate(documents)]
        sources = rng.choices(documents, weights, k=len(document))
        for (a, b), source in zip(itertools.pairwise(document), sources, strict=False):
            pairs.append(rng.choice([(a, rng.choice(source), 1), (a, b, 0)]))
    return pairs


def pretraining_loss(
    mlm_logits: Tensor, mlm_labels: Tensor, nsp_logits: Tensor, nsp_labels: Tensor
) -> tuple[Tensor, Tensor]:
    criterion = nn.CrossEntropyLoss()
    if (mlm_labels == -100).all():
        return mlm_logits.sum() * 0, criterion(nsp_logits, nsp_labels)
    return criterion(mlm_logits.transpose(1, 2), mlm_labels), criterion(nsp_logits, nsp_labels)


def corrupt_spans(
    token_ids: Ids, spans: list[tuple[int, int]], first_sentinel_id: int, eos_id: int
) -> tuple[Ids, Ids]:
    edges = [0, *itertools.chain(*spans), len(token_ids)]
    sides: tuple[Ids, Ids] = [], [first_sentinel_id]
    for number, (start, end) in enumerate(itertools.pairwise(edges)):
        sides[number % 2].extend([*token_ids[start:end], first_sentinel_id - (number + 1) // 2])
    return [*sides[0][:-1], eos_id], [*sides[1], eos_id]
