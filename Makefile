PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TREE := build/tree

.PHONY: install dev browser demo test test-slow test-live lint format schema bench rivals submit constraints clean

install: $(VENV)/.installed
dev: $(VENV)/.dev

$(VENV)/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@

demo: install
	rm -rf runs/demo runs/demo-tools
	$(BIN)/sagebench run examples/demo-tools.yaml --strategy walks --out runs/demo-tools
	$(BIN)/sagebench report runs/demo-tools -o runs/demo-tools.html
	$(BIN)/sagebench run examples/demo.yaml --out runs/demo
	$(BIN)/sagebench report runs/demo -o runs/demo.html

# The pages are tested in a real browser: the machine's Chromium, or else one that this installs.
browser: dev
	@command -v chromium chromium-browser google-chrome >/dev/null \
	  || { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq chromium >/dev/null; } \
	  || $(BIN)/playwright install chromium

# Some tests wait for Ray or a browser, so three processes suit two cores. Under PYTHONDONTWRITEBYTECODE, each of
# them and each command that they start would compile the source again.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 3 --dist loadgroup --no-loadscope-reorder

test: dev browser
	$(PYTEST) $(ARGS)

# The long repetitions and walk-throughs, and the second pass on Ray of tests marked `also_on_ray`.
test-slow: dev browser
	$(PYTEST) -m slow $(ARGS)

# make test-live LIVE_URL=http://127.0.0.1:8080/v1 LIVE_MODEL=name [LIVE_KEY_ENV=VARIABLE] [LIVE_MAX_TOKENS=300]
test-live: dev
	LIVE_URL='$(LIVE_URL)' LIVE_MODEL='$(LIVE_MODEL)' LIVE_KEY_ENV='$(LIVE_KEY_ENV)' $(BIN)/pytest -m live -s

# mypy does not follow setuptools' package-dir mapping, so it reads a tree of links with the installed shape.
lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(TREE) && mkdir -p $(TREE)/sagebench
	ln -s $(CURDIR)/app/* $(addprefix $(CURDIR)/,analysis cluster engine scenarios) $(TREE)/sagebench/
	MYPYPATH=$(TREE) $(BIN)/mypy --strict -p sagebench

format: dev
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

# The JSON Schema for editors, after a change to engine/procedure/schema.py.
schema: install
	$(BIN)/python -m sagebench.scenarios.authoring.editor_schema > scenarios/authoring/scenario.schema.json

bench: dev
	$(BIN)/python -m benchmarks $(ARGS)

# Optional: with these installed, `make bench` measures them too.
rivals:
	$(PYTHON) -m venv .venv-rivals
	.venv-rivals/bin/pip install --quiet inspect-ai litellm openai

# make submit SWEEP=sweep.yaml ADDRESS=http://head:8265 OUT=s3://bucket/run
submit: install
	$(BIN)/sagebench submit '$(SWEEP)' --address '$(ADDRESS)' --out '$(OUT)' $(ARGS)

constraints: dev
	$(BIN)/pip freeze --exclude-editable > constraints.txt

clean:
	rm -rf build dist *.egg-info .hypothesis .mypy_cache .pytest_cache .ruff_cache
