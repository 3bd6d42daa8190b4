PYTHON ?= python3
# The images' names, and the program that builds and pushes them.
REGISTRY ?= localhost
TAG ?= $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
DOCKER ?= docker

BIN := $(CURDIR)/.venv/bin
# Some versions of make look commands up on the PATH that they were started with, so `env` does it.
IN_VENV := env PATH="$(BIN):$$PATH"
PYTEST := $(IN_VENV) pytest $(PYTEST_FLAGS)

.PHONY: help install demo test lint test-local test-cluster test-e2e images operator-image trainer-image push generate pins

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1\t\2/p' Makefile | expand -t 14

install: .venv/.installed ## Set up .venv

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or later: set PYTHON.")'
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable '.[trainer,onnx,dev]'
	touch $@

demo: install ## Evolve a network for handwritten digits, without a cluster
	$(IN_VENV) evosearch run manifests/examples/01-digits.yaml

test: lint test-local test-cluster test-e2e ## All four below; -j3 overlaps them

lint: install ## ruff, mypy and import-linter
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/lint-imports
	.venv/bin/mypy

test-local: install ## The tests that need no cluster
	nice $(PYTEST) -m 'not cluster'

test-cluster: install ## The operator as a process, against a real cluster
	hack/with-cluster $(PYTEST) -m cluster --ignore tests/e2e

test-e2e: install ## Both images and the chart, on a real cluster
	hack/with-cluster $(PYTEST) tests/e2e

# A cluster that is given must serve the two in turn.
ifdef EVOSEARCH_TEST_KUBECONFIG
.NOTPARALLEL:
endif

images: operator-image trainer-image ## Build REGISTRY/evosearch-operator:TAG and REGISTRY/evosearch-trainer:TAG

operator-image:
	$(DOCKER) build $(BUILD_FLAGS) --file operator/Dockerfile --tag $(REGISTRY)/evosearch-operator:$(TAG) .

trainer-image:
	$(DOCKER) build $(BUILD_FLAGS) --file trainer-image/Dockerfile --tag $(REGISTRY)/evosearch-trainer:$(TAG) .

push: images ## Build and push them
	$(DOCKER) push $(REGISTRY)/evosearch-operator:$(TAG)
	$(DOCKER) push $(REGISTRY)/evosearch-trainer:$(TAG)

generate: install ## Write the CRDs, the field reference and manifests/install.yaml
	.venv/bin/python hack/generate.py
	text=$$(hack/render-install) && printf '%s\n' "$$text" >manifests/install.yaml

pins: ## Write the versions in .venv to constraints.txt
	{ echo '# The tested versions, written by `make pins`.'; .venv/bin/pip freeze --all --exclude pip --exclude-editable | sed 's/+.*//'; } >constraints.txt
