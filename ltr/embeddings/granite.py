"""The default encoder: downloaded once, converted to 8 bits, and run by CTranslate2."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from ltr.errors import DamagedError, InputError
from ltr.parallel import cores, map_threads, start_thread
from ltr.progress import log, progress
from ltr.storage import Array, Arrays, check_folder, discard, is_intact, staged_folder

NAME = "ibm-granite/granite-embedding-107m-multilingual"
REVISION = "d6cffd338414d6a1c1f5decfad5fec62eebc90d5"
MOST_TOKENS = 128  # Stored models rely on this, so another value needs another pin.

_WEIGHTS, _PIECES = "model.safetensors", "sentencepiece.bpe.model"
_CHECKSUMS = {_WEIGHTS: [214000232, "2f4ef67572771f2b"], _PIECES: [5069051, "a30f67b347a5ee70"]}
# All but the last two are for sentence-transformers, which adapts the encoder.
_FILES = (
    *("config.json", "modules.json", "1_Pooling/config.json", "sentence_bert_config.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", _PIECES, _WEIGHTS),
)
_DOWNLOAD_BYTES = 228_000_000
_SECONDS_OF_SILENCE = 5
_MOST_ADAPTED = 8
_DIMENSIONS, _TOKENS_A_BATCH = 384, 400
_WORDS = "embeddings.word_embeddings.weight"
_START, _END, _UNKNOWN = 0, 2, 3


class Unavailable(InputError):
    """The encoder is not on this machine, and cannot be downloaded."""


class Granite:
    """`adaptation` names the `change` that fine-tuning made to the weights."""

    def __init__(self, prompts: tuple[str, str], adaptation: str, change: Array | None) -> None:
        import ctranslate2
        from sentencepiece import SentencePieceProcessor

        self._prompts, folder = prompts, converted(adaptation, change)
        self._network = ctranslate2.Encoder(str(folder), inter_threads=cores(), intra_threads=1)
        self._pieces = SentencePieceProcessor(model_proto=(folder / _PIECES).read_bytes())

    def encode(self, texts: Sequence[str], *, are_queries: bool) -> Array:
        """Padding would change a vector's last digits, so a batch holds texts of one length."""
        tokens = [self._tokens(self._prompts[0 if are_queries else 1] + text) for text in texts]
        batches = []
        by_length = sorted(range(len(texts)), key=lambda text: -len(tokens[text]))
        for length, group in groupby(by_length, lambda text: len(tokens[text])):
            members, size = list(group), _TOKENS_A_BATCH // length
            batches += [members[start : start + size] for start in range(0, len(members), size)]
        vectors = np.empty((len(texts), _DIMENSIONS), np.float32)

        def run(batch: list[int]) -> None:
            states = self._network.forward_batch([tokens[text] for text in batch])
            vectors[batch] = np.asarray(states.last_hidden_state)[:, 0]

        map_threads(run, batches)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def _tokens(self, text: str) -> list[int]:
        # XLM-RoBERTa numbers the pieces from 1 higher than SentencePiece, whose 0 is unknown.
        pieces = self._pieces.encode(text.encode(errors="replace"))[: MOST_TOKENS - 2]
        return [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]


def is_copy(folder: Path) -> bool:
    """Whether a user's folder holds this very model."""
    return all(is_intact(folder / name, checksum) for name, checksum in _CHECKSUMS.items())


def converted(adaptation: str = "", change: Array | None = None) -> Path:
    """The folder of the 8-bit model, which all workspaces share. It is made if need be."""
    folder = _cache() / (f"adapted-{adaptation}" if adaptation else "int8")
    if not _is_whole(folder):
        source = original()
        try:
            with staged_folder(folder) as staging:
                _convert(source, change, staging)
        except (OSError, InputError) as error:
            raise _unavailable(error) from error
        # Each training can adapt the encoder anew. An old one can be made again from its model.
        for old in sorted(_cache().glob("adapted-*"), key=os.path.getmtime)[:-_MOST_ADAPTED]:
            discard(old)
    return folder


def original(copy: Path | None = None) -> Path:
    """The folder of the model as published. It is taken from `copy`, or downloaded, only once."""
    from http.client import HTTPException

    from huggingface_hub.constants import HF_HUB_CACHE

    in_hub_cache = Path(HF_HUB_CACHE, f"models--{NAME.replace('/', '--')}", "snapshots", REVISION)
    if all((in_hub_cache / name).exists() for name in _FILES) and is_copy(in_hub_cache):
        return in_hub_cache
    if not _is_whole(folder := _cache() / "original"):
        try:
            with staged_folder(folder) as staging:
                (staging / "1_Pooling").mkdir()
                if copy:
                    for name in filter(lambda name: (copy / name).exists(), _FILES):
                        shutil.copyfile(copy / name, staging / name)
                else:
                    _download(staging)
                if not is_copy(staging):
                    raise OSError("the files that arrived are not the model's")
        except (OSError, ValueError, HTTPException, InputError) as error:
            raise _unavailable(error) from error
    return folder


def _cache() -> Path:
    from huggingface_hub.constants import HF_ASSETS_CACHE

    return Path(HF_ASSETS_CACHE, "ltr", REVISION)


