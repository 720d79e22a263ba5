PYTHON ?= python3
CORES ?= all
# More arguments for the command, such as ARGS="--configfile studies/muellner2024-enmf.yaml".
ARGS ?=
# MovieLens 1M for `make bench`: its folder or its zip. The default is the workflow's download,
# or the copy that the tests use.
ML_1M ?= $(firstword $(wildcard results/_downloads/ml-1m.zip ../shared/data/ml-1m))
BIN := .venv/bin

.PHONY: run setup test quick lint bench bench-recbole bench-lenskit bench-limits bench-scaling \
	bench-central bench-attacks bench-first-study bench-by_time bench-hybrid bench-release \
	bench-search bench-serving

run: setup
	$(BIN)/noisyrec run --cores $(CORES) $(ARGS)

setup: .venv/installed

.venv/installed: pyproject.toml envs/requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement envs/requirements.txt --editable .
	touch $@

.venv/lenskit: .venv/installed envs/lenskit.txt
	$(BIN)/python -m pip install --quiet --no-deps --requirement envs/lenskit.txt
	touch $@

test: setup .venv/lenskit
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

quick: setup .venv/lenskit
	$(BIN)/pytest --numprocesses auto -m "not slow" $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

bench: bench-recbole bench-lenskit

bench-recbole: setup
	$(BIN)/python benchmarks/epochs.py $(if $(ML_1M),--ml-1m "$(ML_1M)") $(ARGS)

bench-lenskit: setup .venv/lenskit
	$(BIN)/python benchmarks/classic.py $(if $(ML_1M),--ml-1m "$(ML_1M)")

bench-limits: setup
	$(BIN)/python benchmarks/limits.py $(if $(ML_1M),--ml-1m "$(ML_1M)")

bench-scaling: setup
	$(BIN)/python benchmarks/scaling.py $(ARGS)

bench-central: setup
	$(BIN)/python benchmarks/central.py $(if $(ML_1M),--ml-1m "$(ML_1M)") $(ARGS)

bench-attacks: setup
	$(BIN)/python benchmarks/attacks.py $(if $(ML_1M),--ml-1m "$(ML_1M)") $(ARGS)

bench-first-study: setup
	$(BIN)/python benchmarks/first_study.py $(ARGS)

bench-by_time bench-hybrid bench-release bench-search bench-serving: bench-%: setup
	$(BIN)/python benchmarks/$*.py $(ARGS)
