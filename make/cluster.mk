# Searches across processes and machines. `make mongo` starts a server for this machine alone; to
# use another, set HPES_STORE in the environment, where no process list shows its password.

MONGO_PORT ?= 27017
MONGO_DATA ?= trials/mongo
MONGO = $(PYTHON) make/mongo.py
ON_MONGO = HPES_STORE="$${HPES_STORE:-mongodb://127.0.0.1:$(MONGO_PORT)/hpes}"

.PHONY: mongo mongo-install mongo-stop worker search-distributed bench-distributed

mongo-install: ## Make sure that there is a mongod: the one on PATH, or conda-forge's in .tools/
	@$(MONGO) install

mongo: ## Start MongoDB on this machine, with its data in trials/mongo
	@$(MONGO) start "$(MONGO_DATA)" $(MONGO_PORT)

mongo-stop: ## Stop it
	@$(MONGO) stop "$(MONGO_DATA)"

worker: $(INSTALLED) ## Take trials from it, or from HPES_STORE, until Ctrl-C
	@$(ON_MONGO) $(BIN)/hpes worker $(ARGS)

search-distributed: $(INSTALLED) $(if $(value HPES_STORE),,mongo) ## Search on it, here and on every worker
	@$(ON_MONGO) $(BIN)/hpes search $(CONFIG) $(ARGS)

# hyperopt's own Mongo layer runs only on pymongo 3, so it gets an environment to itself.
HYPEROPT_PEER := .tools/hyperopt-peer

bench-distributed: $(INSTALLED) mongo-install $(HYPEROPT_PEER)/.installed ## Time workers beside hyperopt's own
	@$(BIN)/python benchmarks/distributed.py --peer $(HYPEROPT_PEER)/bin/python $(ARGS)

$(HYPEROPT_PEER)/.installed:
	$(PYTHON) -m venv $(HYPEROPT_PEER)
	$(HYPEROPT_PEER)/bin/pip install --quiet --disable-pip-version-check hyperopt==0.3.0 pymongo==3.13.0
	@touch $@
