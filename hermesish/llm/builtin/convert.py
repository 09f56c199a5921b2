"""Safetensors to GGUF with numpy alone, for when no GGUF file can be downloaded."""

import json
from base64 import b64decode
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from hermesish.llm.types import Json

Floats = NDArray[np.float32]

_PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe"}
# These lose the most at four bits.
_AT_LEAST_Q8 = ("token_embd", "attn_v")
# The quantiser makes several copies of what it is given, so a large matrix goes in parts.
_ROWS_AT_ONCE = 8192


def convert(folder: Path, target: Path, quantization: str) -> None:
    """`quantization` is Q8_0 or Q4_0."""
    config, tokenizer, tokenizer_config = (
        json.loads((folder / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    is_bert = config["model_type"] == "bert"
    writer = gguf.GGUFWriter(target, config["model_type"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantization}"])
    if is_bert:
        _describe_bert(writer, config, tokenizer)
    else:
        _describe_llama(writer, config, tokenizer, tokenizer_config)
    architecture = gguf.MODEL_ARCH[config["model_type"].upper()]
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    shards = sorted(folder.glob("*.safetensors"))
    for source, tensor in chain.from_iterable(map(_tensors, shards)):
        name = names.get_name(source, try_suffixes=(".weight", ".bias"))
        if name is None or source.startswith("pooler."):
            continue
        if source.endswith("q_proj.weight"):
            tensor = _pair_rotation(tensor, config["num_attention_heads"])
        elif source.endswith("k_proj.weight"):
            tensor = _pair_rotation(tensor, config["num_key_value_heads"])
        if tensor.ndim == 2 and not name.startswith(("position_embd", "token_types")):
            is_sensitive = any(part in name for part in _AT_LEAST_Q8)
            kind = gguf.GGMLQuantizationType["Q8_0" if is_sensitive else quantization]
            writer.add_tensor(name, _quantized(tensor, kind), raw_dtype=kind)
        else:
            writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _quantized(tensor: Floats, kind: gguf.GGMLQuantizationType) -> NDArray[np.uint8]:
    parts = np.split(tensor, range(_ROWS_AT_ONCE, len(tensor), _ROWS_AT_ONCE))
    return np.concatenate([gguf.quantize(part, kind) for part in parts])


def _describe_llama(writer: gguf.GGUFWriter, config: Json, tokenizer: Json, extra: Json) -> None:
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    added = tokenizer["added_tokens"]
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(vocabulary, key=vocabulary.get)
    # A control token is never shown, so <tool_call> and its like must be user-defined.
    kinds = {
        token["content"]: gguf.TokenType["CONTROL" if token["special"] else "USER_DEFINED"]
        for token in added
    }
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if template := extra.get("chat_template"):
        writer.add_chat_template(template)


def _describe_bert(writer: gguf.GGUFWriter, config: Json, tokenizer: Json) -> None:
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    pieces = tokenizer["model"]["vocab"]
    ids = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType["CONTROL" if piece in ids else "NORMAL"] for piece, _ in pieces]
    kinds[tokenizer["model"]["unk_id"]] = gguf.TokenType.UNKNOWN
    padding = range(config["vocab_size"] - len(pieces))
    writer.add_tokenizer_model("t5")
    writer.add_tokenizer_pre("default")
    writer.add_token_list([piece for piece, _ in pieces] + [f"[PAD{n}]" for n in padding])
    writer.add_token_scores([float(score) for _, score in pieces] + [-1e4 for _ in padding])
    writer.add_token_types(kinds + [gguf.TokenType.UNUSED for _ in padding])
    writer.add_precompiled_charsmap(b64decode(tokenizer["normalizer"]["precompiled_charsmap"]))
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_add_space_prefix(True)
    writer.add_remove_extra_whitespaces(True)
    writer.add_bos_token_id(ids["<s>"])
    writer.add_pad_token_id(ids["<pad>"])
    writer.add_eos_token_id(ids["</s>"])
    writer.add_unk_token_id(ids["<unk>"])
    writer.add_add_bos_token(True)
    writer.add_add_eos_token(True)


def _tensors(path: Path) -> Iterator[tuple[str, Floats]]:
    # Read by hand because the safetensors package cannot give BF16 to numpy.
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_size))
        for name, entry in header.items():
            if name == "__metadata__" or entry["dtype"] not in ("BF16", "F32"):
                continue
            start, end = entry["data_offsets"]
            file.seek(8 + header_size + start)
            data = file.read(end - start)
            if entry["dtype"] == "BF16":
                values = (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
            else:
                values = np.frombuffer(data, np.float32)
            yield name, values.reshape(entry["shape"])


def _pair_rotation(weights: Floats, heads: int) -> Floats:
    """Hugging Face rotates the two halves of each head; llama.cpp rotates neighbouring pairs."""
    rows, columns = weights.shape
    halves = weights.reshape(heads, 2, rows // heads // 2, columns)
    return halves.swapaxes(1, 2).reshape(rows, columns)
