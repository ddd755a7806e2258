"""A folder of cloned repositories. Git itself makes them, and is then not needed to read them."""

import os
import random
import re
import shutil
import zlib
from datetime import datetime

import pytest

from headwork.batch.identify import read_class
from headwork.errors import UserError
from headwork.intake import git as reading
from headwork.intake.downloads import read_download
from headwork.intake.tree import code_files

from support import ATTENTION, lay_out, run, workbook_of, zip_of

DUE = "2027-01-20 23:59 -08:00"
BOT = "github-classroom[bot] <66690702+github-classroom[bot]@users.noreply.github.com>"
HEADER = '"identifier","github_username","github_id","name"'
PLAIN_GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder, *arguments, **options):
    return run("git", "-C", folder, *arguments, env=PLAIN_GIT, **options).stdout.strip()


def at(day, clock="12:00:00"):
    return datetime.fromisoformat(f"2027-01-{day:02}T{clock}-08:00")


def commit(time, files, *, by="S <s@example.org>", on="main", start="", merge="", says="Work"):
    """For git fast-import. A text is attention.py's, and a file may come with its mode."""
    lines = [f"commit refs/heads/{on}", f"committer {by} {int(time.timestamp())} -0800"]
    lines += [f"data {len(says)}", says]
    lines += [f"{k} refs/heads/{v}" for k, v in (("from", start), ("merge", merge)) if v]
    for name, text in (files if isinstance(files, dict) else {"attention.py": files}).items():
        mode, text = text if isinstance(text, tuple) else ("644", text)
        lines += [f"M {mode} inline {name}", f"data {len(text)}", text]
    return "\n".join(lines) + "\n\n"


STARTER = commit(at(1), "starter", by=BOT, says="Initial commit")


def repository(folder, *commits):
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "--template=", "-b", "main")
    git(folder, "fast-import", "--quiet", input="".join(commits))
    return folder


def roster(*rows, groups=False):
    """Each row is an identifier, an account, and perhaps a profile's name and a group."""
    cells = ((row[0], row[1], "7" * bool(row[1]), *(row[2:] or [""])) for row in rows)
    lines = [",".join(f'"{cell}"' for cell in row) for row in cells]
    return "\n".join([HEADER + ',"group_name"' * groups, *lines]) + "\n"


def read(path, **options):
    return read_download(path, "attention", **options)


def text_of(submission):
    files, _ = code_files(list(submission.entries))
    return "".join(data.decode() for data in files.values())


def only(folder, deadline=DUE):
    [submission] = read(folder, deadline=deadline, layout="classroom").submissions
    return submission


def notes(submission):
    return " ".join([*submission.notes, *code_files(list(submission.entries))[1]])


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample") / "sample"
    return repository(folder, STARTER, commit(at(19), "in time"), commit(at(22), "late"))


@pytest.fixture
def classroom(tmp_path, sample):
    def made(names, listed=None, folder="hw-1-submissions"):
        for name in names:
            shutil.copytree(sample, tmp_path / folder / name)
        return lay_out(tmp_path / folder, {"classroom_roster.csv": listed} if listed else {})

    return made


def owners(download):
    """Each student's repository, as the notes name it."""
    named = (
        (each, re.search(r" of (.+?)(, dated| \()", notes(each))) for each in download.submissions
    )
    return {s.key: found and found[1] for each, found in named for s in each.students}


# Which commit


def test_the_last_commit_before_the_deadline_is_graded_and_never_the_working_tree(classroom):
    folder = classroom(["hw-1-ada"], roster(("1001", "ada")))
    lay_out(folder / "hw-1-ada", {"attention.py": "not committed", "extra.py": "nor this"})
    download = read(folder, deadline=DUE)
    [work], sha = download.submissions, git(folder / "hw-1-ada", "rev-parse", "main~1")
    assert (download.layout, text_of(work), work.submitted) == ("classroom", "in time", at(19))
    assert work.notes == (
        f"Graded the last commit before the deadline: {sha[:7]} of hw-1-ada, "
        f"dated 2027-01-19 12:00:00 -0800.",
        "Not graded: 1 commit that reached main later, the last dated 2027-01-22 12:00:00 -0800.",
    )
    assert "can be forged" in download.remarks[0]
    [work] = read(folder).submissions
    assert (text_of(work), work.submitted, len(work.notes)) == ("late", at(22), 1)


