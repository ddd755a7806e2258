# Generated from the handout.
import math
from collections.abc import Callable

import torch
from jaxtyping import Float, Int
from torch import Tensor

Model = Callable[[Tensor], Tensor]
Scored = tuple[list[int], float]


def tiny_model(prefixes: Int[Tensor, "n length"]) -> Float[Tensor, "n vocab"]:
    chances = [
        [0.00, 1.0, 0.0, 0.00],  # after 0, the end token
        [0.10, 0.0, 0.5, 0.40],  # after 1, "go"
        [0.25, 0.0, 0.4, 0.35],  # after 2, "far"
        [0.90, 0.0, 0.1, 0.00],  # after 3, "home"
    ]
    return torch.tensor(chances).log()[prefixes[:, -1]] + 2  # logits need not be normalised


def next_logits(model, tokens):
    batch = torch.tensor([tokens], dtype=torch.long)
    all_logits = model(batch)
    return all_logits[0]


def next_log_probs(model, tokens):
    logits = next_logits(model, tokens)
    return torch.log_softmax(logits, dim=-1)


def greedy_decode(
    model: Model, prompt: list[int], max_new_tokens: int, eos_id: int | None = None
) -> Scored:
    sequence = list(prompt)
    total = 0.0
    for step in range(max_new_tokens):
        log_probs = next_log_probs(model, sequence)
        best_token = torch.argmax(log_probs).item()
        sequence.append(best_token)
        total += log_probs[best_token].item()
        if best_token == eos_id:
            break
    return sequence, total


def score_of(beam):
    return beam[1]


def is_finished(tokens, prompt_length, eos_id):
    has_new_tokens = len(tokens) > prompt_length
    return has_new_tokens and tokens[-1] == eos_id


def extend_beam(model, tokens, beam_sum):
    values = next_log_probs(model, tokens).tolist()
    extensions = []
    for token in range(len(values)):
        if values[token] == -math.inf:
            continue
        longer = tokens + [token]
        new_sum = beam_sum + values[token]
        extensions.append((longer, new_sum))
    return extensions


def beam_search(
    model: Model,
    prompt: list[int],
    beam_width: int,
    max_new_tokens: int,
    eos_id: int | None = None,
    length_penalty: float = 0.0,
) -> list[Scored]:
    prompt_length = len(prompt)
    beams = [(list(prompt), 0.0)]
    for step in range(max_new_tokens):
        candidates = []
        for tokens, beam_sum in beams:
            if is_finished(tokens, prompt_length, eos_id):
                candidates.append((tokens, beam_sum))
            else:
                candidates.extend(extend_beam(model, tokens, beam_sum))
        candidates.sort(key=score_of, reverse=True)
        beams = candidates[:beam_width]
        finished_count = 0
        for tokens, beam_sum in beams:
            if is_finished(tokens, prompt_length, eos_id):
                finished_count += 1
        if finished_count == len(beams):
            break
    results = []
    for tokens, beam_sum in beams:
        new_tokens = len(tokens) - prompt_length
        score = beam_sum / new_tokens**length_penalty
        results.append((tokens, score))
    results.sort(key=score_of, reverse=True)
    return results


def filter_row(row, top_k, top_p):
    order = torch.argsort(row, descending=True)
    if top_k is not None:
        order = order[:top_k]
    if top_p is not None and top_p < 1:
        probabilities = torch.softmax(row[order], dim=0).tolist()
        covered = 0.0
        count = 0
        for probability in probabilities:
            covered += probability
            count += 1
            if covered >= top_p:
                break
        order = order[:count]
    filtered = torch.full_like(row, -math.inf)
    filtered[order] = row[order]
    return filtered


def filter_logits(
    logits: Float[Tensor, "*batch vocab"],
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Float[Tensor, "*batch vocab"]:
    scaled = logits / temperature
    vocab_size = scaled.shape[-1]
    rows = scaled.reshape(-1, vocab_size)
    new_rows = []
    for row in rows:
        new_rows.append(filter_row(row, top_k, top_p))
    stacked = torch.stack(new_rows)
    return stacked.reshape(logits.shape)


def sample_decode(
    model: Model,
    prompt: list[int],
    max_new_tokens: int,
    generator: torch.Generator,
    eos_id: int | None = None,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> list[int]:
    generated = list(prompt)
    new_count = 0
    while new_count < max_new_tokens:
        raw_logits = next_logits(model, generated)
        kept_logits = filter_logits(raw_logits, temperature, top_k, top_p)
        distribution = torch.softmax(kept_logits, dim=-1)
        drawn = torch.multinomial(distribution, 1, generator=generator).item()
        generated.append(drawn)
        new_count += 1
        if eos_id is not None and drawn == eos_id:
            break
    return generated
