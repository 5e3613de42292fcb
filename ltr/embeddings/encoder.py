"""A sentence encoder, pinned so that stored vectors never meet those of other weights."""

import json
import re
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ltr.errors import InputError
from ltr.index.keys import content_name
from ltr.progress import log
from ltr.storage import Array, checksum_of

_MOST_LOADED = 3
_OPTIONS = {"normalize_embeddings": True, "show_progress_bar": False}
# These models were trained with a query and a document prompt, but their files do not say so.
_KNOWN_PROMPTS = {
    r"(^|-)e5(-|$)": ("query: ", "passage: "),
    r"^ruri-v3": ("検索クエリ: ", "検索文書: "),
    r"^ruri-": ("クエリ: ", "文章: "),
}


@dataclass(frozen=True)
class Pin:
    """Everything that decides an encoder's vectors. A trained model stores it."""

    model: str  # A Hugging Face name, or the absolute path of a folder.
    revision: str  # The commit on the Hub, or a checksum of the folder.
    prompts: tuple[str, str] | None = None  # For queries and documents, in place of its own.
    adaptation: str = ""  # A checksum of the change that fine-tuning made to its weights.

    @classmethod
    def of(cls, model: str, prompts: tuple[str, str] | None = None) -> "Pin":
        """The model as it is now."""
        if Path(model).is_dir():
            return cls(str(Path(model).resolve()), _folder_checksum(Path(model)), prompts)
        return cls(*_on_the_hub(model), prompts)

    @classmethod
    def from_array(cls, stored: Array) -> "Pin":
        return cls(**json.loads(stored.tobytes()))

    def to_array(self) -> Array:
        return np.frombuffer(json.dumps(asdict(self)).encode(), np.uint8)

    @cached_property
    def identity(self) -> str:
        return content_name(asdict(self))


class Encoder:
    """Gives vectors of length 1. PyTorch and the weights are loaded when first needed."""

    def __init__(self, pin: Pin, change: Array | None = None) -> None:
        self.pin, self._change = pin, change
        self._lock = threading.Lock()  # Its tokenizer serves one thread at a time.

    @cached_property
    def network(self) -> Any:
        network = _load(self.pin)
        if self._change is not None:
            weights = adaptable_weights(network)
            ends = np.cumsum([weight.numel() for weight in weights])
            for weight, change in zip(weights, np.split(self._change, ends[:-1]), strict=True):
                weight.data += weight.new_tensor(change).view_as(weight)
        return network

    @cached_property
    def prompts(self) -> tuple[str, str]:
        """What is put before a query, and before a document."""
        if self.pin.prompts is not None:
            return self.pin.prompts
        own, default = self.network.prompts, self.network.default_prompt_name
        query = own.get("query") or own.get(default) or ""
        names = ("document", "passage", "corpus", default)
        document = next((own[name] for name in names if own.get(name)), "")
        name = Path(self.pin.model).name.lower()
        known = (pair for pattern, pair in _KNOWN_PROMPTS.items() if re.search(pattern, name))
        return (query, document) if query or document else next(known, ("", ""))

    def queries(self, texts: Sequence[str]) -> Array:
        with self._lock:
            vectors = self.network.encode_query(list(texts), prompt=self.prompts[0], **_OPTIONS)
        return np.asarray(vectors, np.float32)

    def documents(self, texts: Sequence[str]) -> Array:
        """An adapted encoder reads them at the precision in which it was trained."""
        with self._lock:
            encode = self.network.encode_document
            with low_precision() if self.pin.adaptation else nullcontext():
                vectors = encode(list(texts), prompt=self.prompts[1], **_OPTIONS)
        return np.asarray(vectors, np.float32)


_encoders: dict[str, Encoder] = {}
_encoders_lock = threading.Lock()


def encoder_for(pin: Pin, change: Array | None = None) -> Encoder:
    """The encoders used last stay loaded, so a server need not load one again after an update."""
    with _encoders_lock:
        encoder = _encoders.pop(pin.identity, None) or Encoder(pin, change)
        _encoders[pin.identity] = encoder
        for identity in list(_encoders)[:-_MOST_LOADED]:
            del _encoders[identity]
        return encoder


def adaptable_weights(network: Any) -> list[Any]:
    """All but the tables of token vectors: those are huge, and a collection uses few rows."""
    import torch

    tables = torch.nn.Embedding, torch.nn.EmbeddingBag
    layers = (layer for layer in network.modules() if not isinstance(layer, tables))
    return [weight for layer in layers for weight in layer.parameters(recurse=False)]


def low_precision() -> AbstractContextManager[Any]:
    """Compute in bfloat16 if the processor has instructions for it: about four times as fast."""
    import torch

    is_fast = torch.cpu._is_avx512_bf16_supported()
    context: AbstractContextManager[Any] = torch.autocast("cpu", torch.bfloat16, enabled=is_fast)
    return context


def _folder_checksum(folder: Path) -> str:
    files = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = [file for file in files if not any(part.startswith(".") for part in file.parts)]
    return content_name([(file.as_posix(), checksum_of(folder / file)) for file in visible])


def _on_the_hub(model: str) -> tuple[str, str]:
    """A model's full name and its latest commit, or the one in the cache when offline."""
    _require_extra()
    from huggingface_hub import hf_hub_download

    names = [model] if "/" in model else [f"sentence-transformers/{model}", model]
    errors = []
    # A plain transformer has no modules.json.
    for name, file in product(names, ("modules.json", "config.json")):
        try:
            return name, Path(hf_hub_download(name, file)).parent.name
        except (OSError, ValueError) as error:
            errors.append(error)
    raise _cannot_load(model, errors[-1])


def _load(pin: Pin) -> Any:
    _require_extra()
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    folder = Path(pin.model)
    if folder.is_absolute() and _folder_checksum(folder) != pin.revision:
        raise InputError(
            f"{folder}: this embedding model has changed or gone since training; train again "
            "with `ltr train --semantic FOLDER`, naming where it is now"
        )
    log.info("Loading the embedding model %s", pin.model)
    disable_progress_bar()
    try:
        return SentenceTransformer(
            pin.model, revision=None if folder.is_absolute() else pin.revision
        )
    except (OSError, ValueError) as error:
        raise _cannot_load(pin.model, error) from error


def _require_extra() -> None:
    if find_spec("sentence_transformers") is None:
        raise InputError(
            'embeddings need the semantic extra; run `pip install ".[semantic]"` in the checkout'
        )


def _cannot_load(model: str, error: Exception) -> InputError:
    return InputError(
        f"cannot load the embedding model {model}: {str(error).splitlines()[0]} "
        "(name a Hugging Face model or a local folder)"
    )
