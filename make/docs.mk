.PHONY: docs

docs: $(DEV_INSTALLED) ## Rewrite the API reference, and the tutorial's output and pictures
	$(BIN)/python make/api_reference.py > docs/api.md
	$(BIN)/python make/tutorial.py --write
