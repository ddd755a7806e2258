"""Correct, a pair, a head or a token at a time, with no mask and angles in double precision."""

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
        rows = x.reshape(-1, x.shape[-1]).float()
        scaled = [row / (row.dot(row) / len(row) + self.eps) ** 0.5 for row in rows]
        return torch.stack(scaled).reshape(x.shape).to(x.dtype) * self.weight


class SwiGLU(nn.Module):
    def __init__(self, d_model: int, d_ff: int) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(d_model, d_ff, bias=False)
        self.up_proj = nn.Linear(d_model, d_ff, bias=False)
        self.down_proj = nn.Linear(d_ff, d_model, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        z = self.gate_proj(x)
        return self.down_proj(self.up_proj(x) * z / (1 + torch.exp(-z)))


def rotary_angles(positions: Tensor, d_head: int, base: float) -> Tensor:
    table = [[p / base ** (i / d_head) for i in range(0, d_head, 2)] for p in positions.tolist()]
    return torch.tensor(table, dtype=torch.float32, device=positions.device)


def apply_rotary(x: Tensor, offset: int, base: float) -> Tensor:
    turned, half = x.clone(), x.shape[-1] // 2
    positions = torch.arange(x.shape[-2], dtype=torch.float64, device=x.device) + offset
    for i in range(half):
        angle = positions / base ** (i / half)
        a, b = x[..., i], x[..., i + half]
        turned[..., i] = a * angle.cos() - b * angle.sin()
        turned[..., i + half] = b * angle.cos() + a * angle.sin()
    return turned


def repeat_kv(x: Tensor, num_heads: int) -> Tensor:
    return torch.stack([x[:, head * x.shape[1] // num_heads] for head in range(num_heads)], 1)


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
        q, k, v = (
            torch.stack(part(x).split(self.d_head, -1), 1)
            for part in (self.q_proj, self.k_proj, self.v_proj)
        )
        old_k, old_v = cache if cache is not None else (k[:, :, :0], v[:, :, :0])
        past = old_k.shape[2]
        q = apply_rotary(q, past, self.rotary_base)
        k = torch.cat([old_k.detach(), apply_rotary(k, past, self.rotary_base)], 2)
        v = torch.cat([old_v.detach(), v], 2)
        outputs = []
        for t in range(x.shape[1]):
            seen = past + t + 1
            heads = F.scaled_dot_product_attention(
                q[:, :, t : t + 1], k[:, :, :seen], v[:, :, :seen], enable_gqa=True
            )
            outputs.append(self.out_proj(heads.flatten(1)))
        return torch.stack(outputs, 1), (k.detach(), v.detach())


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
        result = self.attention(self.attention_norm(x), cache)
        stream = torch.add(x, result[0])
        return torch.add(stream, self.mlp(self.mlp_norm(stream))), result[1]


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
        table, longer = self.embedding.weight, []
        x = table[token_ids]
        for block in self.blocks:
            x, entry = block(x) if cache is None else block(x, cache[len(longer)])
            longer += [entry]
        return torch.einsum("btd,vd->btv", self.final_norm(x), table), longer


def cache_bytes(config: Config, batch: int, length: int, dtype: torch.dtype) -> int:
    bits = (torch.finfo if dtype.is_floating_point else torch.iinfo)(dtype).bits
    width = config.d_model * config.num_kv_heads // config.num_heads
    return sum(2 * batch * length * width * bits // 8 for _ in range(config.num_blocks))


def route(logits: Tensor, top_k: int) -> tuple[Tensor, Tensor]:
    chosen = logits.argsort(-1, descending=True)[..., :top_k]
    best = logits.gather(-1, chosen)
    return (best - best.logsumexp(-1, keepdim=True)).exp(), chosen


class MixtureOfExperts(nn.Module):
    def __init__(self, d_model: int, d_ff: int, num_experts: int, top_k: int) -> None:
        super().__init__()
        self.top_k = top_k
        self.router = nn.Linear(d_model, num_experts, bias=False)
        self.experts = nn.ModuleList(SwiGLU(d_model, d_ff) for _ in range(num_experts))

    def forward(self, x: Tensor) -> Tensor:
        output = x.new_zeros(x.shape)
        for row in range(x.shape[0]):
            for t in range(x.shape[1]):
                weights, chosen = route(self.router(x[row, t]), self.top_k)
                for weight, index in zip(weights, chosen.tolist(), strict=True):
                    output[row, t] += weight * self.experts[index](x[row, t])
        return output
