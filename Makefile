PYTHON ?= python3
PROFILE ?= quick
BIN := .venv/bin
DATA := $(or $(TYPHOON_SAMPLES),data)
REAL_TIME := --fixes $(DATA)/tracks/real-time-2011-2024.csv.gz
AGENCIES := --guidance $(DATA)/guidance/agencies-2011-2024.csv.gz

.PHONY: study test publish lab setup weights blend bench

study: setup
	@$(BIN)/typhoon run $(PROFILE)

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

publish: setup
	@$(BIN)/typhoon publish runs/$(PROFILE) $(if $(filter quick atlantic,$(PROFILE)),--tables-only)

# Rebuilds what ships in typhoon_utils/weights. It needs the data of docs/steernet.md.
weights: setup
	$(BIN)/python -m typhoon_utils.models.steernet_shipped $(DATA)
	$(BIN)/python benchmarks/basins.py $(DATA)
	$(MAKE) blend
	$(BIN)/python benchmarks/chances.py 2023 2024 > reports/chance_steernet.csv
	$(BIN)/python benchmarks/chances.py 2023 2024 $(REAL_TIME) > reports/chance_steernet_real_time.csv
	$(BIN)/python benchmarks/chances.py 2023 2024 $(REAL_TIME) $(AGENCIES) > reports/chance_blend.csv

# Refits the shipped blend, which leaves out its run's SteerNet, and publishes its tables. See docs/blend.md.
blend: setup
	$(BIN)/typhoon run blend
	$(BIN)/python -c "import typhoon_utils as tu; blend = tu.load_model('blend', run='runs/blend'); blend.base = None; \
		tu.save_model(blend, 'typhoon_utils/weights/blend.npz')"
	cp runs/blend/tables/blend_*.csv reports/blend/

bench: setup
	$(BIN)/python benchmarks/run.py
	$(BIN)/python benchmarks/scale.py

lab: setup
	$(BIN)/jupyter lab notebooks

setup: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