@pytest.mark.parametrize(
    ("deadline", "graded"),
    [
        ("2027-01-22T12:00:00-08:00", "late"),
        ("2027-01-22 11:59:59 PST", "in time"),
        ("2027-01-22T19:59:59Z", "in time"),
        ("22 January 2027 21:00 CET", "late"),
        (f"{at(22).astimezone():%Y-%m-%d %H:%M}", "late"),
        (f"{at(22, '11:59:00').astimezone():%Y-%m-%d %H:%M}", "in time"),
        ("2027-01-02 00:00Z", "starter"),
        ("2026-01-02 00:00Z", ""),
    ],
)
def test_the_deadline_is_an_instant(sample, deadline, graded):
    work = only(sample, deadline)
    assert text_of(work) == graded
    assert (work.submitted is None) == ("no commit of the student's" in notes(work))
    assert (work.submitted is None) == (graded in ("", "starter"))


@pytest.mark.parametrize("deadline", ["03/04/2027 10:00", "2027-01-20", "soon", ""])
def test_a_deadline_that_is_unclear_is_refused(sample, deadline):
    with pytest.raises(UserError, match="--deadline has"):
        only(sample, deadline)


def test_a_bot_neither_makes_a_student_late_nor_does_their_work(tmp_path):
    bots = commit(at(25), "by a bot", by=BOT)
    folder = repository(tmp_path / "a", STARTER, commit(at(19), "mine"), bots)
    for deadline in (DUE, None):
        work = only(folder, deadline)
        assert (text_of(work), work.submitted, len(work.notes)) == ("mine", at(19), 1)


@pytest.mark.parametrize(
    ("says", "graded"),
    [
        ("Merge pull request #2 from class/side", "on main"),
        ("Merge branch 'side'", "on main"),
        ("Merge branch 'main' of github.com:class/hw-1-team", "on the side"),
        ("Merge remote-tracking branch 'origin/main'", "on the side"),
    ],
)
def test_a_side_branch_counts_from_its_merge_but_both_sides_of_a_pull_count(tmp_path, says, graded):
    side = commit(at(19), "on the side", on="side", start="main")
    merge = commit(at(22), "merged", merge="side", says=says)
    folder = repository(tmp_path / "a", STARTER, side, commit(at(18), "on main"), merge)
    assert text_of(only(folder)) == graded
    assert text_of(only(folder, None)) == "merged"


def test_work_that_is_only_on_another_branch_is_named(tmp_path):
    others = [
        commit(at(2), "", on="feedback", start="main", by=BOT),
        commit(at(19), "better", on="draft", start="main"),
    ]
    work = only(repository(tmp_path / "a", STARTER, *others, commit(at(10), "on main")))
    assert text_of(work) == "on main"
    assert work.notes[-1] == "Not graded: commits that are only on draft."


def test_a_commit_is_no_older_than_the_work_below_it(tmp_path):
    commits = commit(at(10), "early"), commit(at(22), "late"), commit(at(15), "backdated")
    folder = repository(tmp_path / "a", STARTER, *commits)
    assert text_of(only(folder)) == "early"
    assert "says 2027-01-15 12:00:00 -0800, but builds on one dated" in notes(only(folder))
    assert only(folder, None).submitted == at(22)


def test_a_starter_with_a_wrong_date_costs_nothing(tmp_path):
    folder = repository(tmp_path / "a", commit(at(30), "starter"), commit(at(10), "mine"))
    assert text_of(only(folder)) == text_of(only(folder, None)) == "mine"


def test_githubs_default_branch_counts_whatever_the_ta_has_done_since(tmp_path):
    side = commit(at(5), "side", on="side", start="main")
    origin = repository(tmp_path / "origin", STARTER, side, commit(at(10), "first"))
    git(tmp_path, "clone", "-q", "--no-local", "--template=", origin, "a")
    for place in ("side", "main~1"):
        git(tmp_path / "a", "checkout", "-q", place)
        assert text_of(only(tmp_path / "a")) == "first"
    git(origin, "fast-import", "--quiet", input=commit(at(11), "fetched", start="main^0"))
    git(tmp_path / "a", "fetch", "-q")
    assert text_of(only(tmp_path / "a")) == "fetched"
    git(tmp_path / "a", "branch", "-f", "main", "origin/main")
    git(tmp_path / "a", "fast-import", "--quiet", input=commit(at(12), "local", start="main^0"))
    assert "only in this clone" in notes(only(tmp_path / "a"))


