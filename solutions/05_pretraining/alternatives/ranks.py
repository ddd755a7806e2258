"""Correct, by other arithmetic: a count rounded up, a closed form, rejection and float64 inside."""

import random

import torch
from torch import Tensor

Ids = list[int]


def pack_pair(a: Ids, b: Ids, cls_id: int, sep_id: int, max_length: int) -> tuple[Ids, Ids]:
    room = max_length - 3
    b = b[: max(room // 2, room - len(a))]
    a = a[: room - len(b)]
    return [cls_id, *a, sep_id, *b, sep_id], [0] * (len(a) + 2) + [1] * (len(b) + 1)


def mask_tokens(
    token_ids: Tensor,
    special_ids: set[int],
    mask_id: int,
    vocab_size: int,
    generator: torch.Generator,
    select_prob: float = 0.15,
) -> tuple[Tensor, Tensor]:
    allowed = torch.ones(vocab_size, dtype=torch.bool)
    allowed[sorted(special_ids)] = False
    ordinary, shape = allowed[token_ids], token_ids.shape
    options = torch.stack(
        [
            torch.randint(vocab_size, shape, generator=generator),
            token_ids,
            torch.full(shape, mask_id),
        ]
    )
    choice = torch.randint(10, (1, *shape), generator=generator).clamp(max=2)
    keys = torch.rand(shape, generator=generator, dtype=torch.float64) + ~ordinary
    counts = (ordinary.sum(1, keepdim=True) * select_prob).ceil()
    chosen = torch.zeros_like(ordinary).scatter(1, keys.argsort(1), torch.arange(shape[1]) < counts)
    return options.gather(0, choice)[0].where(chosen, token_ids), token_ids.where(chosen, -100)


def make_nsp_pairs(documents: list[list[Ids]], rng: random.Random) -> list[tuple[Ids, Ids, int]]:
    if len(documents) - documents.count([]) < 2:
        raise ValueError("too few documents")
    places = [(n, p) for n, document in enumerate(documents) for p in range(1, len(document))]
    labels = [rng.getrandbits(1) for _ in places]

    def stranger(home: int) -> Ids:
        while (number := rng.randrange(len(documents))) == home or not documents[number]:
            pass
        return rng.choice(documents[number])

    return [
        (documents[n][p - 1], stranger(n) if label else documents[n][p], label)
        for (n, p), label in zip(places, labels, strict=True)
    ]


def pretraining_loss(
    mlm_logits: Tensor, mlm_labels: Tensor, nsp_logits: Tensor, nsp_labels: Tensor
) -> tuple[Tensor, Tensor]:
    counted = mlm_labels >= 0
    picked = mlm_logits.double().log_softmax(-1).gather(-1, mlm_labels.clamp(min=0)[..., None])
    words = -(picked[..., 0] * counted).sum() / max(int(counted.sum()), 1)
    margin = (nsp_logits[:, 1] - nsp_logits[:, 0]).double()
    order = torch.nn.functional.binary_cross_entropy_with_logits(margin, nsp_labels.double())
    return words.to(mlm_logits.dtype), order.to(nsp_logits.dtype)


def corrupt_spans(
    token_ids: Ids, spans: list[tuple[int, int]], first_sentinel_id: int, eos_id: int
) -> tuple[Ids, Ids]:
    inputs, targets = [*token_ids, eos_id], [first_sentinel_id - len(spans), eos_id]
    for number, (start, end) in reversed(list(enumerate(spans))):
        targets[:0] = [first_sentinel_id - number, *inputs[start:end]]
        inputs[start:end] = [first_sentinel_id - number]
    return inputs, targets
