"""The bert assignment against Hugging Face and exhaustive search, its lab, and the lab's reader."""

import itertools
import runpy

import pytest
import torch
import transformers

from headwork.errors import UserError
from library.labelled import Example, generated, read_labelled

import support

bert = support.reference("bert")
LAB = runpy.run_path(str(support.COURSE.assignment("bert").public / "lab.py"))
WORDS = sorted({w for text, _ in generated().training for w in text.lower().strip(".").split()})
VOCAB = list(dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "fox", *WORDS]))


def random_bert(kind, **options):
    config = transformers.BertConfig(
        vocab_size=len(VOCAB),
        hidden_size=12,
        num_attention_heads=3,
        intermediate_size=20,
        num_hidden_layers=2,
        max_position_embeddings=40,
        **options,
    )
    torch.manual_seed(0)
    model = kind(config).eval()
    for name, parameter in model.named_parameters():
        parameter.data.normal_(float(name.endswith("LayerNorm.weight")), 0.4)
    return model


@pytest.fixture
def batch():
    positions = torch.arange(7)
    return {
        "input_ids": torch.randint(1, 50, (3, 7), generator=torch.Generator().manual_seed(0)),
        "token_type_ids": (positions >= torch.tensor([[2], [3], [4]])).long(),
        "attention_mask": (positions < torch.tensor([[7], [5], [6]])).long(),
    }


def test_the_pretraining_model_and_its_tied_gradient_match_hugging_face(batch):
    real = random_bert(transformers.BertForPreTraining)
    ours = LAB["Pretrained"](bert, real).eval()
    (words, pairs, is_next), theirs = ours(batch), real(**batch)
    assert torch.allclose(words, theirs.prediction_logits, atol=1e-5)
    assert torch.allclose(pairs, theirs.seq_relationship_logits, atol=1e-5)
    assert torch.allclose(is_next, theirs.seq_relationship_logits.softmax(1)[:, 0], atol=1e-5)
    (words.square().mean() + theirs.prediction_logits.square().mean()).backward()
    table = real.bert.embeddings.word_embeddings.weight
    assert torch.allclose(ours.encoder.embeddings.tokens.weight.grad, table.grad, atol=1e-5)


def test_the_classifier_matches_hugging_face(batch):
    real = random_bert(transformers.BertForSequenceClassification, num_labels=5)
    ours = bert.Classifier(LAB["config_of"](bert, real), 5).eval()
    LAB["load_encoder"](ours.bert, real.bert)
    ours.pooler.dense, ours.output = real.bert.pooler.dense, real.classifier
    ids, segments, mask = batch.values()
    assert torch.allclose(ours(ids, segments, mask.bool()), real(**batch).logits, atol=1e-5)
    assert torch.allclose(ours(ids), real(ids).logits, atol=1e-5)


def test_the_span_matches_exhaustive_search():
    torch.manual_seed(0)
    for asked, told, padding, limit, _ in itertools.product(*map(range, (3, 7, 3, 7, 3))):
        tokens = ["[CLS]", *"q" * asked, "[SEP]", *"p" * told, "[SEP]", *["[PAD]"] * padding]
        segments = torch.tensor([0] * (asked + 2) + [1] * (told + 1) + [0] * padding)
        starts, ends = torch.randn(2, len(tokens), dtype=torch.float64)
        spans = [
            (start, end)
            for start, end in itertools.product(range(len(tokens)), repeat=2)
            if set(tokens[start : end + 1]) == {"p"} and end - start <= limit
        ]
        best = max([(0, 0), *spans], key=lambda span: starts[span[0]] + ends[span[1]])
        assert bert.best_span(starts, ends, segments, limit + 1) == best


def test_the_handouts_example():
    starts = torch.tensor([3, 7, 0, 4, 1, 5, 0, 0.0])
    ends = torch.tensor([4.5, 0, 0, 2, 6, 0, 1, 0])
    segments = torch.tensor([0, 0, 0, 1, 1, 1, 1, 1])
    assert bert.best_span(starts, ends, segments, 4) == (3, 4)
    assert bert.best_span(starts, ends, segments, 1) == (0, 0)


@pytest.fixture(scope="module")
def tiny_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    random_bert(transformers.BertForPreTraining).save_pretrained(folder)
    vocab = {word: number for number, word in enumerate(VOCAB)}
    transformers.BertTokenizer(vocab=vocab).save_pretrained(folder)
    return folder


def test_the_lab_runs_without_the_hub(tmp_path, tiny_model):
    figures = support.run_lab("bert", tmp_path, "--size", "tiny", "--model", tiny_model)
    assert figures["largest_difference"] < 1e-3
    assert (figures["classes"], figures["layers"]) == (6, 1)
    assert {"loss.png", "masked-word.png", "predictions.csv"} < {f.name for f in tmp_path.iterdir()}


def test_the_full_size_trains_every_layer_on_a_users_file(tmp_path, tiny_model):
    data = tmp_path / "reviews.csv"
    rows = [f"{word} {'dog ' * 60 * (n == 0)},{n % 4 == 0}" for n, word in enumerate(WORDS[:40])]
    data.write_text("\n".join(["text,label", *rows]))
    options = "--size", "full", "--steps", 2, "--model", tiny_model, "--data", data
    figures = support.run_lab("bert", tmp_path / "out", *options)
    assert (figures["layers"], figures["training_examples"]) == (2, 32)
    assert figures["majority_accuracy"] == 6 / 8


