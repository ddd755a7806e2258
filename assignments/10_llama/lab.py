"""What your rotation does to a score, and then your Llama with the weights of the real SmolLM2."""

from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.func import functional_call

from headwork.errors import UserError
from headwork.files import read_text
from headwork.labs import Lab

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M"
QUESTION = "The capital of France is"
BEGINNING = "The best way to learn a new language is"
PASSAGE = (
    "Before there were clocks, people told the time by the sun. A stick in the ground casts a long "
    "shadow in the morning, a short shadow at noon, and a long shadow again in the evening. But a "
    "sundial is of no use at night, so people also measured time with water, which dripped slowly "
    "from one bowl into another. The first mechanical clocks had only one hand, which showed the "
    "hour. Later clocks had a second hand for the minutes, and a third hand for the seconds."
)
MAX_PROMPT = 500  # tokens
# Your name for each part of a block, and Hugging Face's.
BLOCK_PARTS = {
    "attention_norm": "input_layernorm",
    "attention.out_proj": "self_attn.o_proj",
    "mlp_norm": "post_attention_layernorm",
    **{f"attention.{part}_proj": f"self_attn.{part}_proj" for part in ("q", "k", "v")},
    **{f"mlp.{part}_proj": f"mlp.{part}_proj" for part in ("gate", "up", "down")},
}


@torch.no_grad()
def run(lab: Lab) -> None:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    beginning = read_beginning(lab)
    show_distance(lab)
    lab.heading("The real SmolLM2, computed by your model")
    real = lab.pretrained(AutoModelForCausalLM, SMOLLM2, dtype=torch.float32).to(lab.device)
    tokenizer = lab.pretrained(AutoTokenizer, SMOLLM2)
    question, passage, prompt = (
        tokenizer(text, return_tensors="pt").input_ids.to(lab.device)
        for text in (QUESTION, PASSAGE, beginning)
    )
    if prompt.shape[1] > MAX_PROMPT:
        raise UserError(f"{lab.data} has {prompt.shape[1]:,} tokens; cut it to {MAX_PROMPT}.")
    if not fits(real.config):
        raise UserError(
            f"{lab.model} is not a Llama with a tied head, no biases and plain rotary positions; "
            "pass --model one that is, or leave it out."
        )
    model = with_weights_of(real, lab.impl).to(lab.device)
    predict(lab, model, real, tokenizer, question)
    passage = passage[:, : lab.sized(tiny=40, small=200, full=200)]
    break_conventions(lab, model, real, passage)
    mix_copies(lab, model, passage)
    write(lab, model, real, tokenizer, prompt)


def read_beginning(lab: Lab) -> str:
    if lab.data is None:
        return BEGINNING
    text = " ".join(read_text(lab.data).split())
    if not text or "\0" in text:
        raise UserError(f"{lab.data} holds no plain text; write the beginning of a text in it.")
    return text


def verdict(gap: float) -> str:
    agreement = "They agree." if gap < 1e-3 else "That is too much: run headwork check."
    return f"by at most {gap:.1e}. {agreement}"


def show_distance(lab: Lab) -> None:
    lab.heading("One query and one key, turned to many positions")
    length, d_head, base = 48, 64, 100_000.0
    query, key = torch.randn(2, 1, d_head).repeat(1, length, 1)

    def scores_from(offset: int) -> Tensor:
        turned = [lab.impl.apply_rotary(x, offset, base) for x in (query, key)]
        return torch.inner(*turned)

    near, far = scores_from(0), scores_from(1_000)
    rows = [
        (offset + q, offset + k, q - k, f"{scores[q, k]:.3f}")
        for distance in (3, 20)
        for offset, scores, k in ((0, near, 0), (0, near, 25), (1_000, far, 25))
        for q in [k + distance]
    ]
    lab.table(["query's position", "key's position", "distance", "score"], rows)
    drift = (near - far).abs().max().item()
    lab.say(f"Moving both by 1,000 positions changes no score by more than {drift:.1e}.")
    lab.record(score_drift=drift, score_range=(near.max() - near.min()).item())
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    for axes, offset, scores in zip(figure.subplots(1, 2), (0, 1_000), (near, far), strict=True):
        first, last = offset - 0.5, offset + length - 0.5
        image = axes.imshow(scores.numpy(), extent=(first, last, last, first))
        axes.set(xlabel="key's position", ylabel="query's position")
    figure.colorbar(image, label="score")
    figure.suptitle("A score depends only on the distance, so each diagonal has one colour")
    lab.save_figure("distance.png", figure)


