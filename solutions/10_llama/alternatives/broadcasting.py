"""Correct, with complex numbers, groups that broadcast, and tokens sorted by their expert."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

KeysValues = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Config:
    vocab_size: int
    d_model: int
    d_ff: int
    num_blocks: int
    num_heads: int
    num_kv_heads: int
    rotary_base: float = 10_000.0
    eps: float = 1e-5


class RMSNorm(nn.Module):
    def __init__(self, d_model: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))

    def forward(self, x: Tensor) -> Tensor:
        wide = x if x.dtype == torch.float64 else x.to(torch.float32)
        scale = torch.rsqrt(torch.einsum("...d,...d->...", wide, wide) / x.size(-1) + self.eps)
        return (wide * scale.unsqueeze(-1) * self.weight).type_as(x)


class SwiGLU(nn.Module):
    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(d_model, d_ff, bias=False)
        self.up_proj = nn.Linear(d_model, d_ff, bias=False)
        self.down_proj = nn.Linear(d_ff, d_model, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        both = x @ torch.cat([self.gate_proj.weight, self.up_proj.weight]).T
        gate, content = both.chunk(2, -1)
        return self.down_proj(gate * gate.sigmoid() * content)


def rotary_angles(positions: Tensor, d_head: int, base: float) -> Tensor:
    features = torch.arange(0, d_head, 2, dtype=torch.float32, device=positions.device)
    return torch.outer(positions.float(), torch.exp(-math.log(base) * features / d_head))


def apply_rotary(x: Tensor, offset: int, base: float) -> Tensor:
    half = x.size(-1) // 2
    angles = rotary_angles(torch.arange(x.size(-2)).to(x.device) + offset, 2 * half, base)
    points = torch.complex(x[..., :half].float(), x[..., half:].float())
    turned = points * torch.polar(torch.ones_like(angles), angles)
    return torch.cat([turned.real, turned.imag], -1).type_as(x)


def repeat_kv(x: Tensor, num_heads: int) -> Tensor:
    b, h, t, d = x.shape
    return x[:, :, None].expand(b, h, num_heads // h, t, d).reshape(b, num_heads, t, d)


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

    def forward(self, x: Tensor, cache: KeysValues | None = None) -> tuple[Tensor, KeysValues]:
        b, t, _ = x.shape
        start = cache[1].size(-2) if cache else 0
        q = self.q_proj(x).view(b, t, self.num_kv_heads, -1, self.d_head).permute(0, 2, 3, 1, 4)
        k = self.k_proj(x).view(b, t, -1, self.d_head).permute(0, 2, 1, 3)
        v = self.v_proj(x).view(b, t, -1, self.d_head).permute(0, 2, 1, 3)
        q, k = apply_rotary(q, start, self.rotary_base), apply_rotary(k, start, self.rotary_base)
        if cache:
            k, v = torch.cat((cache[0], k), -2), torch.cat((cache[1], v), -2)
        scores = torch.einsum("bhgqd,bhkd->bhgqk", q, k) / math.sqrt(self.d_head)
        place = torch.arange(start + t, device=x.device)
        scores = scores.masked_fill(place > place[start:].unsqueeze(1), -math.inf)
        found = torch.einsum("bhgqk,bhkd->bqhgd", scores.float().softmax(-1).type_as(v), v)
        return self.out_proj(found.reshape(b, t, -1)), (k, v)


class LlamaBlock(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.attention_norm = RMSNorm(config.d_model, config.eps)
        self.attention = GroupedQueryAttention(
            config.d_model, config.num_heads, config.num_kv_heads, config.rotary_base
        )
        self.mlp_norm = RMSNorm(config.d_model, config.eps)
        self.mlp = SwiGLU(config.d_model, config.d_ff)

    def forward(self, x: Tensor, cache: KeysValues | None = None) -> tuple[Tensor, KeysValues]:
        update, cache = self.attention(self.attention_norm(x), cache=cache)
        h = update + x
        return self.mlp(self.mlp_norm(h)) + h, cache


class Llama(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocab_size, config.d_model)
        self.blocks = nn.ModuleList(LlamaBlock(config) for _ in range(config.num_blocks))
        self.final_norm = RMSNorm(config.d_model, config.eps)
        nn.init.normal_(self.embedding.weight, std=0.02)

    def forward(
        self, token_ids: Tensor, cache: list[KeysValues] | None = None
    ) -> tuple[Tensor, list[KeysValues]]:
        kept = list(cache or [None] * len(self.blocks))
        h = F.embedding(token_ids, self.embedding.weight)
        for n in range(len(kept)):
            h, kept[n] = self.blocks[n](h, kept[n])
        return F.linear(self.final_norm(h), self.embedding.weight), kept


def cache_bytes(config: Config, batch: int, length: int, dtype: torch.dtype) -> int:
    shape = batch, config.num_kv_heads, length, config.d_model // config.num_heads
    return 2 * config.num_blocks * math.prod(shape) * torch.empty(0, dtype=dtype).element_size()


def route(logits: Tensor, top_k: int) -> tuple[Tensor, Tensor]:
    chances, chosen = torch.topk(F.softmax(logits, -1), top_k, -1)
    return chances / chances.sum(-1, keepdim=True), chosen


class MixtureOfExperts(nn.Module):
    def __init__(self, d_model: int, d_ff: int, num_experts: int, top_k: int) -> None:
        super().__init__()
        self.top_k = top_k
        self.router = nn.Linear(d_model, num_experts, bias=False)
        self.experts = nn.ModuleList(SwiGLU(d_model, d_ff) for _ in range(num_experts))

    def forward(self, x: Tensor) -> Tensor:
        weights, chosen = route(self.router(x), self.top_k)
        order = chosen.flatten().argsort()
        counts = chosen.flatten().bincount(minlength=len(self.experts)).tolist()
        queues = x.reshape(-1, x.size(-1))[order // self.top_k].split(counts)
        results = torch.cat(
            [self.experts[e](queue) for e, queue in enumerate(queues) if len(queue)]
        )
        by_choice = results[order.argsort()].view(*chosen.shape, -1)
        return (by_choice * weights.unsqueeze(-1)).sum(-2)
