# A real language model on this machine: SmolLM2 on llama.cpp. It needs Python 3 and a C++ compiler.
.PHONY: loop-local bench-local

LOCAL := .tools/local/bin/python

$(LOCAL):
	python3 -m venv .tools/local
	.tools/local/bin/pip install cmake ninja gepa==0.1.4 gguf huggingface_hub safetensors ml_dtypes || { rm -rf .tools/local; exit 1; }

loop-local: build $(LOCAL)
	$(LOCAL) bench/local/loop.py $(SIFTLOOP) $(ARGS)

bench-local: $(LOCAL)
	$(CARGO) build --release --locked -p siftloop -p siftloop-rewriter --bin siftloop --example propose
	$(LOCAL) bench/local/compare.py $(SIFTLOOP) $(TARGET)/release/examples/propose $(ARGS)
