# The search beside Optuna's and random search.

.PHONY: bench-search

bench-search: $(DEV_INSTALLED) ## Compare search methods (half an hour; resumes); ARGS="--repeats 3"
	@$(BIN)/python benchmarks/efficiency.py $(ARGS)
