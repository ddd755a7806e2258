"""The parts in which Llama differs from GPT-2."""

import torch
import torch.nn.functional as F
from torch import nn


class RMSNorm(nn.Module):
    """Divide by the root mean square of the last dimension, then multiply by a learnt gain.

    eps is added to the mean square, under the root.
    """

    def __init__(self, dim, eps=1e-6):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(dim))

    def forward(self, x):
        scale = torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps)
        return x * scale * self.weight


def swiglu(x, w_gate, w_up, w_down):
    """The gated feed-forward block: down(silu(gate(x)) * up(x)), with no biases.

    x: (..., d_model)
    w_gate, w_up: (d_ff, d_model)
    w_down: (d_model, d_ff)
    """
    hidden = F.silu(x @ w_gate.T) * (x @ w_up.T)
    return hidden @ w_down.T


def rope(x, base=10000.0):
    """Rotate features 2i and 2i+1 at position p by the angle p * base ** (-2i / head_dim).

    x: (batch, heads, seq, head_dim), where head_dim is even. Positions count from 0.

    >>> rope(torch.tensor([[[[1.0, 0.0], [1.0, 0.0]]]]))
    tensor([[[[1.0000, 0.0000],
              [0.5403, 0.8415]]]])
    """
    seq, head_dim = x.shape[-2:]
    frequencies = base ** (-torch.arange(0, head_dim, 2) / head_dim)
    angles = torch.arange(seq)[:, None] * frequencies
    even, odd = x[..., 0::2], x[..., 1::2]
    first = even * angles.cos() - odd * angles.sin()
    second = even * angles.sin() + odd * angles.cos()
    return torch.stack((first, second), dim=-1).flatten(-2)


class AdamW(torch.optim.Optimizer):
    """Adam with bias correction, where eps is added after the root, and decoupled weight decay."""

    def __init__(self, params, lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01):
        super().__init__(params, dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay))

    @torch.no_grad()
    def step(self):
        """Decay each parameter and then update it, in place. Skip those with no gradient."""
        for group in self.param_groups:
            beta1, beta2 = group["betas"]
            for p in group["params"]:
                if p.grad is None:
                    continue
                state = self.state[p]
                t = state["t"] = state.get("t", 0) + 1
                m = state["m"] = beta1 * state.get("m", 0) + (1 - beta1) * p.grad
                v = state["v"] = beta2 * state.get("v", 0) + (1 - beta2) * p.grad**2
                p.mul_(1 - group["lr"] * group["weight_decay"])
                root = (v / (1 - beta2**t)).sqrt() + group["eps"]
                p.sub_(group["lr"] * m / (1 - beta1**t) / root)


if __name__ == "__main__":
    print(RMSNorm(4)(torch.randn(2, 4)))
