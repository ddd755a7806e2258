PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# Many containers set this, and then each of the tests' processes compiles the engine again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint audit starters pictures

demo: $(READY)
	$(BIN)/headwork demo

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Every assignment has a lab.py and a picture.py, so mypy takes the assignments one at a time.
# The alternatives stand for students' code: they are inputs to the tests, and are left out.
lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy autograder/headwork benchmarks library
	@set -e; for folder in solutions/*; do \
		echo mypy $$folder; \
		$(BIN)/mypy $$folder/$${folder#*_}.py $$folder/picture.py \
			assignments/$${folder#*/}/lab.py; \
	done
	$(BIN)/headwork starters --check

audit: $(READY)
	$(BIN)/headwork audit $(NAMES) --strict --fresh --seeds 3

starters: $(READY)
	$(BIN)/headwork starters

pictures: $(READY)
	@set -e; for script in solutions/*/picture.py; do echo $$script; $(BIN)/python $$script; done

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