def test_the_only_branch_counts_under_any_name_and_in_a_bare_clone(tmp_path):
    folder = repository(tmp_path / "a", commit(at(10), "mine", on="trunk"))
    assert text_of(only(folder)) == "mine"
    git(tmp_path, "clone", "-q", "--bare", "--template=", folder, "all/ada.git")
    work = only(tmp_path / "all")
    assert (work.students[0].key, text_of(work)) == ("ada", "mine")


def test_a_shallow_clone_is_graded_only_if_it_reaches_the_deadline(tmp_path, sample):
    for depth in (1, 2):
        git(tmp_path, "clone", "-q", f"--depth={depth}", sample.as_uri(), f"all/depth{depth}")
    download = read(tmp_path / "all", deadline=DUE)
    assert list(map(text_of, download.submissions)) == ["", "in time"]
    assert "is shallow or damaged" in notes(download.submissions[0])
    assert "Damaged or shallow, so clone these again: depth1." in download.remarks


def test_every_version_in_a_pack_is_read_as_git_shows_it(tmp_path):
    chance, lines, commits = random.Random(0), [f"x{n} = {n}\n" for n in range(300)], []
    for day in range(1, 21):
        lines[chance.randrange(300)] = f"y = {day}\n"
        commits.append(commit(at(day), {"src/attention.py": "".join(lines)}))
    folder = repository(tmp_path / "a", *commits)
    for offsets in ("true", "false"):
        git(folder, "-c", f"repack.useDeltaBaseOffset={offsets}", "repack", "-adfq")
        git(folder, "pack-refs", "--all")
        assert "chain length" in git(folder, "verify-pack", "-s", *folder.glob(".git/*/pack/*.idx"))
        for day in (1, 7, 20):
            [entry] = only(folder, at(day).isoformat()).entries
            shown = git(folder, "show", f"main~{20 - day}:src/attention.py") + "\n"
            assert (entry.read().decode(), entry.size) == (shown, len(shown))


# What a repository cannot do


def test_nothing_of_the_repositorys_own_is_obeyed(classroom, tmp_path, monkeypatch):
    folder, mark = classroom(["hw-1-ada"]) / "hw-1-ada", tmp_path / "ran"
    git(folder, "replace", "main~1", "main")
    config = f'[core]\nfsmonitor = touch {mark}\n[filter "x"]\nsmudge = touch {mark}\n[include'
    hook = {".git/hooks/post-checkout": f"#!/bin/sh\ntouch {mark}\n"}
    lay_out(folder, {".git/config": config, ".git/info/attributes": "* filter=x", **hook})
    (folder / ".git/hooks/post-checkout").chmod(0o755)
    monkeypatch.setenv("PATH", "")
    assert text_of(only(folder)) == "in time"
    assert not mark.exists()


@pytest.mark.parametrize("way", [".git", ".git/objects", ".git/refs", "gitdir", "alternates", "."])
def test_no_way_leads_out_of_a_repository(classroom, sample, way):
    folder = classroom(["hw-1-ada", "hw-1-bob"], roster(("A", "ada"), ("B", "bob")))
    own = folder / "hw-1-ada"
    shutil.rmtree(own / {"gitdir": ".git", "alternates": ".git/objects"}.get(way, way))
    if way == "gitdir":
        lay_out(own, {".git": f"gitdir: {sample}/.git\n"})
    elif way == "alternates":
        lay_out(own, {".git/objects/info/alternates": f"{sample}/.git/objects\n"})
    else:
        (own / way).symlink_to(sample / way)
    assert git(own, "show", "main:attention.py") == "late"
    ada, bob = read(folder).submissions
    assert (text_of(ada), text_of(bob)) == ("", "late")
    assert "The repository hw-1-ada" in notes(ada)


