"""Times mem0 for `benchmarks.speed`, in an environment of its own, and prints JSON.

It has no LLM (`infer=False`), its embedded Qdrant, no telemetry, and memd's own ONNX model on
all cores. Standard input is JSON: the model's folder, a scratch folder, and the conversations.
"""

import json
import os
import sys
import time
from importlib.metadata import version
from pathlib import Path

job = json.load(sys.stdin)
os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=job["scratch"], ORT_DISABLE_TELEMETRY="1")


class Embedder:
    def __init__(self, folder):
        import onnxruntime
        from tokenizers import Tokenizer

        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self.session = onnxruntime.InferenceSession(folder / "onnx/model_quantized.onnx")

    def embed(self, text, memory_action=None):
        import numpy as np

        encoding = self.tokenizer.encode(text, padding=None, truncation=None)
        ids = np.array([encoding.ids], np.int64)[:, :256]
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vector = self.session.run(None, feed)[0][0].mean(axis=0)
        return (vector / np.linalg.norm(vector)).tolist()

    def embed_batch(self, texts, memory_action="add"):
        return [self.embed(text) for text in texts]


def open_memory(folder, embedder):
    import mem0

    # mem0 builds OpenAI clients at start. They get a closed local port, and are never called.
    unused = {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}
    store = {"path": f"{folder}-qdrant", "embedding_model_dims": 384, "on_disk": True}
    memory = mem0.Memory.from_config(
        {
            "vector_store": {"provider": "qdrant", "config": store},
            "llm": {"provider": "openai", "config": unused},
            "embedder": {"provider": "openai", "config": unused},
            "history_db_path": f"{folder}-history.db",
        }
    )
    memory.embedding_model = embedder
    return memory


def main():
    embedder, ingest, searches = Embedder(Path(job["model"])), 0.0, []
    for user, conversation in job["conversations"].items():
        # A store for each conversation is mem0's best case: one for all searches far more slowly.
        memory = open_memory(f"{job['scratch']}/{user}", embedder)
        started = time.perf_counter()
        for text in conversation["turns"]:
            memory.add(text, user_id=user, infer=False)
        ingest += time.perf_counter() - started
        for question in conversation["questions"]:
            started = time.perf_counter()
            found = memory.search(question, top_k=10, filters={"user_id": user})
            searches.append(time.perf_counter() - started)
        assert found["results"]
    print(json.dumps({"version": version("mem0ai"), "ingest": ingest, "searches": searches}))


main()
