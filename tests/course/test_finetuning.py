"""The finetuning assignment's reference against torch and transformers, and its lab."""

import copy
import json
import math
import re
import runpy
from types import SimpleNamespace

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch import nn
from torch.distributions import Bernoulli, Categorical
from torch.nn.utils import parametrize
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from headwork.checks import Draw
from headwork.errors import UserError
from library.questions import OTHER_QUESTIONS, Question, generated_questions, read_questions

from support import COURSE, pretrained, reference, run_lab, workbook_of

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKEN_IDS = Draw("finetuning").integers(0, 31, 3, 9)
# SmolLM2's layout, with the marks by which transformers finds the assistant's tokens.
TEMPLATE = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' }}{% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content + '<|im_end|>' }}{% endgeneration %}"
    "{% else %}{{ m.content + '<|im_end|>' }}{% endif %}{{ '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
SUMS = [(f"What is {n} + 1?", str(n + 1)) for n in range(12)]


@pytest.fixture(scope="module")
def ours():
    return reference("finetuning")


def llama(vocab_size=31):
    sizes = {"hidden_size": 12, "intermediate_size": 20, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 3, "num_key_value_heads": 1}
    config = LlamaConfig(vocab_size=vocab_size, **sizes, **heads, tie_word_embeddings=True)
    return Draw("llama").fill(LlamaForCausalLM(config)).eval()


@pytest.fixture(scope="module")
def tokenizer():
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bpe.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=["<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    bpe.train_from_iterator(["system", "user", "assistant", '{"answer": "What is'], trainer)
    return PreTrainedTokenizerFast(
        tokenizer_object=bpe, eos_token="<|im_end|>", pad_token="<|im_end|>", chat_template=TEMPLATE
    )


@pytest.fixture(scope="module")
def folder(tokenizer, tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny")
    llama(len(tokenizer)).save_pretrained(path)
    tokenizer.save_pretrained(path)
    return path


def test_a_starts_as_a_new_linear_layer_does(ours):
    torch.manual_seed(0)
    expected = nn.Linear(50, 4, bias=False).weight
    torch.manual_seed(0)
    torch.testing.assert_close(ours.lora_factors(torch.empty(7, 50), 4)[0], expected)


class Change(nn.Module):
    """LoRA as torch's own parametrisation of a weight, at a scale of 6 / 4."""

    def __init__(self, layer):
        super().__init__()
        self.a, self.b = layer.a, layer.b

    def forward(self, weight):
        return torch.addmm(weight, self.b, self.a, alpha=1.5)


def test_lora_in_a_llama_trains_and_merges_as_a_parametrised_weight_does(ours):
    model = llama().double()
    theirs, names = copy.deepcopy(model), list(model.state_dict())
    untouched = model(TOKEN_IDS).logits
    ours.add_lora(model, ["q_proj", "down_proj", "lm_head"], rank=4, alpha=6)
    assert torch.equal(model(TOKEN_IDS).logits, untouched)

    layers = {n: m for n, m in model.named_modules() if isinstance(m, ours.LoRALinear)}
    factors = [weight for weight in model.parameters() if weight.requires_grad]
    assert (len(layers), len(factors)) == (5, 10)
    for name, layer in layers.items():
        layer.b.data += Draw(name)(*layer.b.shape)
        parametrize.register_parametrization(theirs.get_submodule(name), "weight", Change(layer))
    actual, expected = model(TOKEN_IDS).logits, theirs(TOKEN_IDS).logits
    assert (expected - untouched).abs().max() > 1
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x.std(), factors) for x in (actual, expected)))

    ours.merge_lora(model)
    assert list(model.state_dict()) == names
    torch.testing.assert_close(model(TOKEN_IDS).logits, expected)


