.PHONY: dataset install-protocol-sift

# Forges dataset/ again, after a change to a scenario or to the forge.
dataset: build
	rm -rf $(TARGET)/starter
	$(SIFTLOOP) forge --out $(TARGET)/starter
	rm -rf dataset/keys/case-* dataset/evidence/case-*
	cp -R $(TARGET)/starter/dataset .
	rm -rf $(TARGET)/starter

install-protocol-sift: build
	$(SIFTLOOP) install --from protocol-sift
