"""Generated from the handout alone."""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int, Int8
from torch import Tensor, nn

IGNORE = -100  # the label of a token that does not count


def lora_factors(
    weight: Float[Tensor, "d_out d_in"], rank: int
) -> tuple[Float[Tensor, "rank d_in"], Float[Tensor, "d_out rank"]]:
    fan_out, fan_in = weight.shape
    limit = 1 / math.sqrt(fan_in)
    mat_a = weight.new_empty(rank, fan_in).uniform_(-limit, limit)
    mat_b = weight.new_zeros(fan_out, rank)
    return mat_a, mat_b


class LoRALinear(nn.Module):
    def __init__(
        self,
        base: nn.Linear,
        a: Float[Tensor, "rank d_in"],
        b: Float[Tensor, "d_out rank"],
        alpha: float,
    ) -> None:
        super().__init__()
        self.base, self.rank, self.alpha = base, len(a), alpha
        self.a, self.b = nn.Parameter(a), nn.Parameter(b)

    def forward(self, x: Float[Tensor, "*leading d_in"]) -> Float[Tensor, "*leading d_out"]:
        strength = self.alpha / self.rank
        return self.base(x) + strength * (x @ self.a.T @ self.b.T)


def add_lora(model: nn.Module, targets: list[str], rank: int, alpha: float) -> None:
    todo = []
    for parent in model.modules():
        for name, child in parent.named_children():
            if name in targets and isinstance(child, nn.Linear):
                todo.append((parent, name, child))
    if not todo:
        raise ValueError("no layer matches")
    for param in model.parameters():
        param.requires_grad = False
    for parent, name, child in todo:
        a, b = lora_factors(child.weight, rank)
        setattr(parent, name, LoRALinear(child, a, b, alpha))


def merge_lora(model: nn.Module) -> None:
    for owner in list(model.modules()):
        for attr, layer in list(owner.named_children()):
            if isinstance(layer, LoRALinear):
                change = (layer.alpha / layer.rank) * (layer.b @ layer.a)
                plain = layer.base
                plain.weight = nn.Parameter((plain.weight + change).detach())
                setattr(owner, attr, plain)


def chat_labels(
    token_ids: Int[Tensor, "batch length"], header: list[int], end_id: int
) -> Int[Tensor, "batch length"]:
    labels = torch.full_like(token_ids, IGNORE)
    h = len(header)
    for r, row in enumerate(token_ids.tolist()):
        talking = False
        t = 0
        while t < len(row):
            if talking:
                labels[r, t] = row[t]
                talking = row[t] != end_id
                t += 1
            elif row[t : t + h] == header:
                talking = True
                t += h
            else:
                t += 1
    return labels


def response_log_prob(
    logits: Float[Tensor, "batch length vocab"], labels: Int[Tensor, "batch length"]
) -> Float[Tensor, "batch"]:
    logp = F.log_softmax(logits[:, :-1], dim=-1)
    wanted = labels[:, 1:]
    counts = wanted != IGNORE
    each = logp.gather(2, wanted.clamp(min=0).unsqueeze(2)).squeeze(2)
    return (each * counts).sum(dim=1)


def dpo_loss(
    chosen: Float[Tensor, "batch"],
    rejected: Float[Tensor, "batch"],
    reference_chosen: Float[Tensor, "batch"],
    reference_rejected: Float[Tensor, "batch"],
    beta: float = 0.1,
) -> Float[Tensor, ""]:
    good = beta * (chosen - reference_chosen.detach())
    bad = beta * (rejected - reference_rejected.detach())
    return -F.logsigmoid(good - bad).mean()


def group_advantages(
    rewards: Float[Tensor, "batch"], group_size: int, eps: float = 1e-4
) -> Float[Tensor, "batch"]:
    grid = rewards.reshape(-1, group_size)
    spread = grid.std(dim=1, keepdim=True)
    return ((grid - grid.mean(dim=1, keepdim=True)) / (spread + eps)).flatten()


def clipped_policy_loss(
    log_probs: Float[Tensor, "batch length"],
    old_log_probs: Float[Tensor, "batch length"],
    advantages: Float[Tensor, "batch"],
    mask: Bool[Tensor, "batch length"],
    clip: float = 0.2,
) -> Float[Tensor, ""]:
    ratio = torch.exp(log_probs - old_log_probs.detach())
    adv = advantages.unsqueeze(1)
    gain = torch.minimum(ratio * adv, ratio.clamp(1 - clip, 1 + clip) * adv)
    per_row = (gain * mask).sum(dim=1) / mask.sum(dim=1)
    return -per_row.mean()


def quantize_rows(
    weight: Float[Tensor, "d_out d_in"],
) -> tuple[Int8[Tensor, "d_out d_in"], Float[Tensor, "d_out"]]:
    w = weight.detach()
    biggest = w.abs().amax(dim=1)
    scales = biggest / 127
    scales[biggest == 0] = 1.0
    return torch.round(w / scales[:, None]).to(torch.int8), scales