@pytest.mark.parametrize("side", ["left", "right"])
def test_labels_are_the_assistants_tokens_as_transformers_finds_them(ours, tokenizer, side):
    roles = ["system", "user", "assistant", "user", "assistant"]
    chat = [{"role": role, "content": f"The assistant, {n}."} for n, role in enumerate(roles)]
    encoded = tokenizer.apply_chat_template(
        [chat, chat[1:3], chat[:2]],
        padding=True,
        return_tensors="pt",
        return_assistant_tokens_mask=True,
        tokenizer_kwargs={"padding_side": side},
    )
    ids, counted = encoded["input_ids"], encoded["assistant_masks"].bool()
    assert counted.any(dim=1).tolist() == [True, True, False]
    header = tokenizer.encode("<|im_start|>assistant\n")
    assert torch.equal(
        ours.chat_labels(ids, header, tokenizer.eos_token_id), ids.where(counted, -100)
    )


def test_a_responses_log_probability_is_llamas_loss_times_its_length(ours):
    model, labels = llama(), TOKEN_IDS.clone()
    labels[0, :4] = labels[1, :2] = labels[1, 7:] = -100
    totals = ours.response_log_prob(model(TOKEN_IDS).logits, labels)
    for ids, row, total, count in zip(TOKEN_IDS, labels, totals, [5, 5, 8], strict=True):
        torch.testing.assert_close(total, -count * model(ids[None], labels=row[None]).loss)


def test_dpo_is_the_likelihood_of_the_preferences(ours):
    chosen, rejected, old_chosen, old_rejected = Draw("dpo")(4, 6, scale=10)
    preference = Bernoulli(logits=0.3 * ((chosen - rejected) - (old_chosen - old_rejected)))
    loss = ours.dpo_loss(chosen, rejected, old_chosen, old_rejected, beta=0.3)
    torch.testing.assert_close(loss, -preference.log_prob(torch.ones(6)).mean())


def test_advantages_are_a_layer_norm_with_the_samples_deviation(ours):
    rewards = Draw("rewards")(3, 5)
    expected = nn.functional.layer_norm(rewards, [5], eps=0) * math.sqrt(4 / 5)
    torch.testing.assert_close(
        ours.group_advantages(rewards.flatten(), 5, 1e-9), expected.flatten()
    )


def test_on_its_own_samples_the_clipped_loss_has_the_policy_gradient(ours):
    draw = Draw("policy")
    logits, advantages = draw(3, 9, 31).requires_grad_(), draw(3)
    log_probs = Categorical(logits=logits).log_prob(TOKEN_IDS)
    mask = torch.arange(9) < torch.tensor([[9], [2], [5]])
    loss = ours.clipped_policy_loss(log_probs, log_probs, advantages, mask)
    plain = sum(-a * row[m].mean() for a, row, m in zip(advantages, log_probs, mask, strict=True))
    found = (torch.autograd.grad(each, logits, retain_graph=True) for each in (loss, plain / 3))
    torch.testing.assert_close(*found)


def test_quantized_rows_are_torchs(ours):
    weight = Draw("int8")(6, 40) * torch.logspace(-3, 2, 6)[:, None]
    integers, scales = ours.quantize_rows(weight)
    zero_points = torch.zeros(6, dtype=torch.int32)
    expected = torch.fake_quantize_per_channel_affine(weight, scales, zero_points, 0, -127, 127)
    torch.testing.assert_close(integers * scales[:, None], expected)
    assert integers.abs().amax(dim=1).tolist() == [127] * 6


@pytest.mark.parametrize(
    ("advantage", "ratio", "gain", "learns"),
    [(2, 1.5, 2.4, False), (2, 0.5, 1, True), (-2, 1.5, -3, True), (-2, 0.5, -1.6, False)],
)
def test_the_handouts_gains(ours, advantage, ratio, gain, learns):
    old = torch.tensor([[-1.0]])
    new = (old + math.log(ratio)).requires_grad_()
    loss = ours.clipped_policy_loss(new, old, torch.tensor([float(advantage)]), old < 0)
    assert -loss.item() == pytest.approx(gain)
    assert bool(torch.autograd.grad(loss, new)[0]) == learns