def test_links_clutter_and_large_files_in_a_commit_are_not_read(tmp_path, monkeypatch):
    files = {
        "attention.py": "mine",
        "link.py": ("120000", "../other/attention.py"),
        "stored.ipynb": "version https://git-lfs.github.com/spec/v1\n",
        "large.py": "x" * 2000,
        **dict.fromkeys(["headwork/sandbox/wire.py", ".github/a.py", "env/lib/a.py"], "clutter"),
        "env/pyvenv.cfg": "",
    }
    monkeypatch.setattr("headwork.intake.tree.MAX_FILE", 1000)
    work = only(repository(tmp_path / "a", commit(at(1), files)))
    assert text_of(work) == "mine"
    for words in ("link.py is a link", "stored.ipynb is kept in Git LFS", "large.py is over"):
        assert words in notes(work)


def test_an_object_is_not_unpacked_past_the_limit(tmp_path, monkeypatch):
    folder = repository(tmp_path / "a", commit(at(1), "x" * 5000))
    monkeypatch.setattr(reading, "MAX_FILE", 1000)
    assert "attention.py is missing, damaged or too large" in notes(only(folder))
    git(folder, "repack", "-adq")
    assert "attention.py is missing, damaged or too large" in notes(only(folder))


def test_folders_that_repeat_each_other_are_counted(tmp_path, monkeypatch):
    folder = repository(tmp_path / "a", STARTER)
    tree = git(folder, "rev-parse", "main^{tree}")
    for _ in range(9):
        tree = git(folder, "mktree", input="".join(f"040000 tree {tree}\td{n}\n" for n in range(9)))
    git(
        folder, "fast-import", input=f'{commit(at(2), {}, start="main^0")[:-1]}M 040000 {tree} ""\n'
    )
    monkeypatch.setattr(reading, "MAX_ENTRIES", 1000)
    assert "holds more than 1,000 files" in notes(only(folder))


@pytest.mark.parametrize("packed", [False, True])
def test_damage_anywhere_gives_a_note_or_the_right_work(classroom, packed):
    folder, chance = classroom(["a"]) / "a", random.Random(packed)
    if packed:
        git(folder, "gc", "-q")
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    lost = 0
    for _ in range(150):
        path = chance.choice(files)
        whole, place = path.read_bytes(), chance.randrange(path.stat().st_size + 1)
        changed = whole[:place] + chance.randbytes(2) + whole[place + 2 :]
        path.chmod(0o644)
        path.write_bytes(chance.choice([whole[:place], changed, zlib.compress(b"blob 1\0x")]))
        work = only(folder)
        assert text_of(work) or re.search("has no commit|clone it again", notes(work))
        assert text_of(work) in ("in time", "")
        lost += not text_of(work)
        path.write_bytes(whole)
    assert lost > 10


def test_an_empty_repository_and_a_failed_clone_cost_only_their_owners(classroom):
    folder = classroom(["hw-1-ada"], roster(("A", "ada"), ("B", "bob"), ("C", "cy")))
    repository(folder / "hw-1-bob")
    lay_out(folder, {"hw-1-cy/attention.py": "never committed"})
    ada, bob, cy = read(folder).submissions
    assert list(map(text_of, (ada, bob, cy))) == ["late", "", ""]
    assert "has no commits" in notes(bob) and "has no .git folder" in notes(cy)


# Whose it is


