"""The GitHub Actions workflow that runs ``check`` at every push to a student's repository."""

from headwork.intake.versions import OLDEST
from headwork.release.requirements import CPU_BUILDS

PLACE = ".github/workflows/check.yml"
# The oldest Python, so that code which passes here is code that any grader can read.
TEXT = f"""\
# Runs the public tests. Your grade comes from the staff's own run, which has more tests.
name: Check

"on":
  push:
    branches-ignore: [feedback]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: check-${{{{ github.ref }}}}
  cancel-in-progress: true

jobs:
  check:
    if: github.actor != 'github-classroom[bot]'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "{OLDEST[0]}.{OLDEST[1]}"
      - name: Install
        run: python -m pip install -r requirements.txt {CPU_BUILDS}
      - name: Run the public tests
        run: python -m headwork check
"""


def workflow_files() -> dict[str, bytes]:
    return {PLACE: TEXT.encode()}
