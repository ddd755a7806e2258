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
    first_length = len(a)
    second_length = len(b)
    available = max_length - 3
    while first_length + second_length > available:
        if second_length >= first_length:
            second_length -= 1
        else:
            first_length -= 1
    first_part = [cls_id] + a[:first_length] + [sep_id]
    second_part = b[:second_length] + [sep_id]
    segment_ids = [0] * len(first_part)
    segment_ids.extend([1] * len(second_part))
    return first_part + second_part, segment_ids


def toss_coins(like, probability, generator):
    draws = torch.rand(size=like.shape, generator=generator, device=like.device)
    return draws < probability


def mask_tokens(
    token_ids: Int64[Tensor, "batch length"],
    special_ids: set[int],
    mask_id: int,
    vocab_size: int,
    generator: torch.Generator,
    select_prob: float = 0.15,
) -> tuple[Int64[Tensor, "batch length"], Int64[Tensor, "batch length"]]:
    is_ordinary = torch.ones_like(token_ids, dtype=torch.bool)
    for special_id in special_ids:
        is_ordinary &= token_ids != special_id
    is_selected = is_ordinary & toss_coins(token_ids, probability=select_prob, generator=generator)
    is_masked = is_selected & toss_coins(token_ids, probability=0.8, generator=generator)
    is_remaining = is_selected & torch.logical_not(is_masked)
    is_replaced = is_remaining & toss_coins(token_ids, probability=0.5, generator=generator)
    random_tokens = torch.randint(
        low=0,
        high=vocab_size,
        size=token_ids.shape,
        generator=generator,
        device=token_ids.device,
    )
    inputs = token_ids.clone()
    inputs[is_masked] = mask_id
    inputs[is_replaced] = random_tokens[is_replaced]
    labels = torch.full_like(token_ids, fill_value=IGNORE)
    labels[is_selected] = token_ids[is_selected]
    return inputs, labels


def draw_foreign_sentence(documents, own_index, rng):
    while True:
        other_index = rng.randrange(len(documents))
        if other_index != own_index and len(documents[other_index]) > 0:
            return rng.choice(documents[other_index])


def make_nsp_pairs(
    documents: list[list[list[int]]], rng: random.Random
) -> list[tuple[list[int], list[int], int]]:
    non_empty_count = 0
    for document in documents:
        if len(document) > 0:
            non_empty_count += 1
    if non_empty_count < 2:
        raise ValueError("At least two documents must be non-empty.")
    examples = []
    for document_index, sentences in enumerate(documents):
        position = 0
        while position < len(sentences) - 1:
            if rng.random() < 0.5:
                second_sentence = sentences[position + 1]
                label = IS_NEXT
            else:
                second_sentence = draw_foreign_sentence(documents, document_index, rng)
                label = NOT_NEXT
            examples.append((sentences[position], second_sentence, label))
            position += 1
    return examples


def mean_cross_entropy(scores, classes):
    if len(classes) == 0:
        return scores.sum()
    log_probabilities = torch.log_softmax(scores, dim=1)
    rows = torch.arange(len(classes), device=scores.device)
    return -log_probabilities[rows, classes].mean()


def pretraining_loss(
    mlm_logits: Float[Tensor, "batch length vocab"],
    mlm_labels: Int64[Tensor, "batch length"],
    nsp_logits: Float[Tensor, "batch 2"],
    nsp_labels: Int64[Tensor, " batch"],
) -> tuple[Float[Tensor, ""], Float[Tensor, ""]]:
    has_label = mlm_labels != IGNORE
    mlm_loss = mean_cross_entropy(scores=mlm_logits[has_label], classes=mlm_labels[has_label])
    nsp_loss = mean_cross_entropy(scores=nsp_logits, classes=nsp_labels)
    return mlm_loss, nsp_loss


def corrupt_spans(
    token_ids: list[int], spans: list[tuple[int, int]], first_sentinel_id: int, eos_id: int
) -> tuple[list[int], list[int]]:
    inputs = []
    targets = []
    sentinel_id = first_sentinel_id
    cursor = 0
    for span_start, span_end in spans:
        inputs.extend(token_ids[cursor:span_start])
        inputs.append(sentinel_id)
        targets.append(sentinel_id)
        targets.extend(token_ids[span_start:span_end])
        sentinel_id -= 1
        cursor = span_end
    inputs.extend(token_ids[cursor:])
    inputs.append(eos_id)
    targets.extend([sentinel_id, eos_id])
    return inputs, targets
