"""Fine-tuning an encoder on a collection's own questions and answers."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_features

from ltr.embeddings.encoder import Pin, adaptable_weights, has_extra, load_network
from ltr.embeddings.questions import passages_of
from ltr.index.keys import content_name
from ltr.index.reader import Index
from ltr.progress import log, progress
from ltr.storage import Array, Arrays

Pair = tuple[str, list[str]]  # A question, and the passages of its answer.

MOST_PAIRS = 3_000
_FEWEST_PAIRS = 100
_HELD_OUT_EVERY = 10
_LEAST_T = 1.65  # The gain on held-out pairs must be this many standard errors.
_EPOCHS = 2
_BATCH = 48
_TEXTS_A_PASS = 16
_LEARNING_RATE = 1e-4
_WARM_UP_STEPS = 5
_SHARPNESS = 20.0  # Cosines are multiplied by this before the softmax.
# With instructions for it, bfloat16 is about four times as fast. Without them it is slower.
_HAS_BFLOAT16 = get_host_cpu_features().get("avx512bf16", False)


def adapt(index: Index, sample: Array, pin: Pin, seconds: float) -> Array | None:
    """The change to the encoder's weights, or None if it does not win on held-out pairs.

    The result is kept with the index, so training again on the same text does not repeat this.
    """
    if seconds == 0:
        return None
    if not has_extra():
        log.warning("The encoder is not adapted to this site, which needs the semantic extra.")
        return None
    if len(pairs := _pairs(index, sample)) < _FEWEST_PAIRS:
        log.info("Under %d questions have an answer, so the encoder is not adapted.", _FEWEST_PAIRS)
        return None

    def build() -> Arrays:
        network = load_network(pin)
        held_out = pairs[::_HELD_OUT_EVERY]
        training = [pair for place, pair in enumerate(pairs) if place % _HELD_OUT_EVERY]
        before = _reciprocal_ranks(network, pin, held_out)
        change = _fine_tune(network, pin, training, seconds)
        after = _reciprocal_ranks(network, pin, held_out)
        wins = np.mean(after - before) > _LEAST_T * np.std(after - before) / len(held_out) ** 0.5
        quality = np.array([before.mean(), after.mean()])
        return {"quality": quality, "change": change if wins else change[:0]}

    name = content_name([pin.identity, seconds, pairs])
    adapted = index.cache(f"adapted-{name}", build)
    log.info(
        "Held-out questions find their own answers with an MRR of %.3f before adapting the "
        "encoder, and %.3f after. %s",
        *adapted["quality"],
        "The adapted one is used."
        if len(adapted["change"])
        else "That is no clear gain, so the original one is used.",
    )
    return adapted["change"] if len(adapted["change"]) else None


def _pairs(index: Index, docs: Array) -> list[Pair]:
    """A question and its answer or, where it has none, its title and its body."""
    pairs: dict[str, Pair] = {}
    for row in index.questions(docs).itertuples():
        title, body, answer = str(row.title), str(row.body), str(row.best_answer)
        asked, answered = (f"{title} {body}", answer) if answer.strip() else (title, body)
        if asked.strip() and answered.strip():
            # A repeated answer is used once. Otherwise it would count as wrong for itself.
            pairs.setdefault(answered, (passages_of(asked)[0], passages_of(answered)))
    return list(pairs.values())


def _reciprocal_ranks(network: Any, pin: Pin, pairs: Sequence[Pair]) -> Array:
    """Of each question's own answer, among the answers of all `pairs`."""
    import torch

    with torch.no_grad():
        cosines = _cosines(network, pin, [(q, passages[0]) for q, passages in pairs]).cpu().numpy()
    ranks = len(pairs) - (cosines < cosines.diagonal()[:, None]).sum(axis=1)
    return np.asarray(1 / ranks)


def _fine_tune(network: Any, pin: Pin, pairs: Sequence[Pair], seconds: float) -> Array:
    """Teach each question to prefer its own answer to the others in its batch, and the reverse."""
    import torch

    weights = adaptable_weights(network, pin)
    if not weights:
        return np.empty(0, np.float16)
    for layer in network.modules():
        if hasattr(layer, "set_attn_implementation"):
            layer.set_attn_implementation("eager")  # On a processor, its gradient is twice as fast.
    start = torch.nn.utils.parameters_to_vector(weights).detach()
    network.eval().requires_grad_(False)  # No dropout: it is slow on a processor.
    optimiser = torch.optim.AdamW([weight.requires_grad_() for weight in weights], fused=True)
    random = np.random.default_rng(0)
    epochs = (random.permutation(len(pairs)) for _ in range(_EPOCHS))
    batches = [batch for epoch in epochs for batch in np.array_split(epoch, len(pairs) // _BATCH)]
    deadline = time.monotonic() + seconds
    with progress("Adapting the encoder", len(batches)) as advance:
        for step, batch in enumerate(batches):
            # The rate falls to 0 with the steps that are left, or with the time if that is short.
            left = min(1 - step / len(batches), 2 * (deadline - time.monotonic()) / seconds)
            if left <= 0:
                log.info("Adapting ran out of time after %d of %d steps.", step, len(batches))
                break
            optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(
                left, (step + 1) / _WARM_UP_STEPS
            )
            _loss(network, pin, [pairs[place] for place in batch], random).backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.step()
            optimiser.zero_grad()
            advance(1)
    change: Array = (torch.nn.utils.parameters_to_vector(weights) - start).detach().cpu().numpy()
    return change.astype(np.float16)


def _loss(network: Any, pin: Pin, pairs: Sequence[Pair], random: np.random.Generator) -> Any:
    import torch
    from torch.nn.functional import cross_entropy

    # The start of an answer says most, so it is taken half of the time.
    drawn = [(q, own[random.integers(len(own)) * random.integers(2)]) for q, own in pairs]
    scores = _SHARPNESS * _cosines(network, pin, drawn)
    right = torch.arange(len(pairs), device=scores.device)
    return (cross_entropy(scores, right) + cross_entropy(scores.T, right)) / 2


def _cosines(network: Any, pin: Pin, pairs: Sequence[tuple[str, str]]) -> Any:
    """Of each question with each passage."""
    sides = zip(zip(*pairs, strict=True), pin.prompts or ("", ""), strict=True)
    questions, passages = (_embed(network, texts, prompt) for texts, prompt in sides)
    return questions @ passages.T


def _embed(network: Any, texts: Sequence[str], prompt: str) -> Any:
    """Vectors with gradients. Texts of similar length go together, to save on padding."""
    import torch
    from sentence_transformers.util import batch_to_device

    order, parts = np.argsort([len(text) for text in texts], kind="stable"), []
    for part in np.array_split(order, -(-len(texts) // _TEXTS_A_PASS)):
        tokens = network.preprocess([texts[place] for place in part], prompt=prompt)
        with torch.autocast("cpu", torch.bfloat16, enabled=_HAS_BFLOAT16):
            parts.append(network(batch_to_device(tokens, network.device))["sentence_embedding"])
    return torch.nn.functional.normalize(torch.cat(parts).float()[np.argsort(order)])
