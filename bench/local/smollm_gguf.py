"""Downloads a SmolLM2 model from its publisher, and writes it as a 4-bit GGUF file.

llama.cpp's own converter needs PyTorch, and is not in its conda package.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (it teaches numpy bfloat16)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import safe_open

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.CONTROL if n in special else gguf.TokenType.NORMAL for n in range(size)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[number] for number in range(size)])
    writer.add_token_types(kinds)
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def interleave(weights: Any, heads: int) -> Any:
    """llama.cpp rotates neighbouring dimensions, where Transformers rotates the two halves."""
    halves = weights.reshape(heads, 2, weights.shape[0] // heads // 2, -1)
    return halves.swapaxes(1, 2).reshape(weights.shape)


def convert(folder: Path, target: Path) -> None:
    config = json.loads((folder / "config.json").read_text())
    heads, shared_heads = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(shared_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_tokenizer(writer, folder, config["vocab_size"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(folder / "model.safetensors", "np") as tensors:
        for name in tensors.keys():  # noqa: SIM118 (it is no dict)
            weights = tensors.get_tensor(name).astype(np.float32)
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                weights = interleave(weights, heads if "q_proj" in name else shared_heads)
            kinds = gguf.GGMLQuantizationType
            # Four bits halve the time of a run. The embeddings also give the output, and keep eight.
            kind = kinds.Q8_0 if "embed" in name else kinds.Q4_0 if weights.ndim == 2 else kinds.F32
            own_name = names.get_name(name, try_suffixes=[".weight"])
            writer.add_tensor(own_name, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    name, target = sys.argv[1], Path(sys.argv[2])
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        snapshot_download(f"HuggingFaceTB/{name}", allow_patterns=FILES, local_dir=scratch)
        convert(Path(scratch), Path(scratch) / target.name)
        (Path(scratch) / target.name).rename(target)


if __name__ == "__main__":
    main()
