"""The translator's reference against torch's own layers, its lab, and the reader of pairs."""

import random
import runpy
import unicodedata
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from headwork.checks import Draw
from headwork.errors import UserError
from library.pairs import generated_pairs, read_pairs

from support import COURSE, reference, run_lab, workbook_of

PAD, BOS, EOS = 3, 1, 2
SOURCE = torch.tensor([[5, 0, 12, 7, 2], [8, 2, 3, 3, 3], [3, 4, 9, 2, 3]])
LABELS = torch.tensor([[6, 2, 3, 3], [4, 0, 10, 2], [9, 9, 2, 3]])
INPUTS = torch.tensor([[1, 6, 2, 3], [1, 4, 0, 10], [1, 9, 9, 2]])


@pytest.fixture(scope="module")
def impl():
    return reference("translator")


@pytest.fixture(scope="module")
def lab():
    return SimpleNamespace(**runpy.run_path(COURSE.assignment("translator").public / "lab.py"))


def small_model(impl):
    return Draw("translator").fill(impl.Transformer(13, 11, PAD, 2, 12, 3, 10, 0.0, 9)).double()


class TorchTranslator(nn.Module):
    """``nn.Transformer``, on the very parameters of one of our models."""

    def __init__(self, ours):
        super().__init__()
        self.tables = nn.ModuleList([ours.source_embedding, ours.target_embedding])
        self.head = ours.generator.proj
        self.core = nn.Transformer(12, 3, 2, 2, 10, 0.0, batch_first=True, norm_first=True)
        stacks = (
            (self.core.encoder, ours.encoder_layers, ours.encoder_norm),
            (self.core.decoder, ours.decoder_layers, ours.decoder_norm),
        )
        for stack, layers, final in stacks:
            stack.norm.weight, stack.norm.bias = final.weight, final.bias
            for theirs, layer in zip(stack.layers, layers, strict=True):
                theirs.self_attn = layer.self_attention.heads
                if hasattr(layer, "cross_attention"):
                    theirs.multihead_attn = layer.cross_attention.heads
                theirs.linear1, theirs.linear2 = layer.feed_forward.up, layer.feed_forward.down
                norms = [part for name, part in layer.named_children() if name.endswith("norm")]
                for number, norm in enumerate(norms, 1):
                    twin = getattr(theirs, f"norm{number}")
                    twin.weight, twin.bias = norm.weight, norm.bias

    def forward(self, source, target):
        embedded = [
            table.tokens(ids) * 12**0.5 + table.positions(torch.arange(ids.shape[1]))
            for table, ids in zip(self.tables, (source, target), strict=True)
        ]
        hidden = self.core(
            *embedded,
            tgt_mask=torch.ones(target.shape[1], target.shape[1], dtype=torch.bool).triu(1),
            src_key_padding_mask=source == PAD,
            memory_key_padding_mask=source == PAD,
        )
        return self.head(hidden)


pytestmark = pytest.mark.filterwarnings("ignore:enable_nested_tensor")


def test_the_model_agrees_with_torchs_transformer(impl):
    ours = small_model(impl)
    expected = TorchTranslator(ours)(SOURCE, INPUTS).log_softmax(-1)
    assert torch.allclose(ours(SOURCE, INPUTS), expected, atol=1e-10)


@pytest.mark.parametrize("smoothing", [0.0, 0.1, 1.0])
def test_the_loss_agrees_with_cross_entropy(impl, smoothing):
    scores = Draw("scores")(3, 4, 11, scale=3)
    expected = nn.functional.cross_entropy(
        scores.mT, LABELS, ignore_index=PAD, label_smoothing=smoothing
    )
    loss = impl.smoothed_loss(scores.log_softmax(-1), LABELS, PAD, smoothing)
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)


