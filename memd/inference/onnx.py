"""A sentence embedding model run in this process by ONNX Runtime.

Each run uses one thread, and batches run side by side: that scales better than threads inside
a run, and nothing spins while the daemon is idle.
"""

import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, Self

import anyio
import numpy as np
from anyio import to_thread
from numpy.typing import NDArray

from memd.errors import Invalid
from memd.inference.embedder import Embedded, Vectors, unit_rows
from memd.inference.prefixes import Prefixes
from memd.inference.vocabulary import Vocabulary
from memd.text.sentences import sentences

MODEL_FILES = tuple(
    f"{folder}{stem}.onnx"
    for stem in ("model_quantized", "model_int8", "model_quint8_avx2", "model")
    for folder in ("onnx/", "")
)
CONFIG_FILES = (
    "1_Pooling/config.json",
    "config_sentence_transformers.json",
    "sentence_bert_config.json",
)
_BATCH_TEXTS = 4  # A step has about 32 texts, so a larger batch would be largely padding.
_BATCH_TOKENS = 768  # Bounds the memory of a run, which grows with the square of a text's length.
_SHARE_BATCHES = 8
_MAX_THREADS = 4
_POOLED_TOKENS = {"mean": slice(None), "cls": slice(1), "lasttoken": slice(-1, None)}


class _Window(NamedTuple):
    row: int
    ids: list[int]
    sentence_edges: list[int]
    """Where in `ids` each sentence of the text starts, and where the last ends."""


class _Pooled(NamedTuple):
    """What one window adds to its text."""

    row: int
    vector: Vectors
    """As long as the window is."""
    sentences: Vectors | None


class _Sums:
    """The vectors of texts and of their sentences, added up window by window."""

    def __init__(self, readable: list[float], sentence_counts: list[int], dimensions: int) -> None:
        self._readable = np.array(readable, np.float32)
        self._texts = np.zeros((len(readable), dimensions), np.float32)
        self._sentences = [np.zeros((count, dimensions), np.float32) for count in sentence_counts]
        self._has_sentences = True

    def add(self, windows: Iterable[_Pooled]) -> None:
        for window in windows:
            self._texts[window.row] += window.vector
            if window.sentences is None:
                self._has_sentences = False
            else:
                self._sentences[window.row] += window.sentences

    def embedded(self) -> Embedded:
        parts = list(map(unit_rows, self._sentences)) if self._has_sentences else None
        return Embedded(unit_rows(self._texts), self._readable, parts)


def model_file(folder: Path) -> Path | None:
    """The folder's ONNX file, int8 for choice."""
    return next((folder / name for name in MODEL_FILES if (folder / name).is_file()), None)


