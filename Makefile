# make demo    set up, and run the demo (ARGS="--out frame.png" passes options)
# make test    set up, and run the linters and every test (ARGS goes to pytest)
# make quick   the same without the slow tests
# make lock    update requirements/lock.txt after a change of dependencies

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
LOCK := requirements/lock.txt
# CUDA's packages are large, and of use to the demo only where NVIDIA's driver is.
DEMO_EXTRAS := viewer,opencl$(shell command -v nvidia-smi >/dev/null && echo ,cuda)

export PYTHON
.PHONY: demo test quick lint lock demo-packages test-packages
.NOTPARALLEL:

demo: demo-packages .venv/demo-ready
	$(BIN)/crossbuf demo $(ARGS)

test: lint
	$(BIN)/pytest $(ARGS)

quick: lint
	$(BIN)/pytest -m "not slow" $(ARGS)

lint: test-packages .venv/test-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --custom-compile-command "make lock" \
		--extra viewer --extra opencl pyproject.toml $(wildcard requirements/*.in) --output-file $(LOCK)

demo-packages:
	@scripts/system-packages requirements/apt-demo.txt

test-packages:
	@scripts/system-packages $(wildcard requirements/apt-*.txt)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/demo-ready: pyproject.toml $(LOCK) | $(BIN)/pip
	@echo "Installing crossbuf[$(DEMO_EXTRAS)] into .venv"
	@$(INSTALL) --constraint $(LOCK) --editable ".[$(DEMO_EXTRAS)]"
	@touch $@

.venv/test-ready: pyproject.toml $(LOCK) requirements/unlocked.txt | $(BIN)/pip
	@echo "Installing crossbuf, $(LOCK) and torch into .venv"
	@$(INSTALL) --requirement $(LOCK) --editable .
	@$(INSTALL) --requirement requirements/unlocked.txt
	@touch $@