def test_training_follows_the_same_path_as_with_torchs_layers(impl):
    ours, twin = small_model(impl), small_model(impl)
    theirs = TorchTranslator(twin)
    our_adam, their_adam = (torch.optim.Adam(m.parameters(), lr=0.01) for m in (ours, theirs))
    for _ in range(3):
        expected = nn.functional.cross_entropy(
            theirs(SOURCE, INPUTS).mT, LABELS, ignore_index=PAD, label_smoothing=0.1
        )
        their_adam.zero_grad()
        expected.backward()
        their_adam.step()
        loss = impl.train_step(ours, our_adam, SOURCE, LABELS, BOS, 0.1)
        assert loss == pytest.approx(expected.item(), rel=1e-8)
    for mine, other in zip(ours.parameters(), twin.parameters(), strict=True):
        assert torch.allclose(mine, other, atol=1e-7)


def test_a_model_translates_what_it_has_learned(impl):
    model = small_model(impl)
    adam = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(60):
        impl.train_step(model, adam, SOURCE, LABELS, BOS, 0.1)
    assert impl.translate(model, SOURCE, BOS, EOS, 8) == [[6], [4, 0, 10], [9, 9]]


def test_the_handouts_examples(impl):
    normed = impl.LayerNorm(4)(torch.tensor([1.0, 2, 3, 6]))
    assert normed.tolist() == pytest.approx([-1.069, -0.535, 0, 1.604], abs=5e-4)
    log_probs, labels = torch.tensor([[[0.05, 0.05, 0.2, 0.7]]]).log(), torch.tensor([[3]])
    losses = [impl.smoothed_loss(log_probs, labels, 0, each).item() for each in (0.1, 0.0)]
    assert losses == pytest.approx([0.520, 0.357], abs=5e-4)


def test_the_full_size_is_the_curriculums(lab):
    assert lab.FULL[:4] == (6, 256, 8, 1024)


def test_the_lab_learns_on_generated_sentences(tmp_path):
    figures = run_lab("translator", tmp_path, "--size", "tiny", "--steps", 60)
    assert figures["last_loss"] < 0.75 * figures["first_loss"]
    assert figures["held_out_sentences"] == 20
    assert len(figures["examples"]) == 3
    for name in "loss.png", "cross-attention.png", "translations.tsv":
        assert (tmp_path / name).stat().st_size > 0


def test_the_lab_names_words_outside_the_vocabulary(tmp_path, capsys):
    data = tmp_path / "pairs.tsv"
    pairs = [pair for pair in generated_pairs()[::199] if "speak" not in pair[0]]
    data.write_text("".join(f"{a}\t{b}\n" for a, b in pairs), encoding="utf-8")
    figures = run_lab("translator", tmp_path / "out", "--size", "tiny", "--data", data)
    assert figures["training_sentences"] + figures["held_out_sentences"] == len(pairs)
    assert "read as <unk>: speak french" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.tsv", b"\n", "is empty"),
        ("prose.txt", b"Once, long ago, it rained.\nIt stopped, at last.\n", "has no columns"),
        ("numbers.tsv", b"1\t2\n3\t4\n", "holds no pairs"),
        ("header.tsv", b"English\tFrench\n", "holds no pairs"),
        ("few.tsv", b"Go.\tVa !\nGo.\tMarche.\n", "too few"),
        ("commas.csv", b"Go.,Va !\n" * 9 + b"Yes, go.,Oui.\n", ":10 has a ',' too many"),
        ("picture.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not plain text"),
        ("fra-eng.zip", b"PK", "unpack it"),
        ("fra-eng.tar.gz", b"", "unpack it"),
        ("two.xlsx", workbook_of([("Go.", "Va !")], [("Hi.", "Salut.")]), "several sheets"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_data_is_named_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError) as raised:
        run_lab("translator", tmp_path / "out", "--size", "tiny", "--data", tmp_path / name)
    assert name in str(raised.value)
    assert cause in str(raised.value)


