"""What a user of pyarrow and scikit-learn would run in place of `batchbayes predict --proba`."""

import pickle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def main() -> None:
    model = pickle.loads(Path("peer.pickle").read_bytes())
    table = pq.read_table("fresh.parquet", columns=[f"x{j}" for j in range(model.n_features_in_)])
    proba = model.predict_proba(np.asarray(table.combine_chunks().to_batches()[0].to_tensor()))
    columns = {f"proba_{k}": column for k, column in enumerate(proba.T)}
    pq.write_table(pa.table({"prediction": proba.argmax(1), **columns}), "peer.parquet")


if __name__ == "__main__":
    main()
