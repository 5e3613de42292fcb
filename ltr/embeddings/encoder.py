"""A sentence encoder, pinned so that stored vectors never meet those of other weights."""

import json
import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ltr.embeddings import granite
from ltr.errors import InputError
from ltr.index.keys import content_name
from ltr.progress import log
from ltr.storage import Array, checksum_of

_MOST_LOADED = 3
_encoders: dict[str, "Encoder"] = {}
_encoders_lock = threading.Lock()
# These models were trained with a query and a document prompt, but their files do not say so.
_KNOWN_PROMPTS = {
    r"(^|-)e5(-|$)": ("query: ", "passage: "),
    r"^ruri-v3": ("検索クエリ: ", "検索文書: "),
    r"^ruri-": ("クエリ: ", "文章: "),
}
_E5_INSTRUCTION = "Instruct: Given a question, retrieve passages that answer the question\nQuery: "


@dataclass(frozen=True)
class Pin:
    """Everything that decides an encoder's vectors. A trained model stores it."""

    model: str  # A Hugging Face name, or the absolute path of a folder.
    revision: str  # The commit on the Hub, or a checksum of the folder.
    prompts: tuple[str, str] | None = None  # For queries and documents. Old pins may lack them.
    adaptation: str = ""  # A checksum of the change that fine-tuning made to its weights.
    is_default: bool = False  # Whether CTranslate2 runs it, and not sentence-transformers.

    @classmethod
    def of(cls, model: str) -> "Pin":
        """The model as it is now, for sentence-transformers to run."""
        if Path(model).is_dir():
            return cls(str(Path(model).resolve()), _folder_checksum(Path(model)))
        return cls(*_on_the_hub(model))

    @classmethod
    def from_array(cls, stored: Array) -> "Pin":
        return cls(**json.loads(stored.tobytes()))

    def to_array(self) -> Array:
        return np.frombuffer(json.dumps(asdict(self)).encode(), np.uint8)

    @cached_property
    def identity(self) -> str:
        return content_name(asdict(self))


DEFAULT = Pin(granite.NAME, granite.REVISION, ("", ""), is_default=True)


def pin_for(model: str, prompts: tuple[str, str] | None = None) -> Pin:
    """The pin of the model that a user names for training. It says which prompts are in use."""
    if granite.is_copy(Path(model)):
        granite.original(copy=Path(model))
    elif model != granite.NAME:
        pin = Pin.of(model)
        name = Path(pin.model).name.lower().replace("_", "-")
        guess = (_E5_INSTRUCTION, "") if re.search("e5-.*instruct", name) else _guess_prompts(name)
        prompts = prompts or _own_prompts(load_network(pin)) or guess
        log.warning(
            "The encoder's prompts are %r for a query and %r for a document. If its model card "
            "says otherwise, give --query-prompt and --document-prompt.",
            *prompts,
        )
        return replace(pin, prompts=prompts)
    return replace(DEFAULT, prompts=prompts or DEFAULT.prompts)