PAIRS = [
    ("Yes, I see.", "Oui, je vois."),
    ('"Go," she said.', "« Va », a-t-elle crié."),
    ("French.", "Français."),
]


def lines(template, quote=str):
    return "".join(template.format(*map(quote, pair), n=n) + "\n" for n, pair in enumerate(PAIRS))


def quoted(cell):
    return '"' + cell.replace('"', '""') + '"'


SAVED = {
    "plain": lines("{}\t{}").encode(),
    "credits": lines("{}\t{}\tCC-BY 2.0 (France) Attribution: #{n}").encode(),
    "header": ("English\tFrench\tSource\n" + lines("{}\t{}\tsomeone")).encode(),
    "title": ("My sentences\n\nen\tfr\n" + lines("{}\t{}\n\t")).encode(),
    "French first": ("Français\tEnglish\n" + lines("{1}\t{0}")).encode(),
    "ids": lines("{n}\t{}\t9{n}\t{}").encode(),
    "language codes": lines("eng\tfra\t{}\t{}").encode(),
    "Excel's Unicode text": lines("{}\t{}", quoted).replace("\n", "\r\n").encode("utf-16"),
    "a line break in a cell": lines("{}\t{}", quoted).replace(", I", ",\nI").encode(),
    "Windows": lines("{}\t{}").encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", lines("{}\t{}")).encode(),
    "commas": ("source,target\n" + lines("{},{}", quoted)).encode("utf-8-sig"),
    "semicolons": lines("{};{}", quoted).encode(),
    "a workbook": workbook_of([(n, *pair) for n, pair in enumerate(PAIRS)]),
    "a workbook with notes": workbook_of([["From class"]], [("English", "French"), *PAIRS]),
}


@pytest.mark.parametrize("form", SAVED)
def test_pairs_as_people_save_them(tmp_path, form):
    (tmp_path / "pairs.txt").write_bytes(SAVED[form])
    assert read_pairs(tmp_path / "pairs.txt") == (PAIRS, [])


def test_lines_without_a_pair_are_reported(tmp_path):
    (tmp_path / "pairs.tsv").write_text(lines("{}\t{}") + 'Alone.\t\n"Open\tOuvert\n', "utf-8")
    assert read_pairs(tmp_path / "pairs.tsv") == ([*PAIRS, ('"Open', "Ouvert")], [4])


def test_the_grammar_writes_french():
    french = dict(generated_pairs())
    assert french["I don't like the bird."] == "Je n'aime pas l'oiseau."
    assert french["Does she draw my white house?"] == "Est-ce qu'elle dessine ma maison blanche ?"
    assert french["We do not like her."] == "Nous ne l'aimons pas."
    assert french["I don't speak French."] == "Je ne parle pas français."
    assert "I do not speak French." not in french


def test_words_are_split_and_joined_again(lab):
    words = lab.split("Qu’as-tu dit aujourd'hui\u202f? I don't, Tom.")
    assert " ".join(words) == "qu' as -tu dit aujourd 'hui ? i don 't , tom ."
    assert lab.joined(words) == "qu'as-tu dit aujourd'hui ? i don't, tom."


def test_a_held_out_sentence_takes_all_its_translations_along(lab):
    translations = {(str(n),): [("a", str(n)), ("b", str(n))] for n in range(200)}
    training, held_out = lab.hold_out(translations, 15)
    assert len(held_out) == 15
    assert not training.keys() & held_out.keys()
    assert training | held_out == translations
    random.seed(5)
    assert lab.hold_out(translations, 15)[1] == held_out


def test_bleu_accepts_any_reference_and_penalises_brevity(lab):
    first, second, third = (tuple(letters) for letters in ("abcdefgh", "ijklmnop", "qrstuvwx"))
    references = [[first, second], [third]]
    assert lab.bleu([second, third], references) == pytest.approx(100)
    assert lab.bleu([first[:4], third[:4]], references) == pytest.approx(100 / torch.e)
