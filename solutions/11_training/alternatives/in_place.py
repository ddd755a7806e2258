"""As a library would: in-place kernels, tensors for numbers, and blocks that are skipped."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

IGNORE = -100


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    keep = targets.ne(IGNORE)
    top = logits.max(-1).values.detach()
    normaliser = top + torch.log(torch.exp(logits - top.unsqueeze(-1)).sum(-1))
    picked = logits.gather(-1, targets.clamp(min=0).unsqueeze(-1)).squeeze(-1)
    return ((normaliser - picked) * keep).sum() / keep.sum().clamp(min=1)


class AdamW(torch.optim.Optimizer):
    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: Any = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(
            params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        )

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        for group in self.param_groups:
            b1, b2 = group["betas"]
            for param in (each for each in group["params"] if each.grad is not None):
                state = self.state[param]
                if len(state) == 0:
                    state["step"] = torch.tensor(0.0)
                    state["exp_avg"] = torch.zeros_like(param)
                    state["exp_avg_sq"] = torch.zeros_like(param)
                step = state["step"].add_(1)
                mean = state["exp_avg"].lerp_(param.grad, 1 - b1)
                squares = (
                    state["exp_avg_sq"].mul_(b2).addcmul_(param.grad, param.grad, value=1 - b2)
                )
                denominator = (squares.sqrt() / (1 - b2**step).sqrt()).add_(group["eps"])
                param.mul_(1 - group["lr"] * group["weight_decay"])
                param.addcdiv_(mean, denominator, value=-group["lr"] / float(1 - b1**step))
        return loss


def parameter_groups(model: torch.nn.Module, weight_decay: float) -> list[dict]:
    groups = [{"weight_decay": weight_decay, "params": []}, {"weight_decay": 0, "params": []}]
    for _, param in model.named_parameters():
        if param.requires_grad:
            groups[param.dim() <= 1]["params"].append(param)
    return groups


def scheduled_rate(
    step: int, peak: float, warmup_steps: int, total_steps: int, floor: float = 0.0
) -> Any:
    done = torch.tensor((step - warmup_steps) / (total_steps - warmup_steps))
    if done < 0:
        return torch.tensor(step / warmup_steps) * peak
    return peak - (peak - floor) * 0.5 * (1 - torch.cos(torch.pi * done.clamp(max=1)))


@torch.no_grad()
def clip_gradients(parameters: Any, max_norm: float) -> Any:
    grads = [param.grad for param in parameters if param.grad is not None]
    if not grads:
        return torch.tensor(0.0)
    total = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(grads)))
    torch._foreach_mul_(grads, torch.clamp(max_norm / (total + 1e-6), max=1.0))
    return total


def accumulate_gradients(model: torch.nn.Module, micro_batches: list) -> Any:
    model.zero_grad(set_to_none=False)
    tokens, total = 0, 0
    for inputs, targets in micro_batches:
        summed = F.cross_entropy(model(inputs).transpose(1, 2), targets, reduction="sum")
        summed.backward()
        tokens, total = tokens + targets.ge(0).sum(), total + summed.detach()
    for param in model.parameters():
        if param.grad is not None:
            param.grad.div_(tokens)
    return total / tokens


def add_tile(summary: tuple, scores: Tensor, values: Tensor) -> Any:
    m, ell, acc = summary
    m_new = torch.cat([m, scores], -1).max(-1, keepdim=True).values
    alpha = torch.exp(m - m_new).nan_to_num(0.0)
    p = torch.exp(scores - m_new).nan_to_num(0.0)
    pv = (p.unsqueeze(-1) * values.unsqueeze(-3)).sum(-2)
    return m_new, torch.addcmul(p.sum(-1, keepdim=True), alpha, ell), torch.addcmul(pv, alpha, acc)


@torch.inference_mode()
def tiled_attention(
    query: Tensor, key: Tensor, value: Tensor, tile: int, causal: bool = False
) -> Tensor:
    """Each block is a softmax of its own, and blocks are merged by their log-sum-exps."""
    out = value.new_zeros(query.shape[:-1] + value.shape[-1:])
    lse = query.new_full((*query.shape[:-1], 1), -math.inf)
    for j in range(0, key.size(-2), tile):
        k, v = key[..., j : j + tile, :], value[..., j : j + tile, :]
        for i in range(j if causal else 0, query.size(-2), tile):
            s = torch.einsum("...qd,...kd->...qk", query[..., i : i + tile, :], k)
            s *= key.size(-1) ** -0.5
            if causal and i == j:
                s += torch.full_like(s, -1e9).triu(1)
            old, block = lse[..., i : i + tile, :], s.logsumexp(-1, keepdim=True)
            out[..., i : i + tile, :].lerp_(s.softmax(-1) @ v, torch.sigmoid(block - old))
            old.copy_(torch.logaddexp(old, block))
    return out
