"""Fine-tuning: changing a trained model cheaply, what to train it on, and how to store it small.

Throughout this file:

- A function never modifies its arguments, except that ``add_lora`` and ``merge_lora`` change their
  model. A module remembers nothing between calls.
- Results follow their inputs' dtype and device. Inputs need not be contiguous in memory.
- Token ids and labels are ``torch.long``. Logarithms are natural. A loss is a tensor with no axes.
- Torch's own layers and losses are allowed. ``peft``, ``trl`` and ``transformers`` are off limits.
"""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int, Int8
from torch import Tensor, nn

IGNORE = -100  # the label of a token that does not count


def lora_factors(
    weight: Float[Tensor, "d_out d_in"], rank: int
) -> tuple[Float[Tensor, "rank d_in"], Float[Tensor, "d_out rank"]]:
    """Return ``(a, b)``: the starting values of a change ``b @ a`` to ``weight``.

    ``b`` is all zeros. Each number of ``a`` is drawn uniformly between ``-1 / sqrt(d_in)`` and
    ``1 / sqrt(d_in)``, independently, and afresh at each call, from torch's global generator.
    ``weight`` gives only the sizes, the dtype and the device. ``rank`` is at least 1.

    >>> a, b = lora_factors(torch.ones(3, 100), rank=2)
    >>> a.shape, b.shape
    (torch.Size([2, 100]), torch.Size([3, 2]))
    >>> bool(0 < a.abs().max() < 0.1001), bool((b == 0).all())
    (True, True)
    """
    # BEGIN SOLUTION
    d_out, d_in = weight.shape
    bound = 1 / math.sqrt(d_in)
    return weight.new_empty(rank, d_in).uniform_(-bound, bound), weight.new_zeros(d_out, rank)
    # END SOLUTION


class LoRALinear(nn.Module):
    """A linear layer ``base``, and beside it a change of low rank that can be trained."""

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
        """What ``base`` would give if ``(alpha / rank) * b @ a`` were added to its weight.

        ``x`` has any number of leading axes, or none. ``base`` may have a bias or not, and no
        weight is modified. Gradients reach ``a``, ``b`` and, along both paths, ``x``. Training and
        evaluation are alike: there is no dropout.

        >>> a, b = torch.tensor([[1.0, 0.0]]), torch.tensor([[3.0]])
        >>> layer = LoRALinear(nn.Linear(2, 1), a, b, alpha=2.0).requires_grad_(False)
        >>> layer.base.weight[:], layer.base.bias[:] = 10, 100
        >>> layer(torch.tensor([1.0, 2.0]))  # the base alone gives 130
        tensor([136.])
        """
        # BEGIN SOLUTION
        # Through the narrow middle, so that the full-size b @ a is never made.
        change = x @ self.a.T @ self.b.T
        return self.base(x) + self.alpha / self.rank * change
        # END SOLUTION


def add_lora(model: nn.Module, targets: list[str], rank: int, alpha: float) -> None:
    """Prepare ``model`` for training with LoRA, in place.

    - Every ``nn.Linear`` in the model, at any depth, whose own name is in ``targets`` is replaced
      by a ``LoRALinear``, with that very layer as its ``base``, and with factors of its own from
      ``lora_factors``. A layer's own name is the whole of the last part of its dotted name: for
      ``blocks.0.q_proj`` it is ``q_proj``.
    - Other kinds of module are never replaced, whatever their names.
    - Afterwards the new factors ``a`` and ``b`` require gradients, and no other parameter does.
    - A target that matches nothing is ignored. If none matches, raise ``ValueError`` and leave the
      model as it was.

    The model holds no ``LoRALinear`` yet and no subclass of ``nn.Linear``, and no layer appears in
    it twice.

    >>> block = nn.ModuleDict({"q_proj": nn.Linear(4, 4), "k_proj": nn.Linear(4, 4)})
    >>> model = nn.Sequential(block, nn.LayerNorm(4))
    >>> add_lora(model, ["q_proj"], rank=2, alpha=4.0)
    >>> [name for name, weight in model.named_parameters() if weight.requires_grad]
    ['0.q_proj.a', '0.q_proj.b']
    """
    # BEGIN SOLUTION
    places = [
        (parent, name, layer)
        for parent in model.modules()
        for name, layer in parent.named_children()
        if name in targets and isinstance(layer, nn.Linear)
    ]
    if not places:
        raise ValueError(f"the model has no linear layer named any of {targets}")
    model.requires_grad_(False)  # first, while the factors are not there to be frozen too
    for parent, name, layer in places:
        a, b = lora_factors(layer.weight, rank)
        setattr(parent, name, LoRALinear(layer, a, b, alpha))
    # END SOLUTION


