"""Draws the README's chart from the figures of `./dev bench`. Usage: chart.py bench.json OUT.svg"""

import json
import sys
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

MODELS = {"qda": "QDA", "lda": "LDA", "gaussian-nb": "Gaussian\nnaive Bayes"}
# Each with its colour.
WORKLOADS = {
    "narrow": ("16 features, 4 classes", "#0072b2"),
    "medium": ("128 features, 16 classes", "#e69f00"),
    "wide": ("512 features, 100 classes", "#009e73"),
    "clinc": ("CLINC150 sentence embeddings: 384 features, 150 classes", "#cc79a7"),
}


def draw(report_file: Path, chart_file: Path) -> None:
    report = json.loads(report_file.read_text())
    ratios = {
        one["job"]: one["peer_seconds"]["scikit-learn"] / one["seconds"]
        for one in report["results"]
    }
    ratios |= json.loads(report_file.with_name("bench-embeddings.json").read_text())
    figure = Figure(figsize=(8, 4), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for panel, step, title in zip(panels, ("score", "fit"), ("Scoring", "Fitting"), strict=True):
        for place, (name, (label, colour)) in enumerate(WORKLOADS.items()):
            jobs = {
                row: job
                for row, model in enumerate(MODELS)
                if (job := f"{step}/{model}/{name}") in ratios
            }
            heights = [row + 0.22 * (place - 1) for row in jobs]
            bars = panel.barh(
                heights, [ratios[job] for job in jobs.values()], 0.2, color=colour, label=label
            )
            panel.bar_label(bars, fmt="%.1f\N{MULTIPLICATION SIGN}", padding=3, fontsize=9)
        panel.set_title(title, loc="left", fontsize=11)
        panel.set_yticks(range(len(MODELS)), MODELS.values())
        panel.tick_params(left=False, bottom=False, labelbottom=False)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
        panel.margins(x=0.15)
    panels[0].invert_yaxis()
    key = panels[0].get_legend_handles_labels()
    figure.legend(*key, loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    machine, _, peers = report["machine"].partition(", ")
    title = f"Times as fast as {peers.partition(',')[0]}, on {machine}"
    figure.suptitle(title, x=0.01, ha="left", fontsize=11, fontweight="bold")
    # Text stays text, and the same figures give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "batchbayes"}):
        figure.savefig(chart_file, metadata={"Date": None})


if __name__ == "__main__":
    draw(Path(sys.argv[1]), Path(sys.argv[2]))
