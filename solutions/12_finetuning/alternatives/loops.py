"""One number at a time, with recursion for the models, and new layers in place of changed ones."""

import torch
from torch import Tensor, nn

IGNORE = -100


def lora_factors(weight: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    like = {"dtype": weight.dtype, "device": weight.device}
    a = (2 * torch.rand(rank, weight.size(1), **like) - 1) * weight.size(1) ** -0.5
    return a, torch.zeros(weight.size(0), rank, **like)


class LoRALinear(nn.Module):
    def __init__(self, base: nn.Linear, a: Tensor, b: Tensor, alpha: float) -> None:
        super().__init__()
        self.base, self.rank, self.alpha = base, len(a), alpha
        self.a, self.b = nn.Parameter(a), nn.Parameter(b)

    def forward(self, x: Tensor) -> Tensor:
        output = self.base(x)
        for r in range(self.rank):
            amount = (x * self.a[r]).sum(-1, keepdim=True)
            output = output + amount * self.b[:, r] * self.alpha / self.rank
        return output


def add_lora(model: nn.Module, targets: list[str], rank: int, alpha: float) -> None:
    old = list(model.parameters())

    def visit(module: nn.Module) -> int:
        count = 0
        for name, child in list(module.named_children()):
            if type(child) is nn.Linear and name in targets:
                module.add_module(name, LoRALinear(child, *lora_factors(child.weight, rank), alpha))
                count += 1
            else:
                count += visit(child)
        return count

    if visit(model) == 0:
        raise ValueError("nothing matched")
    for parameter in old:
        parameter.requires_grad = False


def plain(layer: LoRALinear) -> nn.Linear:
    base = layer.base
    like = {"dtype": base.weight.dtype, "device": base.weight.device}
    new = nn.Linear(base.in_features, base.out_features, base.bias is not None, **like)
    with torch.no_grad():
        new.weight.copy_(base.weight)
        for r in range(layer.rank):
            new.weight += torch.outer(layer.b[:, r], layer.a[r]) * layer.alpha / layer.rank
        if base.bias is not None:
            new.bias.copy_(base.bias)
    return new


def merge_lora(model: nn.Module) -> nn.Module:
    def visit(module: nn.Module) -> nn.Module:
        if isinstance(module, LoRALinear):
            return plain(module)
        for name, child in list(module.named_children()):
            setattr(module, name, visit(child))
        return module

    return visit(model)


def chat_labels(token_ids: Tensor, header: list[int], end_id: int) -> Tensor:
    rows = []
    for tokens in token_ids.tolist():
        labels, i = [IGNORE] * len(tokens), 0
        while i < len(tokens):
            if tokens[i : i + len(header)] != header:
                i += 1
                continue
            start = i + len(header)
            i = tokens.index(end_id, start) + 1 if end_id in tokens[start:] else len(tokens)
            labels[start:i] = tokens[start:i]
        rows.append(labels)
    return torch.tensor(rows, device=token_ids.device)


def response_log_prob(logits: Tensor, labels: Tensor) -> Tensor:
    totals = []
    for scores, row in zip(logits, labels.tolist(), strict=True):
        total = scores.new_zeros(())
        for t in range(1, len(row)):
            if row[t] != IGNORE:
                total = total + scores[t - 1, row[t]] - scores[t - 1].logsumexp(0)
        totals.append(total)
    return torch.stack(totals)


def dpo_loss(
    chosen: Tensor,
    rejected: Tensor,
    reference_chosen: Tensor,
    reference_rejected: Tensor,
    beta: float = 0.1,
) -> Tensor:
    total = 0
    for i in range(len(chosen)):
        before = reference_chosen[i].item() - reference_rejected[i].item()
        margin = beta * (chosen[i] - rejected[i] - before)
        total = total + ((-margin).exp().log1p() if margin > 0 else margin.exp().log1p() - margin)
    return total / len(chosen)


def group_advantages(rewards: Tensor, group_size: int, eps: float = 1e-4) -> Tensor:
    advantages = []
    for start in range(0, len(rewards), group_size):
        group = rewards[start : start + group_size].tolist()
        mean = sum(group) / group_size
        std = (sum((r - mean) ** 2 for r in group) / (group_size - 1)) ** 0.5
        advantages += [(r - mean) / (std + eps) for r in group]
    return rewards.new_tensor(advantages)


def clipped_policy_loss(
    log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor, mask: Tensor, clip: float = 0.2
) -> Tensor:
    total = 0
    for i, advantage in enumerate(advantages):
        ratios = log_probs[i][mask[i]].exp() / old_log_probs[i][mask[i]].detach().exp()
        limited = ratios.clamp(max=1 + clip) if advantage > 0 else ratios.clamp(min=1 - clip)
        total = total - advantage * limited.mean()
    return total / len(advantages)


def quantize_rows(weight: Tensor) -> tuple[Tensor, Tensor]:
    rows = weight.tolist()
    scales = [max(abs(w) for w in row) / 127 or 1.0 for row in rows]
    integers = [[round(w / scale) for w in row] for row, scale in zip(rows, scales, strict=True)]
    return weight.new_tensor(integers, dtype=torch.int8), weight.new_tensor(scales)
