"""Torch's own functions wherever there is one, dotted names, and no loop over tokens."""

import copy
import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

IGNORE = -100


def lora_factors(weight: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    a = torch.empty(rank, weight.shape[1]).to(weight)
    nn.init.kaiming_uniform_(a, a=math.sqrt(5))
    return nn.Parameter(a), nn.Parameter(torch.zeros(weight.shape[0], rank).to(weight))


class LoRALinear(nn.Module):
    def __init__(self, base: nn.Linear, a: Tensor, b: Tensor, alpha: float) -> None:
        super().__init__()
        self.base, self.rank, self.alpha = base, len(a), alpha
        self.a, self.b = nn.Parameter(a), nn.Parameter(b)

    def forward(self, x: Tensor) -> Tensor:
        weight = torch.addmm(self.base.weight, self.b, self.a, alpha=self.alpha / self.rank)
        return F.linear(x, weight, self.base.bias)


def add_lora(model: nn.Module, targets: list[str], rank: int, alpha: float) -> nn.Module:
    modules = dict(model.named_modules())
    names = [n for n in modules if n.split(".")[-1] in targets]
    names = [n for n in names if isinstance(modules[n], nn.Linear)]
    if len(names) == 0:
        raise ValueError(targets)
    for name in names:
        a, b = lora_factors(modules[name].weight, rank)
        model.set_submodule(name, LoRALinear(modules[name], a=a, b=b, alpha=alpha))
    factors = {f"{name}.{factor}" for name in names for factor in "ab"}
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(name in factors)
    return model


@torch.no_grad()
def merge_lora(model: nn.Module) -> None:
    for name, layer in list(model.named_modules()):
        if isinstance(layer, LoRALinear):
            linear = copy.deepcopy(layer.base)
            linear.weight.addmm_(layer.b, layer.a, alpha=layer.alpha / layer.rank)
            model.set_submodule(name, linear)


def chat_labels(token_ids: Tensor, header: list[int], end_id: int) -> Tensor:
    before = F.pad(token_ids, (len(header), 0), value=-1)[:, :-1]
    begins = (before.unfold(1, len(header), 1) == token_ids.new_tensor(header)).all(-1)
    ended = before[:, len(header) - 1 :] == end_id
    places = torch.arange(1, token_ids.shape[1] + 1, device=token_ids.device)
    inside = (begins * places).cummax(1).values > (ended * places).cummax(1).values
    return token_ids.masked_fill(~inside, IGNORE)


def response_log_prob(logits: Tensor, labels: Tensor) -> Tensor:
    targets = F.pad(labels, (0, 1), value=IGNORE)[:, 1:]
    return -F.cross_entropy(logits.transpose(1, 2), targets, reduction="none").sum(1)


def dpo_loss(
    chosen: Tensor,
    rejected: Tensor,
    reference_chosen: Tensor,
    reference_rejected: Tensor,
    beta: float = 0.1,
) -> Tensor:
    with torch.no_grad():
        before = reference_chosen - reference_rejected
    margins = (chosen - rejected - before) * beta
    return F.binary_cross_entropy_with_logits(margins, torch.ones_like(margins))


def group_advantages(rewards: Tensor, group_size: int, eps: float = 1e-4) -> Tensor:
    grouped = rewards.unflatten(0, (-1, group_size))
    std, mean = (each.repeat_interleave(group_size) for each in torch.std_mean(grouped, dim=-1))
    return (rewards - mean) / (std + eps)


def clipped_policy_loss(
    log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor, mask: Tensor, clip: float = 0.2
) -> Tensor:
    ratios = torch.exp(torch.where(mask, log_probs - old_log_probs.detach(), 0))
    both = torch.stack([ratios, torch.clip(ratios, 1 - clip, 1 + clip)])
    losses = torch.einsum("kbt,b->kbt", both, -advantages).max(0).values
    shares = F.normalize(mask.to(losses.dtype), p=1, dim=1)
    return (losses * shares).sum() / len(losses)


@torch.no_grad()
def quantize_rows(weight: Tensor) -> tuple[Tensor, Tensor]:
    largest = torch.linalg.vector_norm(weight, math.inf, dim=-1, keepdim=True)
    largest[largest == 0] = 127
    integers = torch.floor(weight * (127 / largest) + 0.5).clamp(-127, 127)
    return integers.char(), largest.squeeze(-1) / 127
