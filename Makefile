PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test install

demo: .venv/train.installed
	$(BIN)/backstamp demo

test: .venv/dev.installed .venv-mlserver/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q

install: .venv/dev.installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

# A real model server for the tests. It needs an older protobuf, so it lives apart. It declares
# Python 3.12 as its newest, but runs on ours.
.venv-mlserver/installed:
	$(PYTHON) -m venv .venv-mlserver
	.venv-mlserver/bin/python -m pip install --quiet --prefer-binary --ignore-requires-python "mlserver>=1.7"
	touch $@