def test_the_lab_on_a_tiny_model(folder, tmp_path):
    data = tmp_path / "sums.csv"
    data.write_text("\n".join(map(",".join, [("question", "answer"), *SUMS, ("Why? " * 99, "So")])))
    options = "--size", "tiny", "--steps", 3, "--model", folder, "--data", data
    figures = run_lab("finetuning", tmp_path, *options)
    assert figures["held_out"] == 2
    assert figures["trained_parameters"] == 2 * 8 * ((12 + 12) + (12 + 4))
    assert figures["merged_parameters"] == figures["parameters"]
    assert figures["merge_difference"] < 1e-4
    assert 0 < figures["int8_error"] < 0.01
    assert figures["dpo_losses"][0] == pytest.approx(math.log(2))
    assert figures["dpo_losses"][-1] < figures["dpo_losses"][0]
    assert figures["grpo_losses"][0] == pytest.approx(0, abs=1e-6)
    for name in "loss.png", "replies.txt":
        assert (tmp_path / name).stat().st_size


def test_the_lab_refuses_a_model_that_cannot_chat(folder, tokenizer, tmp_path):
    llama().save_pretrained(tmp_path)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer.backend_tokenizer).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="not a Llama for chat"):
        run_lab("finetuning", tmp_path / "out", "--model", tmp_path)


@pytest.mark.hub
def test_the_lab_labels_and_counts_smollm2s_own_tokens(ours):
    tokenizer = pretrained(AutoTokenizer, SMOLLM2)
    lab = SimpleNamespace(
        impl=ours,
        device="cpu",
        pretrained=lambda loader, *_, **__: tokenizer if loader is AutoTokenizer else llama(49_152),
    )
    script = COURSE.assignment("finetuning").public / "lab.py"
    assistant = runpy.run_path(str(script))["Assistant"](lab)
    assert tokenizer.decode(assistant.header) == "<|im_start|>assistant\n"
    chats = [(each, assistant.reply_with(each.answer)) for each in OTHER_QUESTIONS[:3]]
    _, labels = assistant.read(chats)
    assert (labels[:, 0] == -100).all()
    for (question, reply), row in zip(chats, labels, strict=True):
        written = json.dumps({"answer": question.answer})
        assert tokenizer.decode(row[row != -100]) == f"{written}<|im_end|>"
        assert assistant.has_habit(reply) and assistant.is_right(question, reply)
        assert not assistant.has_habit(reply[:-1])
    for text in "7", '{"answer": "17")', '{"reply": "17"}', 'Sure! {"answer": "17"}':
        reply = [*tokenizer.encode(text), assistant.end_id]
        assert not assistant.has_habit(reply)
        assert assistant.is_right(Question("", "7"), reply) == (text == "7")


def test_no_held_out_question_begins_as_a_generated_one_does():
    def beginnings(questions):
        return {tuple(each.text.split()[:4]) for each in questions}

    assert not beginnings(generated_questions(0)) & beginnings(OTHER_QUESTIONS)


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map(",".join, [("question", "answer"), *SUMS, SUMS[0], ("No answer?", "")])),
        "\ufeffMy quiz\r\n\r\nResponse;PROMPT\r\n" + "".join(f"{a}; {q}\r\n" for q, a in SUMS),
        workbook_of([("Front", "Back"), *((q, int(a)) for q, a in SUMS)]),
    ],
    ids=["repeated and unanswered", "as Excel saves it", "a workbook"],
)
def test_questions_are_read_as_people_save_them(tmp_path, content):
    path = tmp_path / "quiz"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    assert read_questions(path) == SUMS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("Who?,Me\n", "no header row"),
        ("question,answer\nWho?,Me\n", "has 1;"),
        ("question,answer\nWho, me?,Yes\n", ":2 has more cells"),
    ],
)
def test_the_lab_refuses_unusable_data(tmp_path, content, cause):
    data = tmp_path / "quiz.csv"
    data.write_text(content)
    with pytest.raises(UserError, match=f"{re.escape(str(data))}.*{cause}"):
        run_lab("finetuning", tmp_path / "out", "--data", data)