def merge_lora(model: nn.Module) -> None:
    """Turn each LoRA layer of ``model`` back into a plain one that computes the same, in place.

    - Every ``LoRALinear``, at any depth, gives way to an ``nn.Linear`` under the same name, whose
      weight has the change added in. It has a bias only if the ``base`` had one.
    - That may be a new layer, or the ``base`` itself. Whether it is frozen is up to you.
    - A ``base`` may share its weight with another layer, as a tied head does with the table of
      tokens. That other layer must keep the old values.

    The model is not itself a ``LoRALinear``. It may hold any number of them, or none, each with its
    own rank and alpha. Their weights may require gradients or not.

    >>> a, b = torch.tensor([[1.0, 0.0]]), torch.tensor([[3.0]])
    >>> model = nn.Sequential(LoRALinear(nn.Linear(2, 1), a, b, alpha=2.0)).requires_grad_(False)
    >>> model[0].base.weight[:] = 10
    >>> merge_lora(model)
    >>> type(model[0]).__name__, model[0].weight.tolist()
    ('Linear', [[16.0, 10.0]])
    """
    # BEGIN SOLUTION
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, LoRALinear):
                change = layer.alpha / layer.rank * layer.b @ layer.a
                # A new parameter, since another layer may share the old one.
                layer.base.weight = nn.Parameter(layer.base.weight + change)
                setattr(parent, name, layer.base)
    # END SOLUTION


def chat_labels(
    token_ids: Int[Tensor, "batch length"], header: list[int], end_id: int
) -> Int[Tensor, "batch length"]:
    """Labels for a batch of chats: the assistant's tokens as they are, and ``IGNORE`` elsewhere.

    - A reply begins right after the tokens of ``header``, all of them and in order. It runs up to
      and including the next ``end_id``, or to the end of the row if there is none.
    - A row may hold any number of replies, or none. A reply may be only its ``end_id``. A header
      inside a reply is just a part of that reply.
    - Other turns end with ``end_id`` too, and rows may be padded with it, on either side. Like all
      else outside a reply, these do not count.
    - Nothing is shifted: a token's label stands at the token's own position.

    ``header`` has at least one token, and ``end_id`` is not among them. Ids are 0 or more. A loop
    is fine.

    >>> chat = [1, 7, 30, 2, 1, 8, 40, 41, 2, 2]  # the user says 30, the assistant 40 41; padding
    >>> chat_labels(torch.tensor([chat]), header=[1, 8], end_id=2).tolist()
    [[-100, -100, -100, -100, -100, -100, 40, 41, 2, -100]]
    """
    # BEGIN SOLUTION
    labels = torch.full_like(token_ids, IGNORE)
    for row, tokens in enumerate(token_ids.tolist()):
        replying = False
        for position, token in enumerate(tokens):
            if replying:
                labels[row, position] = token
                replying = token != end_id
            else:
                replying = tokens[: position + 1][-len(header) :] == header
    return labels
    # END SOLUTION


def response_log_prob(
    logits: Float[Tensor, "batch length vocab"], labels: Int[Tensor, "batch length"]
) -> Float[Tensor, "batch"]:
    """For each row, the sum of the log-probabilities that a model gave to its labelled tokens.

    - Neither argument has been shifted: ``labels`` holds each token at its own position, and the
      logits at a position are the model's prediction of the token after it. So the first label of a
      row never counts, whatever it is. ``length`` is at least 2.
    - A label of ``IGNORE`` does not count, wherever it stands. A row in which none counts gives 0.
    - Logits may be anywhere from -1,000 to 1,000. Gradients reach them.

    >>> logits = torch.tensor([[[0.9, 0.1], [0.5, 0.5], [0.75, 0.25], [0.2, 0.8]]]).log()
    >>> total = response_log_prob(logits, torch.tensor([[IGNORE, IGNORE, 0, 1]]))
    >>> total.exp()  # 0.5 * 0.25
    tensor([0.1250])
    """
    # BEGIN SOLUTION
    predictions, targets = logits[:, :-1], labels[:, 1:]
    counts = targets != IGNORE
    # IGNORE is no token's id, so token 0 is looked up in its place, and then left out.
    indices = targets.where(counts, 0).unsqueeze(-1)
    log_probs = predictions.log_softmax(dim=-1).gather(-1, indices).squeeze(-1)
    return (log_probs * counts).sum(dim=-1)
    # END SOLUTION


def dpo_loss(
    chosen: Float[Tensor, "batch"],
    rejected: Float[Tensor, "batch"],
    reference_chosen: Float[Tensor, "batch"],
    reference_rejected: Float[Tensor, "batch"],
    beta: float = 0.1,
) -> Float[Tensor, ""]:
    """The loss of direct preference optimisation, as a mean over pairs of responses.

    The tensors hold whole responses' log-probabilities: the first two under the model in training,
    the others under the reference model. A response's *reward* is ``beta`` times the amount by
    which its log-probability exceeds the reference's. A pair's *margin* is the chosen response's
    reward less the rejected one's, and its loss is ``-log(sigmoid(margin))``.

    Margins may be anywhere from -1,000 to 1,000, and are exactly 0 when training starts. At all of
    them, the gradients of ``chosen`` and ``rejected`` must be right. The reference's numbers are
    constants: no gradient flows into them, even if they require one.

    >>> chosen, rejected = torch.tensor([-10.0]), torch.tensor([-9.0])
    >>> loss = dpo_loss(chosen, rejected, torch.tensor([-12.0]), torch.tensor([-7.0]), beta=0.5)
    >>> round(loss.item(), 3)  # rewards of 1 and -1, so a margin of 2
    0.127
    """
    # BEGIN SOLUTION
    chosen_reward = beta * (chosen - reference_chosen.detach())
    rejected_reward = beta * (rejected - reference_rejected.detach())
    return -F.logsigmoid(chosen_reward - rejected_reward).mean()
    # END SOLUTION


