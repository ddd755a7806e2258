"""``feedback.zip``: the feedback pages, under the names that Canvas or Moodle takes back."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from headwork.batch.folder import Folder
from headwork.batch.overrides import totalled
from headwork.files import replacing
from headwork.intake.submission import Submission
from headwork.reports.pages import render
from headwork.result import Result

FILE = "feedback.zip"
# Canvas shows a file that comes back under the name of the file that was handed in.
_FIRST_LINE = (
    "<!-- This is your feedback. If you see this line, save the file as feedback.html, "
    "and open that in a browser. -->\n"
)


@dataclass(frozen=True)
class Returned:
    pages: int
    left_out: list[str]  # with no final score, or no file that the platform can attach it to


def write_zip(title: str, folder: Folder, submissions: Sequence[Submission]) -> Returned | None:
    """None if the download is of no platform that takes feedback this way."""
    if not any(submission.reply_as for submission in submissions):
        return None
    pages, left_out = 0, []
    with replacing(folder.root / FILE) as partial, zipfile.ZipFile(partial, "w") as archive:
        for submission in submissions:
            results = [folder.load(student.key) for student in submission.students]
            if not submission.reply_as or any(each.faulty or each.pending for each in results):
                left_out += [each.student for each in results]
                continue
            if submission.students[1:] or submission.students[0].group:
                page = render("feedback.html", title=title, result=_shared(submission, results))
            else:
                page = folder.path("feedback", results[0].student).read_text(encoding="utf-8")
            data = (_FIRST_LINE * ("/" not in submission.reply_as) + page).encode(errors="replace")
            archive.writestr(submission.reply_as, data, zipfile.ZIP_DEFLATED)
            pages += 1
    return Returned(pages, left_out)


def _shared(submission: Submission, results: Sequence[Result]) -> Result:
    """A platform shows one file to the whole group, so it says nothing meant for one member."""
    first, name = results[0], submission.students[0].group or "Your group"
    common = tuple(a for a in first.adjustments if all(a in each.adjustments for each in results))
    kept = min(each.kept for each in results)
    return totalled(replace(first, student=name, name=name, student_id="", kept=kept), common)
