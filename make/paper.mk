# The paper. Table 3 uses MNIST once `make mnist` has fetched it, or if MNIST names a folder.

MNIST ?= $(wildcard mnist)
REPRODUCE = $(BIN)/reproduce-paper $(if $(MNIST),--mnist "$(MNIST)") $(ARGS)
EXHIBITS := fig1 fig2 fig3 fig4 fig5 table1 table2 table3 agreement talk-bcm talk-sparsity talk-pes

.PHONY: reproduce-paper bench-paper mnist $(EXHIBITS)

reproduce-paper: $(INSTALLED) ## Redo the paper into paper/; or one part: make fig1 … fig5, table1 … table3
	@$(REPRODUCE)

$(EXHIBITS): $(INSTALLED)
	@$(REPRODUCE) --only $@

mnist: $(INSTALLED) ## Download MNIST into mnist/ and verify it
	@$(BIN)/python -m hpes.cli.research.mnist "$(or $(MNIST),mnist)" $(ARGS)

bench-paper: $(INSTALLED) ## After reproduce-paper: how long it would have taken on nengo.Simulator
	@$(BIN)/python benchmarks/paper_on_nengo.py $(ARGS)
