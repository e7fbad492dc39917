SHELL := bash
.SHELLFLAGS := -eo pipefail -c
PYTHON ?= python3

ON_LOOPBACK := ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST $(if $(filter humble,$(ROS_DISTRO)),ROS_LOCALHOST_ONLY=1)
IN_WORKSPACE := source .venv/bin/activate && source install/setup.bash && export $(ON_LOOPBACK) &&

.PHONY: setup venv demo test lint gpu clean

setup: venv
	@source .venv/bin/activate && python -m colcon --log-base /dev/null build --paths . \
		--cmake-args --no-warn-unused-cli -Wno-dev -DBUILD_TESTING=OFF "-DCDPR_PYTHON=$(CURDIR)/.venv/bin/python" \
		"-DPython3_EXECUTABLE=$(CURDIR)/.venv/bin/python"

venv:
	@$(PYTHON) tools/create_venv.py $(EXTRAS)

demo: setup
	@$(IN_WORKSPACE) python demo/run.py out/demo

# The pytest plugins of a sourced ROS install do not load under a current pytest.
# Most tests use one core, so two processes share the files, with one thread each.
test: setup
	@$(IN_WORKSPACE) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 OMP_NUM_THREADS=1 python -m pytest -p xdist.plugin -n 2 --dist loadfile

lint: venv
	.venv/bin/python -m ruff check .
	.venv/bin/python -m ruff format --check .
	.venv/bin/python -m mypy

# Uses the Python that is active. It needs neither ROS nor, once the backbone is cached, a network.
gpu:
	$(PYTHON) -m pytest test/gpu test/training/test_physics.py
	PYTHONPATH=. $(PYTHON) benchmarks/compact.py
	PYTHONPATH=. $(PYTHON) benchmarks/diffusion.py

clean:
	rm -rf .venv build install log out
