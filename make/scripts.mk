# Whole runs of other people's models, and of one large one.

.PHONY: bench-scripts bench-large

bench-scripts: $(DEV_INSTALLED) ## Run folders of Nengo scripts on both simulators; ARGS=FOLDER
	@$(BIN)/python benchmarks/scripts.py $(ARGS)

bench-large: $(DEV_INSTALLED) ## Time a 600,000-neuron nengo-spa model on one thread and on two
	@$(BIN)/python benchmarks/large_model.py $(ARGS)
