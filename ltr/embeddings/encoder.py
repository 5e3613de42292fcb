"""A sentence encoder, pinned so that stored vectors never meet those of other weights."""

import json
import re
import threading
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ltr.errors import InputError
from ltr.index.keys import content_name
from ltr.progress import log
from ltr.storage import Array, checksum_of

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

    @classmethod
    def of(cls, model: str) -> "Pin":
        """The model as it is now."""
        if Path(model).is_dir():
            return cls(str(Path(model).resolve()), _folder_checksum(Path(model)))
        return cls(*_on_the_hub(model))

    @classmethod
    def from_array(cls, stored: Array) -> "Pin":
        return cls(**json.loads(stored.tobytes()))

    def to_array(self) -> Array:
        return np.frombuffer(json.dumps(asdict(self)).encode(), np.uint8)


class Encoder:
    """Gives vectors of length 1. PyTorch and the weights are loaded when first needed."""

    def __init__(self, pin: Pin) -> None:
        self.pin = pin
        self.identity = content_name(asdict(pin))
        self._lock = threading.Lock()  # Its tokenizer serves one thread at a time.

    @cached_property
    def network(self) -> Any:
        return _load(self.pin)

    @cached_property
    def prompts(self) -> tuple[str, str]:
        """What is put before a query, and before a document."""
        own = self.network.prompts
        query = own.get("query") or own.get(self.network.default_prompt_name) or ""
        names = ("document", "passage", "corpus", self.network.default_prompt_name)
        document = next((own[name] for name in names if own.get(name)), "")
        name = Path(self.pin.model).name.lower()
        known = (pair for pattern, pair in _KNOWN_PROMPTS.items() if re.search(pattern, name))
        return (query, document) if query or document else next(known, ("", ""))

    def query(self, text: str) -> Array:
        # One at a time, because the padding in a batch would change the last digits.
        vector: Array = self._encode([text], is_query=True)[0]
        return vector

    def documents(self, texts: Sequence[str]) -> Array:
        return self._encode(texts, is_query=False)

    def _encode(self, texts: Sequence[str], *, is_query: bool) -> Array:
        with self._lock:
            encode = self.network.encode_query if is_query else self.network.encode_document
            prompt = self.prompts[0 if is_query else 1]
            vectors = encode(
                list(texts), prompt=prompt, normalize_embeddings=True, show_progress_bar=False
            )
        return np.asarray(vectors, np.float32)


@lru_cache(maxsize=4)
def encoder_for(pin: Pin) -> Encoder:
    return Encoder(pin)


def _folder_checksum(folder: Path) -> str:
    files = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = [file for file in files if not any(part.startswith(".") for part in file.parts)]
    return content_name([(file.as_posix(), checksum_of(folder / file)) for file in visible])


def _on_the_hub(model: str) -> tuple[str, str]:
    """A model's full name and its latest commit, or the one in the cache when offline."""
    _require_extra()
    from huggingface_hub import hf_hub_download

    name = model if "/" in model else f"sentence-transformers/{model}"
    errors = []
    for file in ("modules.json", "config.json"):  # A plain transformer has only the second.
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
            f"{folder}: this embedding model has changed or gone since training; run `ltr train`"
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