def _is_whole(folder: Path) -> bool:
    """A damaged folder is deleted, so that it can be made again."""
    if not folder.exists():  # Another process may be about to finish it.
        return False
    try:
        check_folder(folder)
    except (DamagedError, OSError):
        with suppress(OSError):
            discard(folder)
        return False
    return True


def _unavailable(error: Exception) -> Unavailable:
    return Unavailable(
        f"cannot get the encoder {NAME} ({getattr(error, 'reason', error)}); try again online, "
        "or name a copy of it with `ltr train --semantic FOLDER`"
    )


def _download(folder: Path) -> None:
    """The hub's own client retries, and waits as long as the HF_HUB_* variables say."""
    from huggingface_hub.constants import ENDPOINT, HF_HUB_OFFLINE

    if HF_HUB_OFFLINE:
        raise OSError("HF_HUB_OFFLINE is set")
    with progress("Downloading the encoder", _DOWNLOAD_BYTES) as advance:
        for name in _FILES:
            response = _open(f"{ENDPOINT}/{NAME}/resolve/{REVISION}/{name}")
            if name == _WEIGHTS:
                log.info("Downloading the encoder (228 MB) to %s, once for all sites.", _cache())
            with response, (folder / name).open("wb") as file:
                while chunk := response.read(1 << 18):
                    advance(file.write(chunk))
                if response.length:
                    raise OSError("the connection broke")


def _open(url: str) -> Any:
    """A socket's timeout does not cover the name look-up, and starts again for each address."""
    from urllib.request import urlopen

    response = Future[Any]()

    def connect() -> None:
        try:
            response.set_result(urlopen(url, timeout=2 * _SECONDS_OF_SILENCE))
        except Exception as error:
            response.set_exception(error)

    start_thread(connect).join(_SECONDS_OF_SILENCE)
    if not response.done():
        raise TimeoutError("the hub does not answer")
    return response.result()


def is_adaptable(name: str) -> bool:
    """A change holds the weights with these names, in the names' order."""
    return "_embeddings" not in name and "pooler" not in name


def _weights(source: Path, change: Array | None) -> Arrays:
    import ml_dtypes  # noqa: F401  It teaches NumPy bfloat16.
    from safetensors.numpy import load_file

    stored = load_file(source / _WEIGHTS)
    weights = {name: w if name == _WORDS else w.astype(np.float32) for name, w in stored.items()}
    if change is not None:
        add_change([weights[name] for name in sorted(weights) if is_adaptable(name)], change)
    return weights


def add_change(weights: Sequence[Array], change: Array) -> None:
    """Add a flat `change` to these arrays, in place."""
    ends = np.cumsum([weight.size for weight in weights])
    for weight, part in zip(weights, np.split(change, ends[:-1]), strict=True):
        weight += part.reshape(weight.shape)


def _set_matrix(spec: Any, matrix: Array) -> None:
    """Round it to 8 bits in parts. CTranslate2 would take a gigabyte to do the whole at once."""
    spec.weight, spec.weight_scale = np.empty(matrix.shape, np.int8), np.empty(len(matrix), "f4")
    for rows in np.array_split(np.arange(len(matrix)), 50):
        part = matrix[rows].astype(np.float32)
        spec.weight_scale[rows] = 127 / np.maximum(np.abs(part).max(axis=1), 1e-30)
        spec.weight[rows] = np.rint(part * spec.weight_scale[rows, None])


def _convert(source: Path, change: Array | None, folder: Path) -> None:
    """CTranslate2's own converter needs PyTorch."""
    from ctranslate2 import specs

    weights = _weights(source, change)

    def set_norm(spec: Any, name: str) -> None:
        spec.gamma, spec.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def set_linear(spec: Any, *names: str) -> None:
        _set_matrix(spec, np.concatenate([weights[f"{name}.weight"] for name in names]))
        spec.bias = np.concatenate([weights[f"{name}.bias"] for name in names])

    encoder = specs.TransformerEncoderSpec(
        6, 12, pre_norm=False, activation=specs.Activation.GELU, layernorm_embedding=True
    )
    _set_matrix(encoder.embeddings[0], weights[_WORDS])
    encoder.scale_embeddings = False
    # Positions start at row 2, and every token is of the first type.
    positions, types = (f"embeddings.{k}_embeddings.weight" for k in ("position", "token_type"))
    encoder.position_encodings.encodings = weights[positions][2:] + weights[types][0]
    set_norm(encoder.layernorm_embedding, "embeddings.LayerNorm")
    for number, layer in enumerate(encoder.layer):
        name, attention = f"encoder.layer.{number}", layer.self_attention
        inputs = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        set_linear(attention.linear[0], *inputs)
        set_linear(attention.linear[1], f"{name}.attention.output.dense")
        set_norm(attention.layer_norm, f"{name}.attention.output.LayerNorm")
        set_linear(layer.ffn.linear_0, f"{name}.intermediate.dense")
        set_linear(layer.ffn.linear_1, f"{name}.output.dense")
        set_norm(layer.ffn.layer_norm, f"{name}.output.LayerNorm")
    model = specs.TransformerEncoderModelSpec(encoder)
    # Tokens are given as numbers. Names for them would only take memory, and time to load.
    model.register_vocabulary([""] * len(weights[_WORDS]))
    model.config.unk_token, model.config.layer_norm_epsilon = "", 1e-12
    model.validate()
    model.save(str(folder))
    shutil.copyfile(source / _PIECES, folder / _PIECES)
