"""What a worker counts about itself. Nothing here is labelled with a name or with text."""

from prometheus_client import CollectorRegistry, Counter, Histogram

# Not the default registry, which belongs to the program that embeds memd.
REGISTRY = CollectorRegistry()

RECALLABLE = Histogram(
    "memd_publish_to_recallable_seconds",
    "From a turn's arrival in Redis to the commit of its notes.",
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600),
    registry=REGISTRY,
)
RECALL = Histogram(
    "memd_recall_seconds",
    "A worker's time over one recall, without any wait for `after`.",
    buckets=(0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
    registry=REGISTRY,
)
LLM_CALLS = Counter("memd_llm_calls", "Calls to the LLM, failed or not.", registry=REGISTRY)
LLM_FAILURES = Counter(
    "memd_llm_failures", "Calls to the LLM that gave nothing usable.", registry=REGISTRY
)
LLM_INPUT_TOKENS = Counter("memd_llm_input_tokens", "Tokens sent to the LLM.", registry=REGISTRY)
LLM_OUTPUT_TOKENS = Counter("memd_llm_output_tokens", "Tokens that it wrote.", registry=REGISTRY)