def fits(config: Any) -> bool:
    """Whether your model can stand for a Hugging Face model of this configuration."""
    return (
        config.model_type == "llama"
        and config.tie_word_embeddings
        and not (config.attention_bias or config.mlp_bias)
        and config.rope_parameters["rope_type"] == "default"
        and config.head_dim * config.num_attention_heads == config.hidden_size
    )


def with_weights_of(real: Any, impl: Any) -> nn.Module:
    """Your model, with the weights of a Hugging Face ``LlamaForCausalLM``."""
    c = real.config
    sizes = c.vocab_size, c.hidden_size, c.intermediate_size, c.num_hidden_layers
    heads = c.num_attention_heads, c.num_key_value_heads
    model = impl.Llama(impl.Config(*sizes, *heads, c.rope_parameters["rope_theta"], c.rms_norm_eps))
    parts = {"embedding": "embed_tokens", "final_norm": "norm"}
    for n in range(c.num_hidden_layers):
        parts |= {f"blocks.{n}.{ours}": f"layers.{n}.{name}" for ours, name in BLOCK_PARTS.items()}
    for ours, name in parts.items():
        model.get_submodule(ours).load_state_dict(real.model.get_submodule(name).state_dict())
    return model.eval()


def predict(lab: Lab, model: Any, real: Any, tokenizer: Any, question: Tensor) -> None:
    c, count = model.config, sum(weight.numel() for weight in model.parameters())
    lab.say(
        f"Loaded {count:,} parameters: {c.num_blocks} blocks of width {c.d_model}, with "
        f"{c.num_heads} query heads and {c.num_kv_heads} key-value heads."
    )
    logits, _ = model(question)
    chances, ids = logits[0, -1].softmax(-1).topk(3)
    likeliest = {tokenizer.decode(i): p for i, p in zip(ids, chances.tolist(), strict=True)}
    lab.say(f'After "{QUESTION}" ({" ".join(map(str, question[0].tolist()))}):')
    lab.table(["token", "probability"], [(f'"{t}"', f"{p:.3f}") for t, p in likeliest.items()])
    gap = (logits - real(question).logits).abs().max().item()
    lab.say(f"Your logits differ from Hugging Face's {verdict(gap)}")
    lab.record(parameters=count, likeliest=likeliest, largest_difference=gap)


