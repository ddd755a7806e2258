import math

import torch


def tiny_model(prefixes):
    chances = [[0.0, 1.0, 0.0, 0.0], [0.1, 0.0, 0.5, 0.4], [0.25, 0.0, 0.4, 0.35], [0.9, 0.0, 0.1, 0.0]]
    return torch.tensor(chances).log()[prefixes[:, -1]] + 2


def greedy_decode(model, prompt, max_new_tokens, eos_id=None):
    seq = list(prompt)
    total = 0.0
    for _ in range(max_new_tokens):
        logp = model(torch.tensor([seq]))[0].log_softmax(-1)
        tok = logp.argmax().item()
        seq.append(tok)
        total += logp[tok].item()
        if tok == eos_id:
            break
    return seq, total


def beam_search(model, prompt, beam_width, max_new_tokens, eos_id=None, length_penalty=0.0):
    beams = [(list(prompt), 0.0, False)]
    for _ in range(max_new_tokens):
        live = [b for b in beams if not b[2]]
        if not live:
            break
        pool = [b for b in beams if b[2]]
        lp = model(torch.tensor([b[0] for b in live])).log_softmax(dim=-1)
        vals, idx = lp.topk(min(beam_width, lp.size(-1)))
        for (toks, s, _), vs, ts in zip(live, vals.tolist(), idx.tolist()):
            for v, t in zip(vs, ts):
                if v > -math.inf:
                    pool.append((toks + [t], s + v, t == eos_id))
        beams = sorted(pool, key=lambda b: b[1], reverse=True)[:beam_width]
    ranked = [(toks, s / (len(toks) - len(prompt)) ** length_penalty) for toks, s, _ in beams]
    return sorted(ranked, key=lambda r: -r[1])


def filter_logits(logits, temperature=1.0, top_k=None, top_p=None):
    z = logits / temperature
    if top_k is not None:
        kth = z.topk(min(top_k, z.size(-1))).values[..., -1:]
        z = z.masked_fill(z < kth, -math.inf)
    if top_p is not None and top_p < 1:
        p, order = z.softmax(-1).sort(dim=-1, descending=True)
        drop = p.cumsum(-1) - p >= top_p
        z = z.masked_fill(drop.scatter(-1, order, drop), -math.inf)
    return z


def sample_decode(model, prompt, max_new_tokens, generator, eos_id=None, temperature=1.0, top_k=None, top_p=None):
    out = list(prompt)
    for _ in range(max_new_tokens):
        z = filter_logits(model(torch.tensor([out]))[0], temperature, top_k, top_p)
        out.append(torch.multinomial(z.softmax(-1), 1, generator=generator).item())
        if out[-1] == eos_id:
            break
    return out
