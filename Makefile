PYTHON ?= python3
UV := .uv/bin/uv
RUN := .venv/bin

.PHONY: demo serve test lint bench

demo: $(UV)
	$(UV) sync --quiet --frozen --inexact --no-dev
	$(RUN)/lielearn demo

serve: $(UV)
	$(UV) sync --quiet --frozen --inexact --no-dev
	$(RUN)/lielearn serve

test: lint
	$(RUN)/pytest -n 2 --dist loadfile

lint: .venv/.dev
	$(RUN)/ruff check .
	$(RUN)/ruff format --check .
	$(RUN)/mypy

bench: .venv/.dev
	$(RUN)/python -m benchmarks

.venv/.dev: $(UV) uv.lock
	$(UV) sync --quiet --frozen
	touch $@

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv
