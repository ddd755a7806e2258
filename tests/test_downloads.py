"""Reading what the course platforms give a TA."""

import io
import stat
import tarfile
import zipfile
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwork.errors import UserError
from headwork.intake import tree
from headwork.intake.downloads import read_download
from headwork.intake.exports import read_canvas
from headwork.intake.tree import Entry, code_files

from support import as_bytes, lay_out, zip_of


def tar_of(files, links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(as_bytes(data))
            archive.addfile(member, io.BytesIO(as_bytes(data)))
        for name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
    return buffer.getvalue()


@pytest.fixture(params=["folder", "zip", "zip with a wrapper", "tar"])
def read(request, tmp_path):
    """Each student's id, lateness, files and notes."""

    def reading(files):
        if request.param == "folder":
            path = lay_out(tmp_path / "download", files)
        elif request.param == "tar":
            path = tmp_path / "download.tar.gz"
            path.write_bytes(tar_of({f"./{name}": data for name, data in files.items()}))
        else:
            prefix = "export/" if "wrapper" in request.param else ""
            path = tmp_path / "download.zip"
            path.write_bytes(
                zip_of({prefix + n: d for n, d in files.items()} | {"__MACOSX/._x": ""})
            )
        download = read_download(path, "attention")
        found = {}
        for submission in download.submissions:
            code, problems = code_files(list(submission.entries))
            for student in submission.students:
                contents = sorted(data.decode() for data in code.values())
                notes = " ".join([*submission.notes, *problems])
                found[student.key] = student.id, submission.late, contents, notes
        return download.reading, found

    return reading


def test_canvas(read):
    reading, found = read(
        {
            "alpha_11_900_attention.py": "old",
            "alpha_11_1000_attention-1.py": "new",
            "alpha_11_901_my_utils.py": "helper",
            "beta_LATE_12_902_hw_1_2_final.zip": zip_of({"hw/attention.py": "late"}),
            "beta_13_903_attention.py": "namesake",
            "gamma_14_text.html": "see attached",
            "anon_x7Kq2_904_attention.py": "anonymous",
            "_15_905_attention.py": "no Latin letters in the name",
        }
    )
    assert "Canvas" in reading
    assert {key: value[:3] for key, value in found.items()} == {
        "alpha": ("11", False, ["helper", "new", "old"]),
        "beta (12)": ("12", True, ["late"]),
        "beta (13)": ("13", False, ["namesake"]),
        "gamma": ("14", False, []),
        "anon_x7Kq2": ("x7Kq2", False, ["anonymous"]),
        "15": ("15", False, ["no Latin letters in the name"]),
    }
    assert "text.html" in found["gamma"][3]


def test_moodle(read):
    reading, found = read(
        {
            "Ålpha Öne_21_assignsubmission_file/attention.py": "a",
            "Ålpha Öne_21_assignsubmission_onlinetext/onlinetext.html": "hello",
            "Beta Two_22_assignsubmission_file_/attention.py": "b",
            "Beta Two_23_assignsubmission_file_attention.py": "flat",
            "Participant_24_assignsubmission_file/attention.py": "blind",
            "emailed.py": "added by a TA",
            "index.html": "nobody's",
        }
    )
    assert "Moodle" in reading
    assert {value[1] for value in found.values()} == {None}
    assert {key: value[2] for key, value in found.items()} == {
        "Ålpha Öne": ["a"],
        "Beta Two (22)": ["b"],
        "Beta Two (23)": ["flat"],
        "Participant_24": ["blind"],
        "emailed": ["added by a TA"],
    }


def test_blackboard(read):
    reading, found = read(
        {
            "HW_1_a_one_attempt_2026-01-02-10-00-00_attention.py": "old",
            "HW_1_a_one_attempt_2026-01-02-10-00-00_old_helper.py": "old helper",
            "HW_1_a_one_attempt_2026-01-03-09-00-00_attention.py": "new",
            "HW_1_a_one_attempt_2026-01-03-09-00-00.txt": "Name: Alpha One (a_one)\r\n",
            "HW_1_btwo_attempt_2026-01-02-11-00-00.txt": "Name: Beta Two (btwo)\n",
        }
    )
    assert "Blackboard" in reading
    assert {key: value[2] for key, value in found.items()} == {"a_one": ["new"], "btwo": []}
    assert "Of 2 attempts" in found["a_one"][3]


METADATA = """---
submission_1:
  :submitters:
  - :name: Alpha One
    :sid: '007'
  - :name: Beta Two
    :sid: 008
  :created_at: 2026-01-02 10:00:00.000000000 Z
  :results: !ruby/hash:ActiveSupport::HashWithIndifferentAccess
    score: 1
submission_2:
  :submitters:
  - :name: Gamma Three
    :sid: '9'
  :created_at: 2026-01-02 09:00:00.000000000 -08:00
submission_3:
  :submitters:
  - :name: Gamma Three
    :sid: '9'
  :created_at: 2026-01-02 12:00:00.000000000 Z
submission_4:
  :submitters:
  - :name: Delta Four
    :sid:
"""


def test_gradescope(read):
    files = {f"submission_{n}/attention.py": str(n) for n in (1, 2, 3, 5)}
    reading, found = read(files | {"submission_metadata.yml": METADATA})
    assert "Gradescope" in reading
    assert {key: (value[0], value[2]) for key, value in found.items()} == {
        "Alpha One": ("007", ["1"]),
        "Beta Two": ("008", ["1"]),
        "Gamma Three": ("9", ["2"]),
        "Delta Four": ("", []),
        "submission_5": ("", ["5"]),
    }


def test_a_plain_folder(read):
    reading, found = read(
        {
            "a.b.py": "script",
            "a.b.ipynb": "notebook",
            "b/deep/er/attention.py": "folder",
            "b/.ipynb_checkpoints/attention-checkpoint.ipynb": "no",
            "b/env/pyvenv.cfg": "",
            "b/env/bin/activate_this.py": "no",
            "b/headwork/sandbox/wire.py": "no",
            "c.zip": zip_of({"inner.zip": zip_of({"attention.py": "zip"})}),
            "c2.tar.gz": tar_of({"../hw.tgz": tar_of({"attention.py": "tar"})}),
            "c3.py.html": "a browser's ending",
            "d.pdf": "",
            "e.zip": "not a zip",
            ".DS_Store": "",
        }
    )
    assert "each student" in reading
    assert {key: value[2] for key, value in found.items()} == {
        "a.b": ["notebook", "script"],
        "b": ["folder"],
        "c": ["zip"],
        "c2": ["tar"],
        "c3": ["a browser's ending"],
        "d": [],
        "e": [],
    }
    assert "d.pdf" in found["d"][3]
    assert "not a zip" in found["e"][3]


def test_the_assignments_file_at_the_top_means_one_submission(read):
    reading, found = read({"attention.py": "a", "utils.py": "b"})
    assert reading == "one submission"
    assert [value[2] for value in found.values()] == [["a", "b"]]


def test_nobody_is_dropped_for_an_empty_folder_or_one_of_clutter(tmp_path):
    lay_out(tmp_path, {"a.py": "", "c/.DS_Store": "", "d/pyvenv.cfg": "", "d/attention.py": "x"})
    (tmp_path / "b").mkdir()
    submissions = read_download(tmp_path, "attention").submissions
    assert [each.students[0].key for each in submissions] == ["a", "b", "c", "d"]
    assert list(code_files(list(submissions[3].entries))[0].values()) == [b"x"]


def test_links_and_paths_cannot_escape(tmp_path):
    secret = lay_out(tmp_path, {"secret/attention.py": "answers"}) / "secret"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        link = zipfile.ZipInfo("attention.py")
        link.external_attr = (stat.S_IFLNK | 0o777) << 16
        archive.writestr(link, str(secret / "attention.py"))
        archive.writestr("../../escaped.py", "inside")
    folder = lay_out(tmp_path / "class", {"a.zip": buffer.getvalue()})
    (folder / "b.py").symlink_to(secret / "attention.py")
    (folder / "c").symlink_to(secret)
    found = [code_files(list(s.entries)) for s in read_download(folder, "attention").submissions]
    assert [files for files, _ in found] == [{PurePosixPath("a/escaped.py"): b"inside"}, {}, {}]
    assert all("link" in notes[0] for _, notes in found[:2])


@pytest.mark.parametrize(
    ("sizes", "words"),
    [([tree.MAX_FILE + 1], "over 100 MB"), ([tree.MAX_FILE] * 4, "300 MB"), ([1] * 501, "500")],
)
def test_a_submission_past_a_limit_is_refused_unread(sizes, words):
    entries = [Entry(PurePosixPath(f"{n}.py"), size, pytest.fail) for n, size in enumerate(sizes)]
    files, notes = code_files(entries)
    assert files == {}
    assert words in notes[0]


def test_a_download_that_cannot_be_read_gets_a_sentence(tmp_path):
    lay_out(
        tmp_path, {"cut.zip": zip_of({"a.py": "x"})[:20], "export/submission_metadata.yml": "["}
    )
    lay_out(tmp_path, {"cut.tar.gz": tar_of({"a.py": "x"})[:-9], "text.tar": "no"})
    (tmp_path / "empty").mkdir()
    for name in ("cut.zip", "cut.tar.gz", "text.tar", "export", "empty", "absent"):
        with pytest.raises(UserError):
            read_download(tmp_path / name, "attention")


def test_a_tar_file_is_held_to_the_same_rules(monkeypatch):
    def unpacked(data):
        return code_files([Entry(PurePosixPath("a.tgz"), len(data), lambda: data)])

    files, notes = unpacked(tar_of({"b.py": "x"}, links=[("attention.py", "b.py")]))
    assert (list(files.values()), "link" in notes[0]) == ([b"x"], True)
    monkeypatch.setattr(tree, "MAX_UNPACKED", 2**20)
    assert "unpacks to over 1 MB" in unpacked(tar_of({"zeros.bin": bytes(2**21)}))[1][0]


ANSWER = "def causal_mask(n): ..."
RUN = '{"format": 1, "assignment": "attention", "seed": 7}'
CANVAS = ["ada_11_901_attention.py", "bob_12_902_attention.py"]
MOODLE = ["A B_1_assignsubmission_file/a.py", "C D_2_assignsubmission_file/a.py"]


def students_in(root, names, layout=None, out=None):
    """Each student's key and id, then each stray."""
    files = {name: RUN if name.endswith("run.json") else ANSWER for name in names}
    if "submissions.zip" in files:
        files["submissions.zip"] = zip_of(dict.fromkeys(CANVAS, ANSWER))
    folder = lay_out(root / "class", files)
    found = read_download(folder, "attention", out and folder / out, layout, ["causal_mask"])
    return ", ".join([*(f"{s.key} {s.id}".strip() for s in found.students), "|", *found.ignored])


@pytest.mark.parametrize(
    ("names", "layout", "expected"),
    [
        ([*CANVAS, "attention (1).py", "x/y.pdf"], None, "ada 11, bob 12, |, attention (1).py, x"),
        ([*CANVAS, "submissions.zip"], None, "ada 11, bob 12, |, submissions.zip"),
        (["submissions.zip", "b.csv", "old/run.json"], None, "ada 11, bob 12, |, b.csv, old/"),
        ([*CANVAS, "cy_13_903_1_a.py", "g_1_4_904_a.py"], None, "ada 11, bob 12, cy 13, g_1 4, |"),
        ([*CANVAS, "g_1_14_text.html"], None, "ada 11, bob 12, g_1 14, |"),
        (["g_1_14_904_attention.py", "g_1_14_905_b.py"], None, "g_1 14, |"),
        (["cy_13_903_1_attention.py", "cy_13_904_attention.py"], None, "cy 13, |"),
        ([*CANVAS, "cy_13_903_x_1_assignsubmission_file.py"], None, "ada 11, bob 12, cy 13, |"),
        (["a_2026_10_hw.py", "b_2026_10_hw.py"], None, "a_2026_10_hw, b_2026_10_hw, |"),
        (["hw_10_26_a.py", "hw_10_27_b.py", "c.py"], None, "c, hw_10_26_a, hw_10_27_b, |"),
        (["hw_10_26_a.py", "hw_10_27_b.py"], "plain", "hw_10_26_a, hw_10_27_b, |"),
        (["hw_10_26_a.py", "hw_10_27_b.py"], "Canvas", "hw 10, |"),
        (["attention.py", "a.py", "b/hw.py"], "plain", "a, b, |, attention.py"),
        (["attention.py", "attention (1).py", "draft.py"], None, "class, |"),
        (["a/attention.py", "a/utils.py"], "plain", "a, |"),
        (["hw.py", "utils.py"], "one", "class, |"),
        (["a.py", "b.py", "README.md", "old/1/run.json"], None, "a, b, |, README.md, old/1/"),
        (["a.py", "b.py", "x/grades.csv", "x/results/a.json"], None, "a, b, |, x/"),
        (["a.py", "b/run.json", "b/hw.py"], None, "a, b, |"),
        (["\u202eab.py", "ab.py", "ab (2).py"], None, "ab, ab (2), ab (3), |"),
        ([f"Osallistuja_{n}_assignsubmission_file/a.py" for n in (1, 2)], None,
         "Osallistuja_1 1, Osallistuja_2 2, |"),
    ],
)  # fmt: skip
def test_the_whole_folder_decides_and_every_entry_is_accounted_for(
    tmp_path, names, layout, expected
):
    assert students_in(tmp_path, names, layout) == expected


@pytest.mark.parametrize(
    ("names", "layout", "words"),
    [
        (["hw_10_26_a.py", "hw_10_27_b.py"], None, "--layout canvas or --layout plain"),
        (["cs_1_2001_attention.py", "cs_1_2002_attention.py"], None, "--layout canvas or"),
        (["attention.py", "a.py", "b/hw.py"], None, "--layout one or --layout plain"),
        (["s1/a.py", "s1/b.py", "s2/c/x.py", "s2/d/x.py"], None, "several students' work"),
        (["submissions.zip", "late.py"], None, "several students' work"),
        ([*CANVAS, *MOODLE], None, "mixes"),
        ([*CANVAS, "cy_13_903_a.py", "dee_14_904_a.py", "eve_14_905_a.py"], None, "id 14 to both"),
        ([*MOODLE, "Red_1_assignsubmission_file/a.py"], None, "id 1 to both"),
        (CANVAS, "moodle", "check --layout"),
        (CANVAS, "sakai", "no layout"),
    ],
)
def test_a_layout_in_doubt_is_refused(tmp_path, names, layout, words):
    with pytest.raises(UserError, match=words):
        students_in(tmp_path, names, layout)


@pytest.mark.parametrize("out", ["all/a", "all/b", "all/b/grades", "all/c"])
def test_the_output_folder_is_never_a_students(tmp_path, out):
    names = ["all/a.py", "all/b/hw.py", "all/b/run.json", "all/grades/run.json"]
    (tmp_path / "class/all/c").mkdir(parents=True)
    assert students_in(tmp_path, names, out="all/grades") == "a, b, c, |"
    with pytest.raises(UserError, match="is a student's"):
        students_in(tmp_path, names, out=out)


def test_blackboards_receipts_give_real_names_in_any_language(tmp_path):
    start = "HW_1_s_{}_attempt_2026-01-02-10-00-00"
    files = {f"{start.format(n)}_a.py": "" for n in (1, 2)}
    lay_out(tmp_path, files | {f"{start.format(1)}.txt": "Nombre: Álpha (Al) One (s_1)\r\n"})
    students = read_download(tmp_path, "attention").students
    assert [(each.id, each.name) for each in students] == [("s_1", "Álpha (Al) One"), ("s_2", "")]


def test_two_people_who_typed_one_id_on_gradescope_stay_apart(read):
    metadata = METADATA.replace("008", "'9'")
    files = {f"submission_{n}/attention.py": str(n) for n in (1, 2)}
    _, found = read(files | {"submission_metadata.yml": metadata})
    assert (found["Beta Two"][2], found["Gamma Three"][2]) == (["1"], ["2"])


@given(
    st.from_regex(r"[a-z]{1,8}(--[a-z]{2})?", fullmatch=True),
    st.booleans(),
    st.integers(1, 10**9),
    st.from_regex(r"[A-Za-z0-9][A-Za-z0-9_ ()-]{0,12}\.py", fullmatch=True),
)
def test_any_canvas_file_name_is_taken_apart(name, late, number, file):
    path = PurePosixPath(f"{name}{'_LATE' * late}_{number}_77_{file}")
    [submission], _ = read_canvas([Entry(path, 0, bytes)])
    if name != "anon":
        assert (submission.students[0].name, submission.students[0].id) == (name, str(number))
    assert (submission.late, submission.entries[0].path.name) == (late, file)