def test_a_class_as_gh_clones_it(classroom):
    rows = [("1001", "Ada-L", "Ada"), ("1002", "lee"), ("1003", "absent"), ("1004", "")]
    rows += [("1005", "again"), ("Sam Poe", "sam1"), ("Sam Poe", "sam2")]
    names = ["ada-l", "lee", "Ann-Lee", "again-1", "lee-1", "sam1", "sam2", "sam-poe", "starter"]
    folder = classroom([*(f"hw-1-{name}" for name in names), "hw-1", "hw-2-lee"], roster(*rows))
    lay_out(folder, {"attention.py": "", "notes.md": "", "pictures/a.png": "", "by_mail.py": "x"})
    download = read(folder, deadline=DUE)
    assert owners(download) == {
        "1001": "hw-1-ada-l",
        "1002": "hw-1-lee",
        "1005": "hw-1-again-1",
        "Sam Poe (sam1)": "hw-1-sam1",
        "Sam Poe (sam2)": "hw-1-sam2",
        "Ann-Lee": "hw-1-Ann-Lee",
        "lee-1": "hw-1-lee-1",
        "sam-poe": "hw-1-sam-poe",
        "by_mail": None,
    }
    strays = "attention.py classroom_roster.csv hw-1 hw-1-starter hw-2-lee notes.md pictures"
    assert (download.ignored, download.added) == (tuple(strays.split()), ("by_mail",))
    assert download.remarks[1:5] == (
        "Not in the roster, and graded under their own names: Ann-Lee; lee-1; sam-poe.",
        "Taken to be numbered by Classroom, so check the owner: hw-1-again-1 as again's.",
        "In the roster, with no account linked: 1004.",
        "In the roster, with no repository: 1003.",
    )


def test_a_class_as_classroom_assistant_clones_it(classroom):
    rows = [("O'Neil, Zoë", "zoe"), ("a/b@example.org", "ab"), ("zoe", "other"), ("Lee", "lee")]
    names = ["O'Neil, Zoe\u0308", "ab@example.org", "zoe", "ann-lee"]
    folder = classroom(names, roster(*rows), "Homework 1-01-21-2027-09-00-00")
    expected = dict(zip([row[0] for row in rows[:3]] + ["ann-lee"], names, strict=True))
    assert owners(read(folder)) == expected


def test_namesakes_in_a_folder_that_is_named_by_identifier_are_refused(classroom):
    folder = classroom(["Sam Poe"], roster(("Sam Poe", "sam1"), ("Sam Poe", "sam2")))
    with pytest.raises(UserError, match=r"fits sam1 on line 2 .* and sam2 on line 3"):
        read(folder)


def test_every_member_gets_the_groups_commit(classroom):
    rows = [("A", "ada", "", "Équipe #1"), ("B", "bob", "", "équipe #1"), ("E", "eve", "", "")]
    rows += [("C", "cy", "", "ada"), ("D", "di", "", "ada")]
    folder = classroom(["hw-1-equipe-1", "hw-1-ada"], roster(*rows, groups=True))
    download = read(folder)
    assert owners(download) == dict.fromkeys("AB", "hw-1-equipe-1") | dict.fromkeys(
        "CD", "hw-1-ada"
    )
    assert [student.group for student in download.students] == ["Équipe #1"] * 2 + ["ada"] * 2
    alone = classroom(["hw-2-ada", "hw-2-cy"], roster(*rows, groups=True), "second")
    assert owners(read(alone)) == {"A": "hw-2-ada", "C": "hw-2-cy"}


@pytest.mark.parametrize(
    "identifier",
    [
        *("0042", "ada@example.org", "alove", "Lovelace, Ada", "Ada Lovelace (0042)"),
        *("Ada Lovelace <ADA@example.org>", "0042 - Ada Lovelace"),
    ],
)
def test_any_kind_of_identifier_finds_its_row_in_a_gradebook(classroom, tmp_path, identifier):
    # The account and the profile are another student's login and name.
    listed = roster((identifier, "bobby", "Bob Babbage"))
    folder = classroom(["hw-1-bobby", "hw-1-stranger"], listed)
    book = """Student,ID,SIS User ID,SIS Login ID,Email,Section,Attention (5)
        Points Possible,,,,,,100
        "Babbage, Bob",11,0043,bobby,bob@example.org,A,
        "Lovelace, Ada",12,0042,alove,ada@example.org,A,
    """
    lay_out(tmp_path, {"book.csv": book})
    found = read_class(ATTENTION, folder, gradebook=tmp_path / "book.csv", say=lambda _: None)
    assert {key: row.name for key, row in found.rows.items()} == {identifier: "Lovelace, Ada"}


