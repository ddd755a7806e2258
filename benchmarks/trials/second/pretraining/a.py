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
    first = list(a)
    second = list(b)
    room = max_length - 3
    while len(first) + len(second) > room:
        if len(first) > len(second):
            first.pop()
        else:
            second.pop()
    part_one = [cls_id] + first + [sep_id]
    part_two = second + [sep_id]
    token_ids = part_one + part_two
    segment_ids = [0] * len(part_one) + [1] * len(part_two)
    return token_ids, segment_ids


def random_number(generator):
    number = torch.rand(1, generator=generator, device=generator.device)
    return number.item()


def random_token(vocab_size, generator):
    drawn = torch.randint(0, vocab_size, (1,), generator=generator, device=generator.device)
    return drawn.item()


def mask_tokens(
    token_ids: Int64[Tensor, "batch length"],
    special_ids: set[int],
    mask_id: int,
    vocab_size: int,
    generator: torch.Generator,
    select_prob: float = 0.15,
) -> tuple[Int64[Tensor, "batch length"], Int64[Tensor, "batch length"]]:
    inputs = token_ids.clone()
    labels = torch.full_like(token_ids, IGNORE)
    batch_size, length = token_ids.shape
    for row in range(batch_size):
        tokens = token_ids[row].tolist()
        for column in range(length):
            token = tokens[column]
            if token in special_ids:
                continue
            coin = random_number(generator)
            if coin < select_prob:
                labels[row, column] = token
                roll = random_number(generator)
                if roll < 0.8:
                    inputs[row, column] = mask_id
                elif roll < 0.9:
                    inputs[row, column] = random_token(vocab_size, generator)
    return inputs, labels


def non_empty_indices(documents):
    indices = []
    for index in range(len(documents)):
        if len(documents[index]) > 0:
            indices.append(index)
    return indices


def sentence_from_elsewhere(documents, usable, current, rng):
    candidates = []
    for index in usable:
        if index != current:
            candidates.append(index)
    chosen = rng.choice(candidates)
    other_document = documents[chosen]
    return rng.choice(other_document)


def make_nsp_pairs(
    documents: list[list[list[int]]], rng: random.Random
) -> list[tuple[list[int], list[int], int]]:
    usable = non_empty_indices(documents)
    if len(usable) < 2:
        raise ValueError("need at least two non-empty documents")
    pairs = []
    for doc_index in usable:
        document = documents[doc_index]
        for i in range(len(document) - 1):
            sentence_a = document[i]
            if rng.random() < 0.5:
                sentence_b = document[i + 1]
                label = IS_NEXT
            else:
                sentence_b = sentence_from_elsewhere(documents, usable, doc_index, rng)
                label = NOT_NEXT
            pairs.append((sentence_a, sentence_b, label))
    return pairs


def summed_cross_entropy(logits, labels):
    log_probs = F.log_softmax(logits, dim=-1)
    picked = log_probs.gather(1, labels.unsqueeze(1))
    return -picked.sum()


def pretraining_loss(
    mlm_logits: Float[Tensor, "batch length vocab"],
    mlm_labels: Int64[Tensor, "batch length"],
    nsp_logits: Float[Tensor, "batch 2"],
    nsp_labels: Int64[Tensor, " batch"],
) -> tuple[Float[Tensor, ""], Float[Tensor, ""]]:
    selected = mlm_labels != IGNORE
    selected_logits = mlm_logits[selected]
    selected_labels = mlm_labels[selected]
    count = selected_labels.numel()
    mlm_total = summed_cross_entropy(selected_logits, selected_labels)
    mlm_loss = mlm_total / max(count, 1)
    batch_size = nsp_logits.shape[0]
    nsp_total = summed_cross_entropy(nsp_logits, nsp_labels)
    nsp_loss = nsp_total / batch_size
    return mlm_loss, nsp_loss


def corrupt_spans(
    token_ids: list[int], spans: list[tuple[int, int]], first_sentinel_id: int, eos_id: int
) -> tuple[list[int], list[int]]:
    inputs = []
    targets = []
    sentinel = first_sentinel_id
    position = 0
    for start, end in spans:
        kept = token_ids[position:start]
        removed = token_ids[start:end]
        inputs.extend(kept)
        inputs.append(sentinel)
        targets.append(sentinel)
        targets.extend(removed)
        sentinel -= 1
        position = end
    rest = token_ids[position:]
    inputs.extend(rest)
    inputs.append(eos_id)
    targets.extend([sentinel, eos_id])
    return inputs, targets
