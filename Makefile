PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint kafka prometheus bench install

demo: $(READY)  ## Monitor a made-up platform
	$(BIN)/feedskew demo --no-serve

test: $(READY)  ## Run the tests
	$(BIN)/pytest

lint: $(READY)  ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka:  ## Run a broker on 127.0.0.1:9092 (needs Java 17 and Maven)
	$(PYTHON) deploy/local_kafka.py

prometheus:  ## Run Prometheus on 127.0.0.1:9090, scraping 127.0.0.1:9753
	prometheus --config.file=deploy/prometheus.yml --storage.tsdb.path=.prometheus \
		--web.listen-address=127.0.0.1:9090

bench: $(READY)  ## Measure the figures in docs/performance.md
	$(BIN)/python -m benchmarks

install: $(READY)  ## Create .venv

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
