"""Turning a SmolLM or Granite checkpoint into a 4-bit GGUF file, without torch or a compiler."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (lets NumPy read bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from tqdm import tqdm

from reflexion.core.errors import InputError
from reflexion.models.families import family_of

_SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json")
_KIND = gguf.GGMLQuantizationType


class Bar(tqdm):  # type: ignore[type-arg]
    """A progress bar that shows on a terminal alone, and only for work that takes a while."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options.pop("name", None)
        options.update(disable=None, delay=0.5, leave=False)
        super().__init__(*args, **options)


def to_gguf(repository: str, names: list[str], download: Callable[[str], Path], out: Path) -> None:
    """Write the repository's checkpoint to `out`. One of another family is refused before its weights are fetched."""
    shards = [name for name in names if re.fullmatch(r"model(-\d+-of-\d+)?\.safetensors", name)]
    refusal = InputError(
        f"{repository} has no GGUF file and is no SmolLM or Granite 3 chat model; name a repository with GGUF files"
    )
    if not shards or not set(_SETTINGS) <= set(names):
        raise refusal
    config, tokenizer, chat = (json.loads(download(name).read_bytes()) for name in _SETTINGS)
    family = family_of(config, tokenizer)
    template = family and family.chat_template(chat.get("chat_template"))
    if not family or not template:
        raise refusal

    writer = gguf.GGUFWriter(out, config["model_type"])
    writer.add_name(repository)
    _describe_network(writer, config)
    _describe_tokenizer(writer, config, tokenizer)
    writer.add_tokenizer_pre(family.splitter)
    writer.add_chat_template(template)
    # All of these families name their tensors as Llama does.
    gguf_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in _tensors([download(shard) for shard in shards]):
        target = gguf_names.get_name(name, try_suffixes=[".weight"])
        if target is None:
            raise refusal
        if ".attn_q." in target or ".attn_k." in target:
            tensor = _interleave(tensor, config["hidden_size"] // config["num_attention_heads"])
        if tensor.ndim == 1:
            kind = _KIND.F32
        elif target.startswith("blk."):
            kind = _KIND.Q4_0
        else:
            kind = _KIND.Q8_0
        writer.add_tensor(target, gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    fields: dict[str, Callable[[Any], None]] = {
        "vocab_size": writer.add_vocab_size,
        "max_position_embeddings": writer.add_context_length,
        "num_hidden_layers": writer.add_block_count,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
        # Only Granite has these.
        "attention_multiplier": writer.add_attention_scale,
        "embedding_multiplier": writer.add_embedding_scale,
        "residual_multiplier": writer.add_residual_scale,
        "logits_scaling": writer.add_logit_scale,
    }
    for name, add in fields.items():
        if name in config:
            add(config[name])


def _describe_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    texts = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = dict.fromkeys(texts, gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        texts[added["id"]] = added["content"]
        if added["special"]:
            kinds[added["id"]] = gguf.TokenType.CONTROL
        else:
            kinds[added["id"]] = gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list([texts[number] for number in range(len(texts))])
    writer.add_token_types([kinds[number] for number in range(len(texts))])
    writer.add_token_merges(
        [" ".join(pair) if isinstance(pair, list) else pair for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _tensors(shards: list[Path]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    for shard in shards:
        with safe_open(shard, "np") as file:
            for name in Bar(file.keys(), desc="Converting to 4 bits", unit=" tensors"):
                yield name, file.get_tensor(name).astype(np.float32)


def _interleave(weights: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """A checkpoint rotates the two halves of each head against each other; llama.cpp rotates neighbouring rows."""
    row = np.arange(len(weights))
    place = row % head_size
    return weights[row - place + place // 2 + place % 2 * (head_size // 2)]
