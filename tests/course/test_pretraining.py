"""The pretraining assignment against Hugging Face and hand arithmetic, its lab and its reader."""

import math

import pytest
import torch

from headwork.errors import UserError
from library.text import Vocabulary, generated_documents, hold_out, read_documents

from support import reference, run_lab

SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
PAD, UNK, CLS, SEP, MASK = range(5)
VOCAB_SIZE = 2000


@pytest.fixture(scope="module")
def solution():
    return reference("pretraining")


@pytest.fixture(scope="module")
def tokenizer():
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    words = SPECIALS + [f"w{number}" for number in range(len(SPECIALS), VOCAB_SIZE)]
    backend = Tokenizer(models.WordLevel({w: n for n, w in enumerate(words)}, "[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.post_processor = processors.BertProcessing(("[SEP]", SEP), ("[CLS]", CLS))
    roles = ["pad_token", "unk_token", "cls_token", "sep_token", "mask_token"]
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, **dict(zip(roles, SPECIALS, strict=True))
    )


def test_masking_agrees_with_hugging_faces_collator(solution, tokenizer):
    from transformers import DataCollatorForLanguageModeling

    torch.manual_seed(0)
    token_ids = torch.randint(len(SPECIALS), VOCAB_SIZE, (2000, 256))
    token_ids[:, 0], token_ids[:, 99], token_ids[:, 230], token_ids[:, 231:] = CLS, SEP, SEP, PAD
    ordinary = token_ids >= len(SPECIALS)

    def shares(inputs, labels):
        selected = labels != -100
        assert torch.equal(labels[selected], token_ids[selected])
        assert torch.equal(inputs[~selected], token_ids[~selected])
        assert not selected[~ordinary].any()
        masked, kept = (inputs == MASK)[selected], (inputs == token_ids)[selected]
        random_ids = inputs[selected][~masked & ~kept]
        figures = selected[ordinary], masked, kept, random_ids / VOCAB_SIZE
        return [figure.float().mean().item() for figure in figures]

    theirs = DataCollatorForLanguageModeling(tokenizer)(list(token_ids))
    generator = torch.Generator().manual_seed(1)
    ours = solution.mask_tokens(
        token_ids, set(tokenizer.all_special_ids), MASK, VOCAB_SIZE, generator
    )
    # Each margin is about four standard deviations of the difference between two runs.
    margins = 0.003, 0.009, 0.007, 0.02
    expected = shares(theirs["input_ids"], theirs["labels"])
    assert shares(*ours) == [
        pytest.approx(e, abs=m) for e, m in zip(expected, margins, strict=True)
    ]


@pytest.mark.parametrize(
    ("m", "n", "limit"), [(3, 2, 20), (9, 2, 9), (2, 9, 9), (8, 6, 10), (7, 9, 11)]
)
def test_packing_agrees_with_hugging_faces_tokenizer(solution, tokenizer, m, n, limit):
    a, b = list(range(10, 10 + m)), list(range(30, 30 + n))
    texts = (" ".join(f"w{number}" for number in ids) for ids in (a, b))
    theirs = tokenizer(*texts, truncation=True, max_length=limit, return_token_type_ids=True)
    assert solution.pack_pair(a, b, CLS, SEP, limit) == (theirs.input_ids, theirs.token_type_ids)


def test_the_losses_agree_with_torchs_ignore_index(solution):
    torch.manual_seed(0)
    logits, labels = torch.randn(3, 5, 7), torch.randint(7, (3, 5))
    labels[0], labels[1, 2:] = -100, -100
    mlm_loss, _ = solution.pretraining_loss(
        logits, labels, torch.zeros(3, 2), torch.tensor([0, 1, 1])
    )
    assert mlm_loss.item() == pytest.approx(torch.nn.CrossEntropyLoss()(logits.mT, labels).item())


def test_the_handouts_example(solution):
    chances = torch.tensor([[1 / 4, 1 / 8, 1 / 2, 0.9]])
    logits, labels = torch.stack([chances, 1 - chances], -1).log(), torch.tensor([[0, 0, 0, -100]])
    losses = solution.pretraining_loss(
        logits, labels, torch.tensor([[0.8, 0.2]]).log(), torch.tensor([0])
    )
    assert [round(loss.item(), 3) for loss in losses] == [1.386, 0.223]


def test_the_lab_shows_measures_and_trains(tmp_path):
    figures = run_lab("pretraining", tmp_path, "--size", "tiny", "--steps", "80")
    assert figures["shares"]["selected"] == pytest.approx(0.15, abs=0.03)
    assert figures["shares"]["selected in error"] == 0
    assert figures["held_out_loss"] < figures["unigram_loss"] < math.log(figures["vocabulary"])
    assert {"losses.png", "batch.txt", "guesses.txt"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "is empty"),
        (b"Too little.", "too short"),
        (bytes(range(256)) * 9, "not plain text"),
    ],
    ids=["empty", "short", "binary"],
)
def test_the_lab_names_the_fault_in_its_data(tmp_path, content, cause):
    (data := tmp_path / "book.txt").write_bytes(content)
    with pytest.raises(UserError, match=rf"book\.txt.*{cause}"):
        run_lab("pretraining", tmp_path / "out", "--size", "tiny", "--data", data)


STORY = "Mr. Fox didn’t eat {0} grapes. “Sour!” he said."
TOKENS = 'mr . fox didn\'t eat {0} grapes .|" sour ! "|he said .'
STORIES = [STORY.format(number) for number in range(30)]
DOCUMENTS = [[s.split() for s in TOKENS.format(number).split("|")] for number in range(30)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_hard_wrapped_text_reads_like_any_other(tmp_path, encoding, newline):
    text = "\n \n\n".join(story.replace(" eat ", "\neat\n") for story in STORIES)
    (path := tmp_path / "book.txt").write_text(text, encoding, newline=newline)
    assert read_documents(path) == DOCUMENTS


def test_a_folder_gives_its_text_files_in_order(tmp_path):
    (tmp_path / "cover.png").write_bytes(b"\x89PNG\0\0")
    with pytest.raises(UserError, match=r"holds no \.txt file"):
        read_documents(tmp_path)
    for number, story in enumerate(STORIES):
        (tmp_path / f"{number:02}.txt").write_text(story, "utf-8")
    assert read_documents(tmp_path) == DOCUMENTS


@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
def test_a_text_without_documents_is_cut_into_passages(tmp_path, gap):
    (path := tmp_path / "book.txt").write_text(gap.join(f"Line {n}." for n in range(100)))
    sentences = [["line", str(number), "."] for number in range(100)]
    assert read_documents(path) == [sentences[at : at + 5] for at in range(0, 100, 5)]


def test_held_out_documents_are_a_tenth_and_unseen():
    training, held_out = hold_out(DOCUMENTS, seed=3)
    assert len(held_out) == 3
    assert sorted(training + held_out) == sorted(DOCUMENTS)


def test_generated_stories_follow_their_seed():
    assert generated_documents(1, 5) == generated_documents(1, 5) != generated_documents(2, 5)


def test_a_vocabulary_keeps_the_specials_and_the_commonest_words():
    vocabulary = Vocabulary([[["b", "a", "c"], ["a", "c", "a"]]], ["[PAD]", "[UNK]"], max_size=4)
    assert len(vocabulary) == 4
    assert vocabulary.encode(["a", "b", "c", "[PAD]"]) == [2, 1, 3, 0]
    assert vocabulary.words([3, 1]) == ["c", "[UNK]"]
