PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
UV := $(shell command -v uv 2>/dev/null)
INSTALL := $(if $(UV),$(UV) pip install --quiet --python $(BIN)/python,$(BIN)/python -m pip install --quiet --no-compile)
# Compiling these would take 100 MB, and most of their modules are never imported.
SELDOM_USED := litellm|openai|boto3|botocore|pip|setuptools|huggingface_hub|tests
COMPILE := $(BIN)/python -m compileall -qq -j0 -x 'site-packages.*/($(SELDOM_USED))/' $(VENV)/lib hermesish || true

.PHONY: run test lint format reference clean

run: $(VENV)/.installed
	@$(BIN)/hermesish $(ARGS)

# Three workers keep two cores busy, as tests often wait for a child process or a screen.
test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 3 --dist loadgroup $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict hermesish
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

reference: $(VENV)/.installed-dev
	$(BIN)/python -m tests.support.reference

clean:
	rm -rf $(VENV) .cache

$(BIN)/python:
ifeq ($(UV),)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "hermesish needs Python 3.11 or newer. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)"; exit 1; }
	@$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); exit 1; }
else
	@$(UV) venv --quiet --seed --python '$(if $(filter file,$(origin PYTHON)),>=3.11,$(PYTHON))' $(VENV)
endif

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	@echo "Installing hermesish into $(VENV). This takes a minute or two, once."
	@$(INSTALL) -e .
	@$(COMPILE)
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	@echo "Installing hermesish and its development tools into $(VENV)."
	@$(INSTALL) -e '.[dev]'
	@$(COMPILE)
	@touch $@ $(VENV)/.installed