class OnnxEmbedder:
    """Making one blocks, so do it in a thread."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        try:
            self._vocabulary = Vocabulary(folder / "tokenizer.json")
            self._session = Session(folder)
            pooling, usage, limits = (_read_config(folder / file) for file in CONFIG_FILES)
            self._pooling = _pooling_mode(pooling)
        except (OSError, ValueError) as error:
            raise Invalid(f"{folder} must hold tokenizer.json and an ONNX model: {error}") from None
        prompts = usage.get("prompts") or {}
        text_prefix = prompts.get("document") or prompts.get("passage")
        self.prefixes = Prefixes(prompts.get("query") or "", text_prefix or "")
        self._max_tokens: int = min(limits.get("max_seq_length") or 256, 512)
        self.dimensions: int = self._run([self._vocabulary.encode("a", framed=True)]).shape[-1]
        threads = min(_usable_cores(), _MAX_THREADS)
        self._batch_threads = anyio.CapacityLimiter(threads)
        self._query_threads = anyio.CapacityLimiter(threads + 1)

    def for_queries(self) -> Self:
        other = copy(self)
        other.prefixes = Prefixes(self.prefixes.query, self.prefixes.query)
        return other

    async def embed(self, texts: Sequence[str]) -> Embedded:
        limiter = self._batch_threads
        if len(texts) == 1:
            return await to_thread.run_sync(
                self._embed_one, texts[0], self.prefixes.text, limiter=limiter
            )
        windows, sums = await to_thread.run_sync(
            self._tokenize, texts, self.prefixes.text, limiter=limiter
        )

        async def add(share: list[list[_Window]]) -> None:
            # Pooled here: in the thread, each small product would wait for the interpreter's lock.
            states = await to_thread.run_sync(self._run_all, share, limiter=limiter)
            for batch, own in zip(share, states, strict=True):
                sums.add(self._pool(batch, own))

        # A thread gets several batches at once, so that it need not wait for a busy event loop.
        batches = list(_batches(windows))
        shares = min(len(batches), max(int(limiter.total_tokens), len(batches) // _SHARE_BATCHES))
        async with anyio.create_task_group() as tasks:
            for first in range(shares):
                tasks.start_soon(add, batches[first::shares])
        return sums.embedded()

    async def embed_query(self, text: str) -> Embedded:
        limiter = self._query_threads
        return await to_thread.run_sync(self._embed_one, text, self.prefixes.query, limiter=limiter)

    def _embed_one(self, text: str, prompt: str) -> Embedded:
        windows, sums = self._tokenize([text], prompt)
        for batch in _batches(windows):
            sums.add(self._pool(batch, *self._run_all([batch])))
        return sums.embedded()

    def _tokenize(self, texts: Sequence[str], prompt: str) -> tuple[list[_Window], _Sums]:
        """Each text as equal windows that fit the model, and where to add up their vectors."""
        vocabulary = self._vocabulary
        head = vocabulary.head + (vocabulary.encode(prompt.rstrip()) if prompt else [])
        room = self._max_tokens - len(head) - len(vocabulary.tail)
        windows, readable, counts = [], [], []
        for row, text in enumerate(texts):
            ids = vocabulary.encode(text)
            readable.append(vocabulary.readable(text, ids))
            edges = self._sentence_edges(text, len(ids))
            counts.append(len(edges) - 1)
            length = max(len(ids), 1)
            size = math.ceil(length / math.ceil(length / room))
            for start in range(0, length, size):
                own = ids[start : start + size]
                inside = [len(head) + min(max(edge - start, 0), len(own)) for edge in edges]
                windows.append(_Window(row, head + own + vocabulary.tail, inside))
        return windows, _Sums(readable, counts, self.dimensions)

    def _sentence_edges(self, text: str, tokens: int) -> list[int]:
        """The token at which each sentence starts, and at which the last ends."""
        spans = sentences(text)
        if not spans:
            return [0]
        # The tokenizer gives no offsets, so each sentence but the last is counted by itself.
        lengths = (len(self._vocabulary.encode(text[start:end])) for start, end in spans[:-1])
        return [*accumulate(lengths, initial=0), tokens]

    def _run_all(self, batches: Iterable[list[_Window]]) -> list[Vectors]:
        return [self._run([window.ids for window in batch]) for batch in batches]

    def _pool(self, batch: list[_Window], states: Vectors) -> Iterator[_Pooled]:
        for window, own in zip(batch, states, strict=True):
            length = len(window.ids)
            if own.ndim == 1:  # The model has pooled its tokens itself.
                vector, parts = own, None
            else:
                edges, places = np.array(window.sentence_edges)[:, None], np.arange(length)
                parts = ((edges[:-1] <= places) & (places < edges[1:])) @ own[:length]
                vector = own[:length][_POOLED_TOKENS[self._pooling]].sum(axis=0)
            yield _Pooled(window.row, unit_rows(vector[None])[0] * length, parts)

    def _run(self, rows: list[list[int]]) -> Vectors:
        """The model's output for each row of token ids: a vector for each token, or one for all."""
        lengths = np.array([len(row) for row in rows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(rows)
        return self._session.run(ids, mask, segments=np.zeros_like(ids))


def _batches(windows: list[_Window]) -> Iterator[list[_Window]]:
    """Windows of like length together, so that little of a batch is padding."""
    ordered = sorted(windows, key=lambda window: -len(window.ids))
    start = 0
    while start < len(ordered):
        size = min(_BATCH_TEXTS, _BATCH_TOKENS // max(len(ordered[start].ids), 1))
        yield ordered[start : start + size]
        start += size


class Session:
    """A folder's model, loaded. Each input has a row for each text, and a column for each token."""

    def __init__(self, folder: Path) -> None:
        self._session = _open_session(folder)
        self._inputs = {each.name for each in self._session.get_inputs()}
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def run(self, ids: NDArray[Any], mask: NDArray[Any], segments: NDArray[Any]) -> Vectors:
        given = {
            "input_ids": ids,
            "attention_mask": mask,
            "token_type_ids": segments,
            "position_ids": np.indices(ids.shape)[1],
        }
        feed = {name: given[name].astype(np.int64) for name in self._inputs & given.keys()}
        states: Vectors = self._session.run([self._output], feed)[0]
        return states


def _open_session(folder: Path) -> Any:
    if (model := model_file(folder)) is None:
        raise FileNotFoundError("found no model.onnx or onnx/model.onnx")
    # The runtime reports its use to Microsoft unless this is set before it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidProtobuf

    # For a program that imported it first.
    onnxruntime.disable_telemetry_events()

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # It would keep a plan for every shape of batch ever seen.
    options.enable_mem_pattern = False
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except (Fail, InvalidArgument, InvalidProtobuf) as error:
        raise ValueError(error) from None


def _read_config(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _pooling_mode(config: dict[str, Any]) -> str:
    flagged = (key for key, on in config.items() if key.startswith("pooling_mode_") and on)
    mode = str(config.get("pooling_mode") or next(flagged, "mean"))
    mode = mode.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
    if mode not in _POOLED_TOKENS:
        raise ValueError(f"its pooling is {mode!r}, and memd does mean, cls and lasttoken")
    return mode


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # There is no quota where the file is missing or says "max".
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores or 1, math.ceil(quota / period))
    return cores or 1
