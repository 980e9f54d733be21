# Keys, the report contract and the scorer.
.PHONY: validate validate-keys contract check-contract-scorer-drift

validate validate-keys: build
	$(SIFTLOOP) validate

contract: build
	$(SIFTLOOP) contract --write

check-contract-scorer-drift: build
	$(SIFTLOOP) contract
