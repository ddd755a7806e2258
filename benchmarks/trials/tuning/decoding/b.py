import torch


def tiny_model(prefixes):
    chances = [[0.0, 1.0, 0.0, 0.0], [0.1, 0.0, 0.5, 0.4], [0.25, 0.0, 0.4, 0.35], [0.9, 0.0, 0.1, 0.0]]
    return torch.tensor(chances).log()[prefixes[:, -1]] + 2


def next_logits(model, tokens):
    batch = torch.tensor(tokens, dtype=torch.long).unsqueeze(0)
    return model(batch)[0]


def greedy_decode(model, prompt, max_new_tokens, eos_id=None):
    tokens = prompt.copy()
    log_prob = 0.0
    steps = 0
    while steps < max_new_tokens:
        log_probs = torch.log_softmax(next_logits(model, tokens), dim=0)
        best = int(torch.argmax(log_probs))
        log_prob = log_prob + float(log_probs[best])
        tokens.append(best)
        steps += 1
        if eos_id is not None and best == eos_id:
            break
    return tokens, log_prob


def is_finished(tokens, prompt, eos_id):
    return len(tokens) > len(prompt) and tokens[-1] == eos_id


def extensions(model, tokens, total):
    step_scores = torch.log_softmax(next_logits(model, tokens), dim=-1)
    longer = []
    for token, step_score in enumerate(step_scores.tolist()):
        if step_score != float("-inf"):
            longer.append((tokens + [token], total + step_score))
    return longer


def beam_search(model, prompt, beam_width, max_new_tokens, eos_id=None, length_penalty=0.0):
    beams = [(prompt.copy(), 0.0)]
    for step in range(max_new_tokens):
        candidates = []
        for tokens, total in beams:
            if is_finished(tokens, prompt, eos_id):
                candidates.append((tokens, total))
            else:
                candidates.extend(extensions(model, tokens, total))
        candidates.sort(key=lambda pair: pair[1], reverse=True)
        beams = candidates[:beam_width]
        if all(is_finished(beam[0], prompt, eos_id) for beam in beams):
            break
    results = []
    for tokens, total in beams:
        new_tokens = len(tokens) - len(prompt)
        results.append((tokens, total / new_tokens**length_penalty))
    results.sort(key=lambda pair: pair[1], reverse=True)
    return results


def kept_tokens(row, top_k, top_p):
    ranking = torch.argsort(row, descending=True)
    if top_k is not None:
        ranking = ranking[:top_k]
    if top_p is not None and top_p < 1.0:
        shares = torch.softmax(row[ranking], dim=0)
        running = torch.cumsum(shares, dim=0)
        needed = int((running < top_p).sum()) + 1
        ranking = ranking[:needed]
    return ranking


def filter_logits(logits, temperature=1.0, top_k=None, top_p=None):
    scaled = logits / temperature
    rows = scaled.reshape(-1, logits.shape[-1])
    filtered = torch.full_like(rows, float("-inf"))
    for i in range(rows.shape[0]):
        keep = kept_tokens(rows[i], top_k, top_p)
        filtered[i, keep] = rows[i, keep]
    return filtered.reshape(logits.shape)


def sample_decode(model, prompt, max_new_tokens, generator, eos_id=None, temperature=1.0, top_k=None, top_p=None):
    text = prompt[:]
    for count in range(max_new_tokens):
        raw = next_logits(model, text)
        allowed = filter_logits(raw, temperature=temperature, top_k=top_k, top_p=top_p)
        chances = torch.softmax(allowed, dim=-1)
        drawn = torch.multinomial(chances, num_samples=1, generator=generator).item()
        text.append(drawn)
        if drawn == eos_id:
            break
    return text
