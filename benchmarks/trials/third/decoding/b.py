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
    return model(batch)[0]


def next_log_probs(model, tokens):
    return torch.log_softmax(next_logits(model, tokens), dim=0)


def greedy_decode(
    model: Model, prompt: list[int], max_new_tokens: int, eos_id: int | None = None
) -> Scored:
    sequence = list(prompt)
    total_log_prob = 0.0
    generated_count = 0
    while generated_count < max_new_tokens:
        step_log_probs = next_log_probs(model=model, tokens=sequence)
        best_token = int(torch.argmax(step_log_probs))
        sequence.append(best_token)
        total_log_prob += float(step_log_probs[best_token])
        if best_token == eos_id:
            return sequence, total_log_prob
        generated_count += 1
    return sequence, total_log_prob


def is_finished(tokens, prompt_length, eos_id):
    if len(tokens) <= prompt_length:
        return False
    return tokens[-1] == eos_id


def best_first(scored_sequences):
    return sorted(scored_sequences, key=lambda pair: pair[1], reverse=True)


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
    step = 0
    while step < max_new_tokens:
        candidates = []
        for beam_tokens, beam_sum in beams:
            if is_finished(beam_tokens, prompt_length, eos_id):
                candidates.append((beam_tokens, beam_sum))
                continue
            token_log_probs = next_log_probs(model=model, tokens=beam_tokens)
            ranked_tokens = torch.argsort(token_log_probs, descending=True)
            for token in ranked_tokens[:beam_width].tolist():
                extended_sum = beam_sum + float(token_log_probs[token])
                if extended_sum > -math.inf:
                    candidates.append((beam_tokens + [token], extended_sum))
        beams = best_first(candidates)[:beam_width]
        if all(is_finished(beam[0], prompt_length, eos_id) for beam in beams):
            break
        step += 1
    results = []
    for final_tokens, final_sum in beams:
        new_token_count = len(final_tokens) - prompt_length
        results.append((final_tokens, final_sum / new_token_count**length_penalty))
    return best_first(results)


def nucleus_size(sorted_logits, top_p):
    probabilities = torch.softmax(sorted_logits, dim=0).tolist()
    covered = 0.0
    count = 0
    while count < len(probabilities):
        covered += probabilities[count]
        count += 1
        if covered >= top_p:
            return count
    return len(probabilities)


def filter_logits(
    logits: Float[Tensor, "*batch vocab"],
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
) -> Float[Tensor, "*batch vocab"]:
    vocabulary_size = logits.shape[-1]
    rows = torch.reshape(logits / temperature, shape=(-1, vocabulary_size))
    filtered = torch.full_like(rows, fill_value=-math.inf)
    for row_index in range(rows.shape[0]):
        row = rows[row_index]
        kept_tokens = torch.argsort(row, descending=True)
        if top_k is not None:
            kept_tokens = kept_tokens[:top_k]
        if top_p is not None:
            kept_count = nucleus_size(sorted_logits=row[kept_tokens], top_p=top_p)
            kept_tokens = kept_tokens[:kept_count]
        filtered[row_index, kept_tokens] = row[kept_tokens]
    return torch.reshape(filtered, shape=logits.shape)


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
    sampled = prompt.copy()
    length_limit = len(prompt) + max_new_tokens
    while len(sampled) < length_limit:
        raw_logits = next_logits(model=model, tokens=sampled)
        kept_logits = filter_logits(raw_logits, temperature=temperature, top_k=top_k, top_p=top_p)
        distribution = torch.softmax(kept_logits, dim=0)
        drawn_token = torch.multinomial(distribution, num_samples=1, generator=generator).item()
        sampled.append(drawn_token)
        if drawn_token == eos_id:
            return sampled
    return sampled
