# Beyond the paper. Each target resumes its studies, prints its findings and draws into beyond/.

BEYOND := beyond-binding beyond-scaling beyond-rules beyond-digits

.PHONY: beyond $(BEYOND)

beyond: $(BEYOND) ## All of docs/beyond.md; or one part: beyond-binding, -scaling, -rules, -digits

$(BEYOND): beyond-%: $(INSTALLED)
	@$(BIN)/python -m hpes.cli.research.beyond $* $(if $(MNIST),--mnist "$(MNIST)") $(ARGS)
