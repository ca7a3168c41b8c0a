PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint kafka prometheus stack bench install

demo: $(READY)  ## Monitor a made-up platform
	$(BIN)/feedskew demo --no-serve

test: $(READY)  ## Run the tests
	$(BIN)/pytest --numprocesses 3 --dist loadfile

lint: $(READY)  ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka:  ## Run a broker on 127.0.0.1:9092 (needs Java 17 and Maven)
	$(PYTHON) deploy/local_kafka.py

prometheus: $(READY)  ## Run Prometheus on 127.0.0.1:9090, scraping 127.0.0.1:9753
	$(BIN)/python deploy/prepare.py .prometheus http://127.0.0.1:9090 127.0.0.1:9753
	cd .prometheus && prometheus --config.file=prometheus.yml --storage.tsdb.path=data \
		--web.listen-address=127.0.0.1:9090

stack: $(READY)  ## Run Kafka, two workers, the demo source and Prometheus
	$(BIN)/python -m deploy.stack

bench: $(READY)  ## Measure the figures in docs/performance.md
	$(BIN)/python -m benchmarks
	for part in producers audit calibration experiment simulation reading drift; do \
		$(BIN)/python -m benchmarks.$$part || exit; \
	done

install: $(READY)  ## Create .venv

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
