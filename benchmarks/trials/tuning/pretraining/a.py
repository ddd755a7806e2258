import torch
import torch.nn.functional as F

IGNORE = -100
IS_NEXT, NOT_NEXT = 0, 1


def pack_pair(a, b, cls_id, sep_id, max_length):
    na, nb = len(a), len(b)
    while na + nb + 3 > max_length:
        if na > nb:
            na -= 1
        else:
            nb -= 1
    ids = [cls_id] + a[:na] + [sep_id] + b[:nb] + [sep_id]
    segs = [0] * (na + 2) + [1] * (nb + 1)
    return ids, segs


def mask_tokens(token_ids, special_ids, mask_id, vocab_size, generator, select_prob=0.15):
    shape, dev = token_ids.shape, token_ids.device
    special = torch.isin(token_ids, torch.tensor(list(special_ids), device=dev))
    coin = torch.rand(shape, generator=generator, device=dev)
    chosen = (coin < select_prob) & ~special
    labels = token_ids.masked_fill(~chosen, IGNORE)
    u = torch.rand(shape, generator=generator, device=dev)
    to_mask = chosen & (u < 0.8)
    to_swap = chosen & (u >= 0.8) & (u < 0.9)
    noise = torch.randint(vocab_size, shape, generator=generator, device=dev)
    inputs = token_ids.clone()
    inputs[to_mask] = mask_id
    inputs[to_swap] = noise[to_swap]
    return inputs, labels


def make_nsp_pairs(documents, rng):
    filled = [i for i, doc in enumerate(documents) if doc]
    if len(filled) < 2:
        raise ValueError("need two non-empty documents")
    pairs = []
    for i in filled:
        others = [j for j in filled if j != i]
        for a, b in zip(documents[i], documents[i][1:]):
            if rng.random() < 0.5:
                pairs.append((a, b, IS_NEXT))
            else:
                other = documents[rng.choice(others)]
                pairs.append((a, rng.choice(other), NOT_NEXT))
    return pairs


def pretraining_loss(mlm_logits, mlm_labels, nsp_logits, nsp_labels):
    total = F.cross_entropy(mlm_logits.flatten(0, 1), mlm_labels.flatten(), reduction="sum")
    n = (mlm_labels != IGNORE).sum()
    mlm = total / n.clamp(min=1)
    nsp = F.cross_entropy(nsp_logits, nsp_labels)
    return mlm, nsp


def corrupt_spans(token_ids, spans, first_sentinel_id, eos_id):
    inputs, targets = [], []
    prev = 0
    for k, (s, e) in enumerate(spans):
        tag = first_sentinel_id - k
        inputs += token_ids[prev:s] + [tag]
        targets += [tag] + token_ids[s:e]
        prev = e
    inputs += token_ids[prev:] + [eos_id]
    targets += [first_sentinel_id - len(spans), eos_id]
    return inputs, targets
