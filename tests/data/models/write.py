"""Save a sample of every kind of model in today's format, with its probabilities for some rows.

Run it once for each new format version: ``PYTHONPATH=tests python tests/data/models/write.py``.
The samples of earlier versions are never rewritten.
"""

import json
from pathlib import Path

from samples import dated_table, saved_models, wide_counts

import posteriori as po
from posteriori.export.model_file.manifest import VERSION

folder = Path(__file__).parent / f"version-{VERSION}"
folder.mkdir()
rows, more = dated_table(6, seed=1, blanks=0.2), dated_table(30, seed=2)
rows.to_parquet(folder / "rows.parquet")
more.to_parquet(folder / "more.parquet")
expected = {}
for name, model in saved_models().items():
    model.save(folder / f"{name}.bayes")
    before = model.predict_proba(rows).round(10).tolist()
    expected[name] = before, model.partial_fit(more).predict_proba(rows).round(10).tolist()
counts, label = wide_counts()
wide = po.AutoBayes().fit(counts, label)
(folder / "sparse").mkdir()
wide.save(folder / "sparse" / "auto.bayes")
(folder / "sparse" / "expected.json").write_text(
    json.dumps(wide.predict_log_proba(counts[:6]).tolist()) + "\n"
)
(folder / "expected.json").write_text(json.dumps(expected) + "\n")
