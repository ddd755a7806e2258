"""Your LoRA teaches the real SmolLM2 to answer in a fixed form. Then int8, DPO and GRPO."""

import json
import random
import re
import textwrap
from collections.abc import Callable

import torch
from torch import Tensor, nn

from headwork.errors import UserError
from headwork.labs import Lab
from library.questions import (
    MIN_QUESTIONS,
    OTHER_QUESTIONS,
    Question,
    generated_questions,
    read_questions,
)
from library.training import fit, loss_figure

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "Be helpful."  # short, since every token of it is computed at every step
TARGETS, RANK, ALPHA = ["q_proj", "v_proj"], 8, 16.0
IGNORE = -100
MAX_TOKENS = 96  # of a question and its answer, so that a step stays quick
GROUP_SIZE, FEW_STEPS = 4, 3

Chat = tuple[Question, list[int]]  # a question, and the tokens of a reply to it


def in_form(answer: str) -> str:
    return json.dumps({"answer": answer}, ensure_ascii=False)


class Assistant:
    """The model, with what turns questions and replies into its tokens."""

    def __init__(self, lab: Lab) -> None:
        from transformers import AutoModelForCausalLM, AutoTokenizer

        self.lab, self.tokenizer = lab, lab.pretrained(AutoTokenizer, SMOLLM2)
        self.model = lab.pretrained(AutoModelForCausalLM, SMOLLM2, dtype=torch.float32)
        if self.model.config.model_type != "llama" or not self.tokenizer.chat_template:
            raise UserError(
                f"{lab.model} is not a Llama for chat; pass --model one that is, or leave it out."
            )
        self.model.to(lab.device)
        self.end_id = self.tokenizer.eos_token_id
        self.header = self.prompt("?")[len(self.prompt("?", header=False)) :]

    def prompt(self, text: str, header: bool = True) -> list[int]:
        turns = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": text}]
        return self.tokenizer.apply_chat_template(
            turns, add_generation_prompt=header, return_dict=False
        )

    def reply_with(self, answer: str) -> list[int]:
        return [*self.tokenizer.encode(in_form(answer), add_special_tokens=False), self.end_id]

    def text(self, reply: list[int]) -> str:
        """On one line, with dots if the model had not stopped."""
        words = " ".join(self.tokenizer.decode(reply, skip_special_tokens=True).split())
        return words if reply[-1] == self.end_id else f"{words} ..."

    def has_habit(self, reply: list[int]) -> bool:
        """Whether the reply is JSON with nothing but an answer, and then stops."""
        try:
            value = json.loads(self.text(reply))
        except ValueError:
            return False
        return isinstance(value, dict) and list(value) == ["answer"]

    def is_right(self, question: Question, reply: list[int]) -> bool:
        """Whether the answer is in the reply, in any form."""
        pattern = rf"(?<!\w){re.escape(question.answer)}(?!\w)"
        return bool(re.search(pattern, self.text(reply), re.IGNORECASE))

    def padded(self, rows: list[list[int]]) -> dict[str, Tensor]:
        """On the left, so that all the replies are at the end."""
        width, device = max(map(len, rows)), self.lab.device
        ids = [[self.end_id] * (width - len(row)) + row for row in rows]
        mask = [[0] * (width - len(row)) + [1] * len(row) for row in rows]
        return {
            "input_ids": torch.tensor(ids, device=device),
            "attention_mask": torch.tensor(mask, device=device),
        }

    def ask(self, questions: list[Question], sample: bool = False) -> list[Chat]:
        inputs = self.padded([self.prompt(question.text) for question in questions])
        room = max(len(self.reply_with(question.answer)) for question in questions) + 12
        options = {"do_sample": sample, "eos_token_id": self.end_id, "pad_token_id": self.end_id}
        options |= {"top_k": 0, "top_p": 1.0, "temperature": 1.0} if sample else {}
        texts = self.model.generate(**inputs, max_new_tokens=room, **options)
        rows = texts[:, inputs["input_ids"].shape[1] :].tolist()
        replies = [row[: row.index(self.end_id) + 1] if self.end_id in row else row for row in rows]
        return list(zip(questions, replies, strict=True))

    def read(self, chats: list[Chat]) -> tuple[Tensor, Tensor]:
        """Logits and labels. The head is slow, so they begin just before the first label."""
        inputs = self.padded([self.prompt(question.text) + reply for question, reply in chats])
        labels = self.lab.impl.chat_labels(inputs["input_ids"], self.header, self.end_id)
        counted = (labels != IGNORE).any(dim=0).tolist()
        if True not in counted:
            raise UserError("Your chat_labels lets no token count; run headwork check.")
        kept = len(counted) - max(counted.index(True) - 1, 0)
        return self.model(**inputs, logits_to_keep=kept, use_cache=False).logits, labels[:, -kept:]

    def adapt(self) -> list[nn.Parameter]:
        """Put in new LoRA layers, and return what is left to train."""
        self.lab.impl.add_lora(self.model, TARGETS, RANK, ALPHA)
        trainable = [weight for weight in self.model.parameters() if weight.requires_grad]
        if not trainable:
            raise UserError("Your add_lora leaves nothing to train; run headwork check.")
        return trainable