@pytest.mark.hub
def test_the_lab_reproduces_the_real_bert(tmp_path):
    support.pretrained(transformers.AutoTokenizer, LAB["BERT"])
    support.pretrained(transformers.BertForPreTraining, LAB["BERT"])
    figures = support.run_lab("bert", tmp_path, "--size", "tiny")
    assert figures["largest_difference"] < 1e-3
    words, chances = zip(*figures["top_words"], strict=True)
    assert " ".join(words) == "cat dog bear man ##ie boy one girl wolf guy"
    assert chances[:3] == pytest.approx((0.22981, 0.11430, 0.07797), abs=1e-4)
    assert (figures["fox_rank"], round(figures["fox_probability"], 4)) == (13, 0.0114)
    milk, tower = figures["next_sentence"].values()
    assert milk["logits"] + tower["logits"] == pytest.approx(
        [6.13830, -5.79343, -2.09193, 4.84632], abs=1e-3
    )
    assert (milk["is_next"], tower["is_next"]) == pytest.approx((0.999993, 0.000969), abs=2e-6)
    forgetful = milk["without_segment_ids"], tower["without_segment_ids"]
    assert forgetful == pytest.approx((0.99973, 0.99827), abs=2e-5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("Lost my card,card\nPay me,pay\n", "no header row"),
        ("text,label\n", "no row with both"),
        ("text,label\na,x\nb,x\n", "only the label 'x'"),
        ("text,label\na,x\nb,y\n", "nothing can be held out"),
        ("text,label\na,x\nwell, b,y\n", ":3 has more cells"),
        ('text,label\na,x\n"b,y\nc,y\n', "quote that is not closed"),
    ],
)
def test_the_lab_names_the_fault_in_the_data(tmp_path, content, cause):
    (tmp_path / "mine.csv").write_text(content)
    with pytest.raises(UserError, match=rf"mine\.csv.*{cause}"):
        support.run_lab("bert", tmp_path / "out", "--data", tmp_path / "mine.csv")


ROWS = [("Hi, it’s lost", "card"), ("New one", "card"), ("Pay €5", "pay"), ("Send it", "pay")]


@pytest.mark.parametrize(
    ("top", "row", "encoding"),
    [
        ("text,label", '"{0}",{1}', "utf-8"),
        ("Intent Name;Customer query", "{1};{0}", "windows-1252"),
        ("id\tSENTENCE\tClass", "7\t{0}\t{1}\r\n\t\t", "utf-16"),
        ("Topic:,Banking\n\ntext,category,,", '" {0} ", {1} ,,', "utf-8-sig"),
        ("label|label_text|text", "3|{1}|{0}", "utf-8"),
        ("Anfrage;Label", "{0};{1}\nno label here;", "utf-8"),
    ],
)
def test_tables_as_people_save_them(tmp_path, top, row, encoding):
    path = tmp_path / "data.csv"
    path.write_bytes("\n".join([top, *(row.format(*each) for each in ROWS)]).encode(encoding))
    data = read_labelled(path)
    assert sorted(data.training + data.held_out) == sorted(ROWS)
    assert [example.label for example in data.held_out] == ["card", "pay"]


def test_a_folder_keeps_its_own_split(tmp_path):
    with pytest.raises(UserError, match=r"has no train\.csv"):
        read_labelled(tmp_path)
    (tmp_path / "Train.CSV").write_text("text,label\na,Spam\nb,ham\nc,spam\n")
    (tmp_path / "test.csv").write_text("label;text\nＳPAM.;d\neggs;e\n", encoding="utf-8")
    data = read_labelled(tmp_path)
    assert data.held_out == [Example("d", "Spam"), Example("e", "eggs")]
    assert (data.classes, data.majority) == (["Spam", "eggs", "ham"], "Spam")
    assert "never shows: 1" in data.notes[-1]
    (tmp_path / "test.csv").write_text("text,label\nd,-1\n")
    with pytest.raises(UserError, match=r"test\.csv has none of the labels"):
        read_labelled(tmp_path)


def test_a_workbook_serves_alone_or_in_a_folder(tmp_path):
    training, held_out = ([("text", "label"), *rows] for rows in (ROWS, ROWS[:1]))
    support.lay_out(tmp_path, {"train.xlsx": support.workbook_of(training), "~$train.xlsx": "lock"})
    data = read_labelled(tmp_path / "train.xlsx")
    assert sorted(data.training + data.held_out) == sorted(ROWS)
    support.lay_out(tmp_path, {"test.xlsx": support.workbook_of(held_out)})
    data = read_labelled(tmp_path)
    assert (data.training, data.held_out) == (ROWS, ROWS[:1])


def test_no_text_is_on_both_sides(tmp_path):
    rows = [f"{word} {n},{n % 2}" for n in range(50) for word in ("text", "Text")]
    (tmp_path / "data.csv").write_text("\n".join(["text,label", *rows]))
    data = read_labelled(tmp_path / "data.csv")
    assert len(data.held_out) == 20
    assert not {t.lower() for t, _ in data.training} & {t.lower() for t, _ in data.held_out}


def test_generated_sentences_hold_out_new_words():
    for text, _ in generated().held_out:
        assert len(set(text.lower().strip(".").split()) - {*WORDS}) == 1
