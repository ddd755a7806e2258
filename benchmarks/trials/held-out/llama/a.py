"""Generated from the handout alone."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

# What one attention layer keeps of the tokens so far: (keys, values), oldest token first.
KeysValues = tuple[
    Float[Tensor, "batch kv_heads length d_head"], Float[Tensor, "batch kv_heads length d_head"]
]


@dataclass(frozen=True)
class Config:
    vocab_size: int
    d_model: int
    d_ff: int  # the width inside the feed-forward network
    num_blocks: int  # at least 1
    num_heads: int  # of queries; d_model // num_heads is whole and even
    num_kv_heads: int  # of keys, and of values; divides num_heads
    rotary_base: float = 10_000.0
    eps: float = 1e-5  # of every norm


class RMSNorm(nn.Module):
    def __init__(self, d_model: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        xf = x.float()
        inv = torch.rsqrt(xf.pow(2).mean(-1, keepdim=True) + self.eps)
        return (xf * inv).to(x.dtype) * self.weight


class SwiGLU(nn.Module):
    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(d_model, d_ff, bias=False)
        self.up_proj = nn.Linear(d_model, d_ff, bias=False)
        self.down_proj = nn.Linear(d_ff, d_model, bias=False)

    def forward(self, x: Float[Tensor, "*batch d_model"]) -> Float[Tensor, "*batch d_model"]:
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


def rotary_angles(
    positions: Int[Tensor, " length"], d_head: int, base: float
) -> Float[Tensor, "length d_head//2"]:
    idx = torch.arange(d_head // 2, dtype=torch.float32, device=positions.device)
    freqs = base ** (-2 * idx / d_head)
    return torch.outer(positions.float(), freqs)


def apply_rotary(
    x: Float[Tensor, "*batch length d_head"], offset: int, base: float
) -> Float[Tensor, "*batch length d_head"]:
    n, d = x.shape[-2:]
    theta = rotary_angles(torch.arange(n, device=x.device) + offset, d, base)
    cos, sin = theta.cos().to(x.dtype), theta.sin().to(x.dtype)
    x1, x2 = x.chunk(2, dim=-1)
    y1 = x1 * cos - x2 * sin
    y2 = x1 * sin + x2 * cos
    return torch.cat((y1, y2), dim=-1)


def repeat_kv(
    x: Float[Tensor, "batch kv_heads length d_head"], num_heads: int
) -> Float[Tensor, "batch num_heads length d_head"]:
    return x.repeat_interleave(num_heads // x.shape[1], dim=1)


class GroupedQueryAttention(nn.Module):
    def __init__(
        self, d_model: int, num_heads: int, num_kv_heads: int, rotary_base: float = 10_000.0
    ) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.num_kv_heads = num_kv_heads
        self.d_head = d_model // num_heads
        self.rotary_base = rotary_base
        self.q_proj = nn.Linear(d_model, d_model, bias=False)
        self.k_proj = nn.Linear(d_model, num_kv_heads * self.d_head, bias=False)
        self.v_proj = nn.Linear(d_model, num_kv_heads * self.d_head, bias=False)
        self.out_proj = nn.Linear(d_model, d_model, bias=False)

    def forward(
        self, x: Float[Tensor, "batch new d_model"], cache: KeysValues | None = None
    ) -> tuple[Float[Tensor, "batch new d_model"], KeysValues]:
        bsz, new, width = x.shape
        past = cache[0].size(2) if cache is not None else 0

        def heads(t, count):
            return t.view(bsz, new, count, self.d_head).transpose(1, 2)

        xq = heads(self.q_proj(x), self.num_heads)
        xk = heads(self.k_proj(x), self.num_kv_heads)
        xv = heads(self.v_proj(x), self.num_kv_heads)
        xq = apply_rotary(xq, past, self.rotary_base)
        xk = apply_rotary(xk, past, self.rotary_base)
        if cache is not None:
            xk = torch.cat((cache[0], xk), dim=2)
            xv = torch.cat((cache[1], xv), dim=2)
        keys, values = repeat_kv(xk, self.num_heads), repeat_kv(xv, self.num_heads)
        visible = torch.ones(new, past + new, dtype=torch.bool, device=x.device).tril(past)
        mixed = F.scaled_dot_product_attention(xq, keys, values, attn_mask=visible)
        mixed = mixed.transpose(1, 2).reshape(bsz, new, width)
        return self.out_proj(mixed), (xk, xv)


class LlamaBlock(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.attention_norm = RMSNorm(config.d_model, config.eps)
        self.attention = GroupedQueryAttention(
            config.d_model, config.num_heads, config.num_kv_heads, config.rotary_base
        )
        self.mlp_norm = RMSNorm(config.d_model, config.eps)
        self.mlp = SwiGLU(config.d_model, config.d_ff)

    def forward(
        self, x: Float[Tensor, "batch new d_model"], cache: KeysValues | None = None
    ) -> tuple[Float[Tensor, "batch new d_model"], KeysValues]:
        delta, kv = self.attention(self.attention_norm(x), cache)
        h = x + delta
        return h + self.mlp(self.mlp_norm(h)), kv


class Llama(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.blocks = nn.ModuleList(LlamaBlock(config) for _ in range(config.num_blocks))
        self.final_norm = RMSNorm(config.d_model, config.eps)
        nn.init.normal_(self.embedding.weight, std=0.02)  # small, because it is the head too

    def forward(
        self, token_ids: Int[Tensor, "batch new"], cache: list[KeysValues] | None = None
    ) -> tuple[Float[Tensor, "batch new vocab"], list[KeysValues]]:
        stream = self.embedding(token_ids)
        olds = cache if cache is not None else [None] * len(self.blocks)
        news = []
        for block, old in zip(self.blocks, olds):
            stream, entry = block(stream, old)
            news.append(entry)
        return self.final_norm(stream) @ self.embedding.weight.T, news


def cache_bytes(config: Config, batch: int, length: int, dtype: torch.dtype) -> int:
    per_token = 2 * config.num_kv_heads * (config.d_model // config.num_heads)
    return per_token * config.num_blocks * batch * length * dtype.itemsize


def route(
    logits: Float[Tensor, "*batch experts"], top_k: int
) -> tuple[Float[Tensor, "*batch top_k"], Int[Tensor, "*batch top_k"]]:
    best, chosen = logits.topk(top_k, dim=-1)
    return best.softmax(dim=-1), chosen


class MixtureOfExperts(nn.Module):
    def __init__(self, d_model: int, d_ff: int, num_experts: int, top_k: int) -> None:
        super().__init__()
        self.top_k = top_k
        self.router = nn.Linear(d_model, num_experts, bias=False)
        self.experts = nn.ModuleList(SwiGLU(d_model, d_ff) for _ in range(num_experts))

    def forward(
        self, x: Float[Tensor, "batch length d_model"]
    ) -> Float[Tensor, "batch length d_model"]:
        flat = x.reshape(-1, x.shape[-1])
        gates, picks = route(self.router(flat), self.top_k)
        total = torch.zeros_like(flat)
        for e, expert in enumerate(self.experts):
            rows, slot = torch.where(picks == e)
            if len(rows) == 0:
                continue
            total[rows] += gates[rows, slot].unsqueeze(-1) * expert(flat[rows])
        return total.reshape(x.shape)