class Encoder:
    """Gives vectors of length 1, whichever library runs it. Safe to share between threads."""

    def __init__(self, pin: Pin, change: Array | None = None) -> None:
        self.pin, self.change = pin, change
        self._engine = (
            granite.Granite(pin.prompts or ("", ""), pin.adaptation, change)
            if pin.is_default
            else _Transformer(pin, change)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return encoder_for, (self.pin, self.change)

    def query(self, text: str) -> Array:
        return np.asarray(self._engine.encode([text], are_queries=True)[0])

    def documents(self, texts: Sequence[str]) -> Array:
        return self._engine.encode(texts, are_queries=False)


class _Transformer:
    """Any model that sentence-transformers can run."""

    def __init__(self, pin: Pin, change: Array | None) -> None:
        self._network, self._lock = load_network(pin), threading.Lock()
        self._prompts = (
            pin.prompts or _own_prompts(self._network) or _guess_prompts(Path(pin.model).name)
        )
        if change is not None:
            device = self._network.device
            weights = adaptable_weights(self._network.cpu(), pin)
            granite.add_change([weight.detach().numpy() for weight in weights], change)
            self._network.to(device)

    def encode(self, texts: Sequence[str], *, are_queries: bool) -> Array:
        encode = self._network.encode_query if are_queries else self._network.encode_document
        prompt = self._prompts[0 if are_queries else 1]
        with self._lock:  # Its tokenizer serves one thread at a time.
            vectors = encode(
                list(texts), prompt=prompt, normalize_embeddings=True, show_progress_bar=False
            )
        return np.asarray(vectors, np.float32)


def encoder_for(pin: Pin, change: Array | None = None) -> Encoder:
    """The encoders used last stay loaded, so a server need not load one again after an update."""
    with _encoders_lock:
        encoder = _encoders.pop(pin.identity, None) or Encoder(pin, change)
        _encoders[pin.identity] = encoder
        for identity in list(_encoders)[:-_MOST_LOADED]:
            del _encoders[identity]
        return encoder


def has_extra() -> bool:
    return all(find_spec(name) for name in ("torch", "sentence_transformers"))


def load_network(pin: Pin) -> Any:
    """The model in sentence-transformers, in single precision and without any adaptation."""
    _require_extra()
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    folder = granite.original() if pin.is_default else Path(pin.model)
    if folder.is_absolute() and not pin.is_default and _folder_checksum(folder) != pin.revision:
        raise InputError(
            f"{folder}: this embedding model has changed or gone since training; train again "
            "with `ltr train --semantic FOLDER`, naming where it is now"
        )
    disable_progress_bar()
    name, revision = (str(folder), None) if folder.is_absolute() else (pin.model, pin.revision)
    load = partial(SentenceTransformer, name, revision=revision, model_kwargs={"dtype": "float32"})
    try:
        try:  # A model that has been downloaded needs no network.
            network = load(local_files_only=True)
        except (OSError, ValueError):
            _load_tokenizer(name, revision)
            network = load()
    except (OSError, ValueError, ImportError) as error:
        raise _cannot_load(pin.model, error) from error
    if pin.is_default:
        network.max_seq_length = granite.MOST_TOKENS
    return network.float()


def _load_tokenizer(name: str, revision: str | None) -> None:
    """Raises if the tokenizer needs another package, which sentence-transformers does not say."""
    from transformers import AutoTokenizer

    with suppress(OSError, ValueError):
        AutoTokenizer.from_pretrained(name, revision=revision)


def adaptable_weights(network: Any, pin: Pin) -> list[Any]:
    """All but the tables of token vectors: those are huge, and a collection uses few rows."""
    import torch

    if pin.is_default:
        return [w for name, w in sorted(network.named_parameters()) if granite.is_adaptable(name)]
    tables = torch.nn.Embedding, torch.nn.EmbeddingBag
    layers = (layer for layer in network.modules() if not isinstance(layer, tables))
    return [weight for layer in layers for weight in layer.parameters(recurse=False)]


def _own_prompts(network: Any) -> tuple[str, str] | None:
    own, default = network.prompts, network.default_prompt_name
    query = own.get("query") or own.get(default) or ""
    document = next((own[n] for n in ("document", "passage", "corpus", default) if own.get(n)), "")
    return (query, document) if query or document else None


def _guess_prompts(name: str) -> tuple[str, str]:
    known = (pair for pattern, pair in _KNOWN_PROMPTS.items() if re.search(pattern, name.lower()))
    return next(known, ("", ""))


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


def _require_extra() -> None:
    if not has_extra():
        raise InputError(
            'this encoder needs the semantic extra; run `pip install ".[semantic]"` in the checkout'
        )


def _cannot_load(model: str, error: Exception) -> InputError:
    return InputError(
        f"cannot load the embedding model {model}: {str(error).strip().splitlines()[0]} "
        "(name a Hugging Face model or a local folder)"
    )
