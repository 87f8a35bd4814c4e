"""Convert a SmolLM2 folder (bf16 safetensors) to an f16 GGUF. Needs only numpy and gguf.

usage: smollm2_to_gguf.py MODEL_DIR OUT.gguf
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np

src, out = Path(sys.argv[1]), sys.argv[2]
config, tokenizer, tokenizer_config = (
    json.loads((src / f"{name}.json").read_text()) for name in ("config", "tokenizer", "tokenizer_config")
)
heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]

writer = gguf.GGUFWriter(out, "llama")
writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_head_count(heads)
writer.add_head_count_kv(kv_heads)
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

vocab = tokenizer["model"]["vocab"]
tokens = sorted(vocab, key=vocab.get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)
writer.add_chat_template(tokenizer_config["chat_template"])

raw = (src / "model.safetensors").read_bytes()
body = 8 + int.from_bytes(raw[:8], "little")
index = json.loads(raw[8:body])
index.pop("__metadata__", None)
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, entry in index.items():
    assert entry["dtype"] == "BF16", entry
    start, end = entry["data_offsets"]
    # A bf16 is the upper half of an f32.
    bits = np.frombuffer(raw[body + start : body + end], "<u2").astype(np.uint32) << 16
    tensor = bits.view(np.float32).reshape(entry["shape"])
    groups = {"q_proj": heads, "k_proj": kv_heads}.get(name.split(".")[-2])
    if groups:
        # The checkpoint stores each head's rotary halves apart; llama.cpp wants them interleaved.
        tensor = tensor.reshape(groups, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    gguf_name = names.get_name(name, try_suffixes=(".weight",))
    assert gguf_name, name
    writer.add_tensor(gguf_name, tensor.astype(np.float16 if tensor.ndim > 1 else np.float32))

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
