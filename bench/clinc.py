"""CLINC150's queries as sentence embeddings, and the models that the benchmarks fit to them.

CLINC150 is by Larson et al. (2019), whose crowd workers wrote and labelled it (CC BY 3.0). Its
data_full.json has to lie in the folder clinc of $BATCHBAYES_PUBLISHED_DATA.
"""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import batchbayes as bb

ENCODER = "Xenova/all-MiniLM-L6-v2"
MODELS: dict[str, dict[str, Any]] = {
    "pooled": {"pooling": 0.5, "shrinkage": 0.1},
    "low rank": {"pooling": 0, "shrinkage": 0.5},
}


@cache
def queries() -> dict[str, list[list[str]]] | None:
    """For each split, its texts with their intents."""
    file = Path(os.environ.get("BATCHBAYES_PUBLISHED_DATA", "")) / "clinc/data_full.json"
    if not file.exists():
        print(
            "SKIPPED CLINC150: set BATCHBAYES_PUBLISHED_DATA; see bench/clinc.py", file=sys.stderr
        )
        return None
    splits: dict[str, list[list[str]]] = json.loads(file.read_text())
    return splits


def _embed(texts: list[str]) -> Any:
    """The mean over a text's tokens, at unit length."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json"))
    tokenizer.padding = None
    tokens = [encoding.ids for encoding in tokenizer.compile().encode_batch(texts)]
    by_length = defaultdict(list)
    for row, ids in enumerate(tokens):
        by_length[len(ids)].append(row)
    session = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"))
    sums: dict[int, Any] = {}
    for rows in by_length.values():
        ids = np.array([tokens[row] for row in rows], np.int64)
        feed = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        sums.update(zip(rows, session.run(None, feed)[0].sum(axis=1), strict=True))
    return np.array([sums[row] / np.linalg.norm(sums[row]) for row in range(len(texts))])


def embeddings() -> dict[str, Any] | None:
    """X and y of train, test (shuffled) and oos_test, whose queries have no intent. Cached."""
    if (splits := queries()) is None:
        return None
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    file = folder / "batchbayes-bench/clinc-splits.npz"
    if not file.exists():
        arrays = {}
        for split in ("train", "test", "oos_test"):
            texts, intents = np.array(splits[split]).T
            order = np.random.default_rng(0).permutation(len(texts)) if split == "test" else ...
            arrays[f"X_{split}"] = _embed(texts[order].tolist())
            arrays[f"y_{split}"] = np.unique(intents[order], return_inverse=True)[1]
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez(file, **arrays)
    return dict(np.load(file))


def fitted(model: str, arrays: dict[str, Any], **options: Any) -> Any:
    estimator = bb.RegularizedDiscriminantAnalysis(backend="cpu", **MODELS[model], **options)
    return estimator.fit(arrays["X_train"], arrays["y_train"])


def scoring_jobs(estimator: Any) -> dict[str, Callable[[Any], Any]]:
    return {
        "labels": estimator.predict,
        "nearest distance": estimator.mahalanobis,
        "posteriors": estimator.predict_proba,
        "top 5": partial(estimator.predict_top_k, k=5),
    }
