"""Downloads from a loopback hub, and the conversion of a very small sharded model."""

import hashlib
import json

import gguf
import numpy as np
import pytest

from hermesish.llm.builtin.catalog import CHAT_MODELS
from hermesish.llm.builtin.download import DownloadFailed, download

_, SMALL, SMOL, _ = CHAT_MODELS


@pytest.fixture
def weights(hub, tmp_path):
    data = np.random.default_rng(0).bytes(25_000_000)
    hub.files[SMALL.path.name] = tmp_path / "weights"
    hub.files[SMALL.path.name].write_bytes(data)
    hub.etags[SMALL.path.name] = hashlib.sha256(data).hexdigest()
    return data


async def fetch(entry):
    await download(entry, lambda _: None, None)


async def test_a_broken_download_resumes(hub, weights):
    hub.breaks_at = 15_000_000
    with pytest.raises(DownloadFailed, match="the download resumes"):
        await fetch(SMALL)
    hub.breaks_at = None
    await fetch(SMALL)
    assert hub.ranges[-1] >= 10_000_000
    assert SMALL.path.read_bytes() == weights
    assert not SMALL.path.with_suffix(".partial").exists()


async def test_a_damaged_download_is_never_used(hub, weights):
    hub.etags[SMALL.path.name] = "0" * 64
    with pytest.raises(DownloadFailed, match="arrived damaged"):
        await fetch(SMALL)
    assert not SMALL.path.exists()


def safetensors(name, tensor):
    entry = {"dtype": "F32", "shape": tensor.shape, "data_offsets": [0, tensor.nbytes]}
    header = json.dumps({name: entry}).encode()
    return len(header).to_bytes(8, "little") + header + tensor.tobytes()


async def test_when_the_gguf_is_refused_the_makers_shards_are_converted(hub, tmp_path):
    matrix = np.linspace(-1, 1, 4 * 32, dtype=np.float32).reshape(4, 32)
    shards = {
        "model.embed_tokens.weight": "model-1.safetensors",
        "model.layers.0.mlp.up_proj.weight": "model-2.safetensors",
    }
    sizes = "num_hidden_layers num_attention_heads num_key_value_heads bos_token_id eos_token_id"
    config = dict.fromkeys(sizes.split(), 1) | {
        "model_type": "smollm3",
        "max_position_embeddings": 64,
        "hidden_size": 32,
        "intermediate_size": 4,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1e4,
    }
    added = [
        {"id": 2, "content": "<|im_end|>", "special": True},
        {"id": 3, "content": "<tool_call>", "special": False},
    ]
    tokenizer = {"model": {"vocab": {"a": 0, "b": 1}, "merges": ["a b"]}, "added_tokens": added}
    documents = {
        "config.json": config,
        "tokenizer.json": tokenizer,
        "tokenizer_config.json": {},
        "model.safetensors.index.json": {"weight_map": shards},
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    files |= {shard: safetensors(name, matrix) for name, shard in shards.items()}
    for name, data in files.items():
        hub.files[name] = tmp_path / name
        hub.files[name].write_bytes(data)
    await fetch(SMOL)
    assert hub.asked[0] == ("HEAD", "SmolLM3-Q4_K_M.gguf")
    model = gguf.GGUFReader(SMOL.path)
    assert {tensor.name: tensor.tensor_type.name for tensor in model.tensors} == {
        "token_embd.weight": "Q8_0",
        "blk.0.ffn_up.weight": "Q4_0",
    }
    for tensor in model.tensors:
        assert np.allclose(gguf.dequantize(tensor.data, tensor.tensor_type), matrix, atol=0.13)
    kinds = model.fields["tokenizer.ggml.token_type"].contents()
    assert kinds[2:] == [gguf.TokenType.CONTROL, gguf.TokenType.USER_DEFINED]