def run(lab: Lab) -> None:
    questions = read_questions(lab.data) if lab.data else generated_questions(lab.seed)
    lab.heading(f"Loading {lab.model or SMOLLM2}")
    assistant = Assistant(lab)
    training, held_out = split(lab, assistant, questions)
    shown = [count_habit(lab, assistant, held_out, "before")]
    teach(lab, assistant, training)
    shown.append(count_habit(lab, assistant, held_out, "after"))
    merge(lab, assistant, shown[-1])
    quantize(lab, assistant)
    shown.append(count_habit(lab, assistant, held_out, "int8"))
    lines = [
        f"{before[0].text}\n  before: {assistant.text(before[1])}\n"
        f"  after:  {assistant.text(after[1])}\n  int8:   {assistant.text(int8[1])}\n"
        for before, after, int8 in zip(*shown, strict=True)
    ]
    lab.save("replies.txt", "\n".join(lines))
    prefer(lab, assistant, training)
    reinforce(lab, assistant, held_out[:3])


def split(
    lab: Lab, assistant: Assistant, questions: list[Question]
) -> tuple[list[Question], list[Question]]:
    """The questions to train on, and those to hold out."""
    most = lab.sized(tiny=4, small=20, full=100)
    random.shuffle(questions)
    if not lab.data:
        return questions, OTHER_QUESTIONS[:most]
    short = [
        question
        for question in questions
        if len(assistant.prompt(question.text) + assistant.reply_with(question.answer))
        <= MAX_TOKENS
    ]
    lab.say(f"{len(short):,} of your {len(questions):,} questions fit in {MAX_TOKENS} tokens.")
    if len(short) < MIN_QUESTIONS:
        raise UserError(f"{lab.data} needs {MIN_QUESTIONS} that fit; shorten them, or add some.")
    count = min(most, len(short) // 5)
    return short[count:], short[:count]


def count_habit(lab: Lab, assistant: Assistant, questions: list[Question], when: str) -> list[Chat]:
    words = {"before": "before training", "after": "after training", "int8": "with int8 weights"}
    lab.heading(f"Held-out questions, {words[when]}")
    chats = assistant.ask(questions)
    lab.table(["question", "reply"], [(q.text, assistant.text(reply)) for q, reply in chats[:4]])
    count = sum(assistant.has_habit(reply) for _, reply in chats)
    lab.say(f"{count} of {len(chats)} replies ({count / len(chats):.0%}) have the form, and stop.")
    right = sum(assistant.is_right(*chat) for chat in chats)
    lab.say(f"Whatever their form, {right} of the {len(chats)} contain the right answer.")
    shares = {f"habit_{when}": count / len(chats), f"right_{when}": right / len(chats)}
    lab.record(held_out=len(chats), **shares)
    return chats


def teach(lab: Lab, assistant: Assistant, questions: list[Question]) -> None:
    lab.heading(f"Teaching it to reply as {in_form('...')}, on {len(questions):,} questions")
    total = sum(weight.numel() for weight in assistant.model.parameters())
    trained = sum(weight.numel() for weight in assistant.adapt())
    lab.say(f"Training {trained:,} parameters, {trained / total:.2%} of the model's {total:,}.")
    lab.record(parameters=total, trained_parameters=trained, trained_share=trained / total)
    rows = lab.sized(tiny=2, small=4, full=16)

    def batch_losses() -> dict[str, Tensor]:
        chats = [(q, assistant.reply_with(q.answer)) for q in random.choices(questions, k=rows)]
        logits, labels = assistant.read(chats)
        return {"loss": -lab.impl.response_log_prob(logits, labels).sum() / (labels >= 0).sum()}

    minutes = lab.sized(tiny=0.1, small=0.75, full=5.0)
    history = fit(lab, assistant.model, batch_losses, peak_rate=2e-3, minutes=minutes)
    figure = loss_figure(history)
    figure.axes[0].set_title("The loss on the assistant's tokens")
    lab.save_figure("loss.png", figure)


@torch.no_grad()
def merge(lab: Lab, assistant: Assistant, chats: list[Chat]) -> None:
    lab.heading("Merging")
    before, _ = assistant.read(chats[:4])
    lab.impl.merge_lora(assistant.model)
    gap = (assistant.read(chats[:4])[0] - before).abs().max().item()
    size = sum(weight.numel() for weight in assistant.model.parameters())
    good = gap < 1e-2 and size == lab.figures["parameters"]
    lab.say(f"The model has {size:,} parameters, and its logits moved by at most {gap:.1e}.")
    lab.say("It is its old size, and computes the same." if good else "Run headwork check.")
    lab.record(merged_parameters=size, merge_difference=gap)


@torch.no_grad()
def quantize(lab: Lab, assistant: Assistant) -> None:
    """The weights are turned back into floats at once: this shows the error, not the speed."""
    lab.heading("Quantizing the blocks' matrices")
    before = after = 0
    errors = []
    for weight in assistant.model.model.layers.parameters():
        if weight.dim() == 2:
            integers, scales = lab.impl.quantize_rows(weight)
            before, after = before + weight.nbytes, after + integers.nbytes + scales.nbytes
            restored = integers * scales[:, None]
            errors.append(((restored - weight).norm() / weight.norm()).item())
            weight.copy_(restored)
    error = sum(errors) / len(errors)
    lab.say(f"{before / 1e6:.0f} MB became {after / 1e6:.0f} MB.")
    lab.say(f"A matrix's error is {error:.1%} of its norm, on average.")
    lab.record(float_bytes=before, int8_bytes=after, int8_error=error)


def few_steps(
    lab: Lab,
    assistant: Assistant,
    measure: Callable[[], Tensor],
    loss_of: Callable[[Tensor, Tensor], Tensor],
) -> tuple[Tensor, Tensor, list[float]]:
    """Train new LoRA layers. Returns what ``measure`` gave before and after, and the losses."""
    optimizer = torch.optim.Adam(assistant.adapt(), lr=2e-4)
    now = measure()
    before, losses = now.detach(), []  # new LoRA layers change nothing, so this is the old model's
    for step in range(FEW_STEPS + 1):
        loss = loss_of(now, before)
        losses.append(loss.item())
        lab.say(f"  loss after {step} of {FEW_STEPS} steps: {loss.item():z.3f}")
        if step < FEW_STEPS:
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            now = measure()
    lab.impl.merge_lora(assistant.model)
    return before, now.detach(), losses


def show_moves(
    lab: Lab,
    assistant: Assistant,
    chats: list[Chat],
    before: Tensor,
    after: Tensor,
    **notes: list[str],
) -> None:
    """Each reply under its question, with its log-probability before and after."""
    rows: list[list[str]] = []
    for n, (question, reply) in enumerate(chats):
        if n == 0 or question != chats[n - 1][0]:
            rows.append([question.text])
        text = textwrap.shorten(assistant.text(reply), 32, placeholder=" ...")
        moved = f"{before[n]:.2f} → {after[n]:.2f}"
        rows.append([f"  {text}", *(column[n] for column in notes.values()), moved])
    lab.table(["question and replies", *notes, "log-probability"], rows)


def prefer(lab: Lab, assistant: Assistant, questions: list[Question]) -> None:
    lab.heading("DPO: the right answer is chosen, and another question's is rejected")
    chats = []
    for question in questions[:3]:
        others = [each.answer for each in questions if each.answer != question.answer]
        answers = question.answer, random.choice(others or ["I do not know"])
        chats += [(question, assistant.reply_with(answer)) for answer in answers]
    before, after, losses = few_steps(
        lab,
        assistant,
        lambda: lab.impl.response_log_prob(*assistant.read(chats)),
        lambda now, old: lab.impl.dpo_loss(now[::2], now[1::2], old[::2], old[1::2]),
    )
    show_moves(lab, assistant, chats, before, after, verdict=["chosen", "rejected"] * 3)
    lab.record(dpo_losses=losses)


def reinforce(lab: Lab, assistant: Assistant, questions: list[Question]) -> None:
    lab.heading("GRPO: a sampled reply earns 1 for the form, and 1 for the right answer")
    chats = assistant.ask([q for q in questions for _ in range(GROUP_SIZE)], sample=True)
    rewards = [assistant.has_habit(reply) + assistant.is_right(q, reply) for q, reply in chats]
    advantages = lab.impl.group_advantages(
        torch.tensor(rewards, dtype=torch.float32, device=lab.device), GROUP_SIZE
    )
    lengths = torch.tensor([len(reply) for _, reply in chats], device=lab.device)

    def token_log_probs() -> Tensor:
        """Every two neighbouring positions are scored as a row of their own."""
        rows = zip(*assistant.read(chats), strict=True)
        twos = ([torch.stack([x[:-1], x[1:]], dim=1) for x in row] for row in rows)
        return torch.stack([lab.impl.response_log_prob(*each) for each in twos])

    def loss_of(now: Tensor, old: Tensor) -> Tensor:
        from_the_end = torch.arange(now.shape[1], 0, -1, device=lab.device)
        return lab.impl.clipped_policy_loss(now, old, advantages, from_the_end <= lengths[:, None])

    before, after, losses = few_steps(lab, assistant, token_log_probs, loss_of)
    notes = {"reward": list(map(str, rewards)), "advantage": [f"{a:z.2f}" for a in advantages]}
    show_moves(lab, assistant, chats, before.sum(dim=1), after.sum(dim=1), **notes)
    if not advantages.any():
        lab.say(
            "Each group's rewards are equal, so there was nothing to learn; try another --seed."
        )
    lab.record(grpo_rewards=rewards, grpo_losses=losses)
