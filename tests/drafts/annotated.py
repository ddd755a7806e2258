import math
from dataclasses import dataclass
import torch
import torch.nn as nn
from torch import Tensor
from torch.nn import functional as F
from jaxtyping import Float, Int, Bool

@dataclass
class GPTConfig:
    block_size: int = 1024
    n_head: int = 12
    n_embd: int = 768
    dropout: float = 0.1

def attention(q: Float[Tensor, "... queries d_k"], k: Float[Tensor, "... keys d_k"], v: Float[Tensor, "... keys d_v"], mask: Bool[Tensor, "queries keys"] | None = None) -> Float[Tensor, "... queries d_v"]:
    """Scaled dot-product attention. True in the mask means may attend."""
    ### BEGIN SOLUTION
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))
    if mask is not None:
        scores = scores.masked_fill(~mask, float("-inf"))
    return softmax(scores, -1) @ v
    ### END SOLUTION

def softmax(x: Tensor, dim: int) -> Tensor:
    """Numerically stable softmax.

    >>> softmax(torch.tensor([0., 0.]), 0)
    tensor([0.5000, 0.5000])
    """
    ### BEGIN SOLUTION
    e = (x - x.amax(dim, keepdim=True)).exp()
    return e / e.sum(dim, keepdim=True)
    ### END SOLUTION

class CausalSelfAttention(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.c_attn = nn.Linear(config.n_embd, 3 * config.n_embd)
        self.c_proj = nn.Linear(config.n_embd, config.n_embd)
        self.n_head = config.n_head

    def forward(self, x):
        ### BEGIN SOLUTION
        B, T, C = x.size()
        q, k, v = (t.view(B, T, self.n_head, C // self.n_head).transpose(1, 2) for t in self.c_attn(x).split(C, dim=2))
        y = attention(q, k, v, torch.ones(T, T, dtype=torch.bool).tril())
        return self.c_proj(y.transpose(1, 2).reshape(B, T, C))
        ### END SOLUTION

def cross_entropy(logits: Float[Tensor, "batch seq vocab"], targets: Int[Tensor, "batch seq"], ignore_index: int = -100):
    """Mean negative log-likelihood over the targets that are not ignore_index."""
    ### BEGIN SOLUTION
    keep = targets != ignore_index
    logp = logits.log_softmax(-1)[keep]
    return -logp.gather(1, targets[keep][:, None]).mean()
    ### END SOLUTION

def get_lr(it: int, max_lr: float, min_lr: float, warmup_iters: int, decay_iters: int) -> float:
    """Linear warm-up from 0, cosine decay, then min_lr."""
    ### BEGIN SOLUTION
    if it < warmup_iters:
        return max_lr * it / warmup_iters
    if it > decay_iters:
        return min_lr
    r = (it - warmup_iters) / (decay_iters - warmup_iters)
    return min_lr + 0.5 * (1 + math.cos(math.pi * r)) * (max_lr - min_lr)
    ### END SOLUTION

def clip_gradients(params, max_norm):
    """Scale all gradients in place so that their joint L2 norm is at most max_norm."""
    ### BEGIN SOLUTION
    total = math.sqrt(sum(p.grad.pow(2).sum() for p in params))
    if total > max_norm:
        for p in params:
            p.grad.mul_(max_norm / total)
    ### END SOLUTION

def adamw_step(p, grad, m, v, t, lr=1e-3, beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0.01):
    """One AdamW update of p, m and v, in place. t counts from 1."""
    ### BEGIN SOLUTION
    m.mul_(beta1).add_(grad, alpha=1 - beta1)
    v.mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
    p.mul_(1 - lr * weight_decay)
    p.sub_(lr * (m / (1 - beta1**t)) / ((v / (1 - beta2**t)).sqrt() + eps))
    ### END SOLUTION