def dealt(weight: Tensor, piles: int, size: int, span: int) -> Tensor:
    """Within each ``span`` rows, deal runs of ``size`` rows into piles, and stack the piles."""
    order = torch.arange(len(weight)).view(-1, span // size // piles, piles, size)
    return weight[order.transpose(1, 2).flatten()]


def misread_weights(model: Any) -> dict[str, dict[str, Tensor]]:
    """For each mistake, reordered weights on which correct code gives what the mistake would."""
    c, interleaved, tiled = model.config, {}, {}
    d_head = c.d_model // c.num_heads
    for name, weight in model.named_parameters():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            interleaved[name] = dealt(weight, 2, 1, d_head)
        if name.endswith("q_proj.weight"):
            tiled[name] = dealt(weight, c.num_kv_heads, d_head, c.d_model)
        if name.endswith("out_proj.weight"):
            tiled[name] = dealt(weight.T, c.num_kv_heads, d_head, c.d_model).T
    return {"pairs interleaved": interleaved, "key-value heads tiled": tiled}


def break_conventions(lab: Lab, model: Any, real: Any, passage: Tensor) -> None:
    lab.heading(f"Mistakes that raise no error, on a passage of {passage.shape[1]} tokens")

    def perplexity(weights: dict[str, Tensor]) -> float:
        logits, _ = functional_call(model, weights, (passage,))
        return real.loss_function(logits, passage, model.config.vocab_size).exp().item()

    found = {"none": perplexity({})}
    found |= {mistake: perplexity(weights) for mistake, weights in misread_weights(model).items()}
    lab.table(["mistake", "perplexity"], [(name, f"{x:,.1f}") for name, x in found.items()])
    lab.record(perplexity=found)


def mix_copies(lab: Lab, model: Any, passage: Tensor) -> None:
    """Some real mixtures begin like this, and further training then makes the copies differ."""
    lab.heading("One feed-forward network replaced by your mixture of 8 copies, 2 for each token")
    block = model.blocks[len(model.blocks) // 2]
    mixture = lab.impl.MixtureOfExperts(model.config.d_model, model.config.d_ff, 8, 2)
    for expert in mixture.experts:
        expert.load_state_dict(block.mlp.state_dict())
    inputs: list[Tensor] = []
    mixture.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
    before, dense = model(passage)[0], block.mlp
    block.mlp = mixture.to(lab.device)
    gap = (model(passage)[0] - before).abs().max().item()
    block.mlp = dense
    lab.say(f"The weights sum to 1, so nothing should change. The logits differ {verdict(gap)}")
    if inputs:
        _, chosen = lab.impl.route(mixture.router(inputs[0]), 2)
        loads = chosen.flatten().bincount(minlength=8).tolist()
        lab.say("Even an untrained router has favourites:")
        lab.table(["expert", *map(str, range(8))], [["tokens", *loads]])
    lab.record(mixture_difference=gap)


class Chooser:
    """Puts your model's logits in place of Hugging Face's, at each step of their ``generate``."""

    def __init__(self, lab: Lab, model: nn.Module) -> None:
        self.lab, self.model = lab, model
        self.cache: Any = None
        self.fed = 0
        self.gaps: list[float] = []

    def __call__(self, text: Tensor, theirs: Tensor) -> Tensor:
        logits, self.cache = self.model(text[:, self.fed :], self.cache)
        self.fed = text.shape[1]
        self.gaps.append((logits[:, -1] - theirs).abs().max().item())
        if len(self.gaps) % 20 == 0:
            self.lab.say(f"  {len(self.gaps)} tokens")
        return logits[:, -1]


def write(lab: Lab, model: Any, real: Any, tokenizer: Any, prompt: Tensor) -> None:
    from transformers import NoRepeatNGramLogitsProcessor

    lab.heading("Your model writes, always the likeliest token that repeats no run of three")
    chooser = Chooser(lab, model)
    tokens = real.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        logits_processor=[chooser, NoRepeatNGramLogitsProcessor(3)],
        max_new_tokens=lab.sized(tiny=3, small=60, full=300),
        do_sample=False,
    )
    text, gap = tokenizer.decode(tokens[0], skip_special_tokens=True), max(chooser.gaps)
    lab.say(f"\n{text}\n")
    lab.say(f"At every step, your logits differ from Hugging Face's {verdict(gap)}")
    held = sum(tensor.nbytes for entry in chooser.cache for tensor in entry)
    counted = lab.impl.cache_bytes(model.config, 1, chooser.fed, torch.float32)
    lab.say(f"The cache of {chooser.fed} tokens takes {held:,} bytes. You counted {counted:,}.")
    lab.record(text=text, cached_difference=gap, cache_bytes=held, counted_bytes=counted)
    lab.save("smollm2.txt", text + "\n")