def group_advantages(
    rewards: Float[Tensor, "batch"], group_size: int, eps: float = 1e-4
) -> Float[Tensor, "batch"]:
    """How much better each response is than the usual one to the same prompt.

    The first ``group_size`` rewards are for responses to one prompt, the next ``group_size`` for
    another, and so on. ``group_size`` is at least 2, and divides ``batch``.

    An advantage is ``(reward - mean) / (std + eps)``, with the mean and the standard deviation of
    the reward's own group. That is the sample's deviation, whose variance divides by
    ``group_size - 1``. ``eps`` is positive, so a group of equal rewards gets zeros, but for
    any rounding in their mean.

    >>> group_advantages(torch.tensor([0.0, 2.0, 4.0, 5.0, 5.0, 5.0]), group_size=3, eps=0.5)
    tensor([-0.8000,  0.0000,  0.8000,  0.0000,  0.0000,  0.0000])
    """
    # BEGIN SOLUTION
    groups = rewards.reshape(-1, group_size)
    mean, std = groups.mean(dim=1, keepdim=True), groups.std(dim=1, keepdim=True)
    return ((groups - mean) / (std + eps)).flatten()
    # END SOLUTION


def clipped_policy_loss(
    log_probs: Float[Tensor, "batch length"],
    old_log_probs: Float[Tensor, "batch length"],
    advantages: Float[Tensor, "batch"],
    mask: Bool[Tensor, "batch length"],
    clip: float = 0.2,
) -> Float[Tensor, ""]:
    """GRPO's loss, which moves each response's tokens the way of its advantage, but not far.

    - ``log_probs`` are those of the sampled tokens under the model in training, and
      ``old_log_probs`` under the model that sampled them. Nothing needs shifting. A token's *ratio*
      is its new probability over its old one.
    - A token's *gain* is the smaller of two products: its row's advantage times its ratio, and that
      advantage times the ratio clamped to the range from ``1 - clip`` to ``1 + clip``.
    - The loss is minus the mean gain: the mean over each row's own tokens, and then over the rows.
    - ``mask`` is ``True`` at the tokens that count. They may be anywhere, and each row has at least
      one. Log-probabilities are from -30 to 0, at the other positions too.
    - Gradients reach ``log_probs``. ``old_log_probs`` are constants: no gradient flows through
      them, even if they are the very same tensor. ``advantages`` never require one.

    >>> new, old = torch.tensor([[0.6, 0.2, 0.9]]).log(), torch.tensor([[0.4, 0.4, 0.1]]).log()
    >>> mask = torch.tensor([[True, True, False]])
    >>> loss = clipped_policy_loss(new, old, torch.tensor([2.0]), mask)
    >>> round(loss.item(), 3)  # ratios of 1.5 and 0.5 gain 2.4 and 1.0
    -1.7
    """
    # BEGIN SOLUTION
    ratio = (log_probs - old_log_probs.detach()).exp()
    clamped = ratio.clamp(1 - clip, 1 + clip)
    advantage = advantages[:, None]
    gains = torch.minimum(advantage * ratio, advantage * clamped)
    row_means = (gains * mask).sum(dim=1) / mask.sum(dim=1)
    return -row_means.mean()
    # END SOLUTION


def quantize_rows(
    weight: Float[Tensor, "d_out d_in"],
) -> tuple[Int8[Tensor, "d_out d_in"], Float[Tensor, "d_out"]]:
    """Return ``(integers, scales)``, so that each row is about its integers times its scale.

    A row's scale is its largest absolute value over 127. That value may be as small as 1e-20; only
    a row of zeros has the scale 1 instead. Each integer is the weight over its row's scale, rounded
    to the nearest whole number; an exact half may go either way.

    ``weight`` is float32 or float64, and may require gradients, which need not flow. ``integers``
    is ``torch.int8``. Torch's own quantization is off limits.

    >>> integers, scales = quantize_rows(torch.tensor([[1.0, -2.54, 0.035], [0.0, 0.0, 0.0]]))
    >>> integers.tolist(), scales
    ([[50, -127, 2], [0, 0, 0]], tensor([0.0200, 1.0000]))
    """
    # BEGIN SOLUTION
    largest = weight.abs().amax(dim=1)
    scales = torch.where(largest > 0, largest / 127, 1.0)
    integers = (weight / scales[:, None]).round().to(torch.int8)
    return integers, scales
    # END SOLUTION
