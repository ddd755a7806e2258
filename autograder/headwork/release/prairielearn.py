"""A PrairieLearn question folder, and the recipe for the image that grades it."""

import html
import json
import sys
import uuid

from headwork.course import Assignment
from headwork.course.manifest import Limits
from headwork.platforms.bundle import FOLDER
from headwork.release.bundle import bundle_files
from headwork.release.requirements import platform_requirements

# The grader stops itself at its deadline and keeps what was earned. PrairieLearn keeps nothing,
# so its timeout comes later, by enough for the grader to start and to write its results.
MARGIN_SECONDS = 90
TIMEOUT_SECONDS = round(Limits().deadline_seconds) + MARGIN_SECONDS
UPLOAD_MB = 5  # PrairieLearn's server refuses a larger answer before any grader sees it
_RUN = f'''\
"""PrairieLearn runs this as /grade/tests/run.py."""

import sys
from pathlib import Path

tests = Path(__file__).resolve().parent
sys.path.insert(0, str(tests / "{FOLDER}"))

from headwork.platforms.prairielearn import main

if __name__ == "__main__":
    main(tests.parent)
'''
_QUESTION = """\
<pl-question-panel>
  <h3>{title}</h3>
  <p>Download <pl-file-download file-name="student.zip"></pl-file-download>, unpack it and open
  <code>handout.html</code>. Then upload your script, your notebook, or the zip file that
  <code>python -m headwork pack</code> makes.</p>
  <p>Your files may take {megabytes} MB in all. If your notebook is larger, clear its outputs and
  save it first. Leave out data sets and saved models: only your {graded} graded.</p>
  <pl-file-upload optional-file-patterns="{patterns}"></pl-file-upload>
</pl-question-panel>

<pl-submission-panel>
  <pl-external-grader-results></pl-external-grader-results>
  <pl-file-preview></pl-file-preview>
</pl-submission-panel>
"""
_DOCKERFILE = """\
# PrairieLearn's machines run only this platform, whatever machine builds the image.
FROM --platform=linux/amd64 python:{}.{}-slim
COPY requirements.txt /
RUN pip install --no-cache-dir -r /requirements.txt
"""


def question_files(
    assignment: Assignment, seed: int, student_zip: bytes, image: str, identity: uuid.UUID
) -> dict[str, bytes]:
    deadline = round(assignment.manifest.limits.deadline_seconds)
    info = {
        "uuid": str(identity),
        "title": assignment.manifest.title,
        "topic": "Transformers",
        "type": "v3",
        "singleVariant": True,
        "showCorrectAnswer": False,
        "gradingMethod": "External",
        "externalGradingOptions": {
            "enabled": True,
            "image": image,
            "entrypoint": "python /grade/tests/run.py",
            "timeout": max(TIMEOUT_SECONDS, deadline + MARGIN_SECONDS),
        },
    }
    title = html.escape(assignment.manifest.title)
    graded, patterns = "code is", "*.py,*.ipynb,*.zip"
    if assignment.questions:
        graded = "code and your answers, in the notebook or in <code>answers.md</code>, are"
        patterns += ",*.md,*.png,*.jpg,*.jpeg,*.gif,*.webp,*.svg"
    texts = {
        "info.json": json.dumps(info, indent=2) + "\n",
        "question.html": _QUESTION.format(
            title=title, megabytes=UPLOAD_MB, graded=graded, patterns=patterns
        ),
        "tests/run.py": _RUN,
        "image/Dockerfile": _DOCKERFILE.format(*sys.version_info),
        "image/requirements.txt": platform_requirements(),
    }
    return {
        **{name: text.encode() for name, text in texts.items()},
        **{f"tests/{name}": data for name, data in bundle_files(assignment, seed).items()},
        "clientFilesQuestion/student.zip": student_zip,
    }