def test_grade_takes_classrooms_roster_and_says_that_times_can_be_forged(classroom, tmp_path):
    rows = [("1001", "ada", "Lizzy", "Team 1"), ("1002", "bob", "", "Team 1"), ("1003", "", "", "")]
    lay_out(tmp_path, {"list.csv": roster(*rows, groups=True)})
    folder, said = classroom(["hw-1-team-1"]), []
    found = read_class(
        ATTENTION, folder, roster=tmp_path / "list.csv", deadline=DUE, say=said.append
    )
    assert [(student.key, student.name) for student in found.students] == [
        ("1001", ""),
        ("1002", ""),
    ]
    assert "before 2027-01-20 23:59:00 -0800: 2 students, with 1 group." in said[0]
    assert "can be forged" in said[1]
    assert said[2:] == [
        "In the roster, with no account linked: 1003.",
        "With later commits, which were not graded: hw-1-team-1.",
    ]


ROWS = [["Identifier", "GitHub Username", "Name"], [1001, "ada", "Ada"], [1002, "", ""]]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("list.xlsx", workbook_of(ROWS)),
        (
            "list.csv",
            "Spring\r\n\r\nname;github_username;identifier\r\n;ADA;1001.0".encode("utf-16"),
        ),
    ],
    ids=["workbook", "text"],
)
def test_the_roster_is_found_beside_the_folder_however_it_was_saved(
    classroom, tmp_path, name, data
):
    folder = classroom(["hw-1-ada"])
    lay_out(tmp_path, {name: data, "old/run.json": "", "old/grades.csv": ""})
    assert owners(read(tmp_path, out=tmp_path / "new")) == {"1001": "hw-1-ada"}
    assert owners(read(folder, roster=tmp_path / name)) == {"1001": "hw-1-ada"}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.csv": roster(("A", "ada"), ("B", "ADA"))}, "ADA on lines 2 and 3"),
        ({"a.csv": roster(("A", "ada")), "b.csv": roster(("B", "ada"))}, "different rosters"),
        ({"classroom_roster.csv": ""}, "is empty"),
        ({"a.csv": roster(("B", "bob"))}, "the owner of no repository, such as hw-1-ada"),
        ({"a.csv": f'{HEADER}\n"A,ada,1,\n'}, r"a\.csv:2 has a quote"),
    ],
)
def test_a_roster_that_leaves_a_doubt_is_refused(classroom, files, words):
    with pytest.raises(UserError, match=words):
        read(lay_out(classroom(["hw-1-ada"]), files))


# When it is this layout


def test_repositories_with_no_roster_stay_plain_until_asked(classroom):
    folder = classroom(["hw-1-ada", "hw-1-bob"])
    lay_out(folder, {f"hw-1-{name}/attention.py": "as it lies" for name in ("ada", "bob")})
    download = read(folder)
    assert (download.layout, text_of(download.submissions[0])) == ("plain", "as it lies")
    assert "--layout classroom" in download.remarks[0]
    for options in ({"layout": "classroom"}, {"deadline": DUE}):
        assert owners(read(folder, **options)) == {"ada": "hw-1-ada", "bob": "hw-1-bob"}
    lay_out(folder, {"classroom_roster.csv": roster(("A", "ada"))})
    assert read(folder, layout="plain").submissions[0].students[0].key == "hw-1-ada"


def test_a_deadline_is_never_ignored(classroom, tmp_path):
    files = {f"{name}/attention.py": "" for name in "abc"}
    lay_out(tmp_path, {"all.zip": zip_of(files | {"classroom_roster.csv": roster(("A", "a"))})})
    mixed = lay_out(classroom(["d"]), files)
    kept_in_git = lay_out(classroom(["e"], folder="staff") / "e", files)
    for path, options, words in [
        (mixed, {"deadline": DUE}, "leave out --deadline"),
        (kept_in_git, {"deadline": DUE}, "leave out --deadline"),
        (mixed, {"deadline": DUE, "layout": "plain"}, "leave one out"),
        (mixed / "a", {"layout": "classroom"}, "check --layout"),
        (tmp_path / "all.zip", {"deadline": DUE}, "unpack it"),
        (tmp_path / "all.zip", {}, "unpack it"),
        (mixed, {"layout": "classroom", "out": mixed / "d/grades"}, "d is a student's"),
    ]:
        with pytest.raises(UserError, match=words):
            read(path, **options)
    assert read(kept_in_git).remarks == read(mixed).remarks == ()
