"""Correct, token by token: a fixed count with a minimum of one, and only ordinary random tokens."""

import random

import torch
from torch import Tensor

Ids = list[int]


def pack_pair(a: Ids, b: Ids, cls_id: int, sep_id: int, max_length: int) -> tuple[Ids, Ids]:
    while len(a) + len(b) + 3 > max_length:
        if len(b) >= len(a):
            b = b[:-1]
        else:
            a = a[:-1]
    tokens = [cls_id, *a, sep_id, *b, sep_id]
    return tokens, [int(place > len(a) + 1) for place in range(len(tokens))]


def mask_tokens(
    token_ids: Tensor,
    special_ids: set[int],
    mask_id: int,
    vocab_size: int,
    generator: torch.Generator,
    select_prob: float = 0.15,
) -> tuple[Tensor, Tensor]:
    rng = random.Random(int(torch.randint(2**62, (), generator=generator)))
    inputs, labels = token_ids.tolist(), []
    for row in inputs:
        labels.append([-100] * len(row))
        places = [place for place, token in enumerate(row) if token not in special_ids]
        count = min(len(places), max(1, round(select_prob * len(places))))
        for place in rng.sample(places, count):
            labels[-1][place] = row[place]
            if rng.random() < 0.8:
                row[place] = mask_id
            elif rng.random() < 0.5:
                row[place] = mask_id
                while row[place] in special_ids:
                    row[place] = rng.randrange(vocab_size)
    return token_ids.new_tensor(inputs), token_ids.new_tensor(labels)


def make_nsp_pairs(documents: list[list[Ids]], rng: random.Random) -> list[tuple[Ids, Ids, int]]:
    if sum(len(document) > 0 for document in documents) <= 1:
        raise ValueError("too few documents")
    pairs = []
    for home, document in enumerate(documents):
        pool = [s for number, other in enumerate(documents) if number != home for s in other]
        for place in range(len(document) - 1):
            label = rng.randint(0, 1)
            second = pool[rng.randrange(len(pool))] if label else document[place + 1]
            pairs.append((list(document[place]), list(second), label))
    return pairs


def pretraining_loss(
    mlm_logits: Tensor, mlm_labels: Tensor, nsp_logits: Tensor, nsp_labels: Tensor
) -> tuple[Tensor, Tensor]:
    def mean_surprise(rows: Tensor, labels: Ids) -> Tensor:
        pairs = zip(rows, labels, strict=True)
        terms = [row.logsumexp(0) - row[label] for row, label in pairs if label >= 0]
        return torch.stack(terms).mean() if terms else rows.new_zeros(())

    words = mean_surprise(mlm_logits.flatten(0, 1), mlm_labels.flatten().tolist())
    return words, mean_surprise(nsp_logits, nsp_labels.tolist())


def corrupt_spans(
    token_ids: Ids, spans: list[tuple[int, int]], first_sentinel_id: int, eos_id: int
) -> tuple[Ids, Ids]:
    starts = {start: first_sentinel_id - number for number, (start, _) in enumerate(spans)}
    hidden = {place for start, end in spans for place in range(start, end)}
    inputs, targets = [], []
    for place, token in enumerate(token_ids):
        if place in starts:
            inputs.append(starts[place])
            targets.append(starts[place])
        (targets if place in hidden else inputs).append(token)
    return [*inputs, eos_id], [*targets, first_sentinel_id - len(spans), eos_id]
