# `make demo` and `make test` do all the set-up that they need.
PYTHON ?= python3
BIN := .venv/bin
# The idle threads of OpenBLAS would spin in each of the tests' processes.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --dist loadfile --no-loadscope-reorder
NODE_PEERS := tests/programs/foxglove/node_modules tests/programs/vda5050/node_modules
ROS_PEERS := .venv/ros/jazzy/installed .venv/ros/kilted/installed
FIRMWARE_TOOLS := cc avr-gcc /usr/share/arduino/hardware/arduino/avr /usr/include/simavr

# Without bytecode, each of the tests' several hundred processes would compile hil anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all benchmark lint setup lock

demo: setup
	@tools/install-system-packages mosquitto || true
	@$(BIN)/hil demo

# Tests on the wall clock run apart, because on an overloaded machine a run rightly disarms its devices.
test: setup $(NODE_PEERS) $(ROS_PEERS)
	@tools/install-system-packages mosquitto mosquitto_sub ip nsenter openssl node chromium $(FIRMWARE_TOOLS)
	$(PYTEST) -n 3 -m "not realtime and not thorough"
	$(PYTEST) -n 2 -m "realtime and not thorough"

test-all: test
	$(PYTEST) -n 3 -m "thorough and not realtime"
	$(PYTEST) -n 2 -m "thorough and realtime"

# Over an hour, on a machine with nothing else to do. docs/evidence.md has the figures.
benchmark: setup $(ROS_PEERS)
	@tools/install-system-packages mosquitto
	@for script in tools/benchmark_*.py; do echo "== $$script"; $(BIN)/python $$script || exit; done

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed .venv/kernels

.venv/installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "hil needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || tools/install-system-packages python3-venv
	@echo "Installing the Python packages of requirements.lock into .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --no-deps --requirement requirements.lock
	@$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@

# numba notices a change to a kernel's own file, but not to a subroutine that the kernel calls from another.
.venv/kernels: $(shell grep -rl --include='*.py' hil.core.kernel hil) hil/core/kernel.py hil/core/dynamics.py hil/core/geometry/arcs.py | .venv/installed
	@find hil -name '*.nb[ic]' -delete
	@touch $@

%/node_modules: %/package-lock.json
	@tools/install-system-packages node npm
	npm ci --prefix $* --ignore-scripts --no-audit --no-fund
	@touch $@

# Real rclpy, as a peer for the tests. Each release needs an environment of its own.
.venv/ros/%/installed: tests/programs/ros2/%.lock
	@echo "Installing rclpy of ROS 2 $* into $(@D)"
	@$(PYTHON) -m venv --clear $(@D)
	@$(@D)/bin/pip install --quiet --no-deps --requirement $<
	@touch $@

# After a change to the dependencies in pyproject.toml. It needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --all-extras --group dev \
		pyproject.toml --output-file requirements.lock
