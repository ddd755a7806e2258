import torch

IGNORE = -100
IS_NEXT, NOT_NEXT = 0, 1


def pack_pair(a, b, cls_id, sep_id, max_length):
    first = list(a)
    second = list(b)
    room = max_length - 3
    while len(first) + len(second) > room:
        if len(second) >= len(first):
            second.pop()
        else:
            first.pop()
    left = [cls_id] + first + [sep_id]
    right = second + [sep_id]
    segment_ids = [0] * len(left) + [1] * len(right)
    return left + right, segment_ids


def draw(generator):
    return torch.rand(1, generator=generator).item()


def disguise(token, mask_id, vocab_size, generator):
    roll = draw(generator)
    if roll < 0.8:
        return mask_id
    if roll < 0.9:
        return torch.randint(0, vocab_size, (1,), generator=generator).item()
    return token


def mask_tokens(token_ids, special_ids, mask_id, vocab_size, generator, select_prob=0.15):
    inputs = token_ids.clone()
    labels = torch.full_like(token_ids, IGNORE)
    for row, tokens in enumerate(token_ids.tolist()):
        for col, token in enumerate(tokens):
            if token in special_ids:
                continue
            if draw(generator) < select_prob:
                labels[row, col] = token
                inputs[row, col] = disguise(token, mask_id, vocab_size, generator)
    return inputs, labels


def sentences_outside(documents, skip):
    pool = []
    for number, document in enumerate(documents):
        if number != skip:
            pool.extend(document)
    return pool


def make_nsp_pairs(documents, rng):
    non_empty = sum(1 for document in documents if len(document) > 0)
    if non_empty < 2:
        raise ValueError("at least two documents must have a sentence")
    examples = []
    for doc_index, document in enumerate(documents):
        candidates = sentences_outside(documents, doc_index)
        for position in range(len(document) - 1):
            if rng.random() < 0.5:
                second = document[position + 1]
                label = IS_NEXT
            else:
                second = rng.choice(candidates)
                label = NOT_NEXT
            examples.append((document[position], second, label))
    return examples


def negative_log_likelihood(logits, labels):
    log_probs = torch.log_softmax(logits, dim=-1)
    picked = log_probs.gather(1, labels.unsqueeze(1))
    return -picked.squeeze(1)


def pretraining_loss(mlm_logits, mlm_labels, nsp_logits, nsp_labels):
    selected = mlm_labels != IGNORE
    word_losses = negative_log_likelihood(mlm_logits[selected], mlm_labels[selected])
    count = int(selected.sum())
    mlm_loss = word_losses.sum() / max(count, 1)
    nsp_loss = negative_log_likelihood(nsp_logits, nsp_labels).mean()
    return mlm_loss, nsp_loss


def corrupt_spans(token_ids, spans, first_sentinel_id, eos_id):
    inputs = []
    targets = []
    sentinel = first_sentinel_id
    cursor = 0
    for start, end in spans:
        inputs.extend(token_ids[cursor:start])
        inputs.append(sentinel)
        targets.append(sentinel)
        targets.extend(token_ids[start:end])
        sentinel -= 1
        cursor = end
    inputs.extend(token_ids[cursor:])
    inputs.append(eos_id)
    targets.extend([sentinel, eos_id])
    return inputs, targets
