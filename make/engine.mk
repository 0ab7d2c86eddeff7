# The engine beside Nengo's own simulator.

.PHONY: bench test-nengo

bench: $(DEV_INSTALLED) ## Time the engine against nengo.Simulator; ARGS=binding picks rows, ARGS=--write updates the docs
	@$(BIN)/python benchmarks/engine.py $(ARGS)

# Nengo's tests take their seeds from their paths, which are meant to start at its package.
SITE_PACKAGES = $(shell $(BIN)/python -c "import sysconfig; print(sysconfig.get_path('purelib'))")

test-nengo: $(DEV_INSTALLED) ## Run Nengo's own test suite on hpes.Simulator
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 -c tests/engine/nengo_suite.ini \
	  --rootdir "$(SITE_PACKAGES)" --pyargs nengo $(ARGS)
