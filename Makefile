# make demo      set up, and run the demo (ARGS="--out frame.png" passes options)
# make test      set up, and run the linters and every test (ARGS goes to pytest)
# make quick     the same without the slow tests
# make native    compile the extension in place, as the targets above do when its source changes
# make soak      the long runs: leaks, every fault on every route, the sanitizers
# make vm        dma-bufs and rusticl's sharing with OpenGL, in an emulated machine
# make hardware  on a machine with a GPU: offline, in under 10 minutes, leaving one report
# make lock      update requirements/lock.txt after a change of dependencies

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Many tests wait on a timeout or another process, so it takes three workers to fill two cores.
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder
LOCK := requirements/lock.txt
NO_DEPS := requirements/without-dependencies.txt
# CUDA's packages are large, and of use to the demo only where NVIDIA's driver is.
DEMO_EXTRAS := viewer,opencl$(shell command -v nvidia-smi >/dev/null && echo ,cuda)

export PYTHON
.PHONY: demo test quick soak vm hardware lint native windows lock demo-packages test-packages
.NOTPARALLEL:

demo: demo-packages .venv/demo-ready
	@$(BIN)/python -m tools.native 2>/dev/null || true
	$(BIN)/crossbuf demo $(ARGS)

test: lint native windows
	$(PYTEST) $(ARGS)
	@$(BIN)/python -m tests.windows.wine --say-if-left-out

quick: lint native
	$(PYTEST) -m "not slow" $(ARGS)

soak: test-packages .venv/test-ready native
	$(BIN)/pytest -s -o python_files='soak_*.py' tests/soak $(ARGS)

vm: demo-packages .venv/test-ready native
	@scripts/system-packages requirements/vm-apt.txt
	$(BIN)/python -m tests.vm $(ARGS)

native: | $(BIN)/pip
	$(BIN)/python -m tools.native

# It installs nothing, so it takes the Python that the machine has unless there is a .venv.
hardware:
	$(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON)) -m tests.hardware $(ARGS)

lint: test-packages .venv/test-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32
	$(BIN)/mypy --platform darwin
	$(BIN)/lint-imports

# Wine's Debian packages are for x86-64 only, and a failure to get them stops only CI.
windows: .venv/test-ready
	@[ "$$(uname -m)" != x86_64 ] || scripts/system-packages requirements/windows-apt.txt || [ -z "$$CI" ]

lock: | $(BIN)/pip
	@$(INSTALL) uv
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

.venv/test-ready: pyproject.toml $(LOCK) requirements/unlocked.txt $(NO_DEPS) | $(BIN)/pip
	@echo "Installing crossbuf, $(LOCK) and torch into .venv"
	@$(INSTALL) --constraint $(LOCK) uv
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirement $(LOCK) --editable .
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --requirement $(NO_DEPS)
	@$(INSTALL) --requirement requirements/unlocked.txt
# It has the same import name as arrayfire.
	@$(INSTALL) --no-deps --upgrade --target .venv/arrayfire-py \
		arrayfire-py==0.1.0 arrayfire-binary-python-wrapper==0.8.0
	@touch $@
