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
}


def draw(report_file: Path, chart_file: Path) -> None:
    report = json.loads(report_file.read_text())
    ratios = {one["job"]: one["sklearn_seconds"] / one["seconds"] for one in report["results"]}
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for panel, step, title in zip(panels, ("score", "fit"), ("Scoring", "Fitting"), strict=True):
        for place, (name, (label, colour)) in enumerate(WORKLOADS.items()):
            heights = [row + 0.27 * (place - 1) for row in range(len(MODELS))]
            widths = [ratios[f"{step}/{model}/{name}"] for model in MODELS]
            bars = panel.barh(heights, widths, 0.25, color=colour, label=label)
            panel.bar_label(bars, fmt="%.1f\N{MULTIPLICATION SIGN}", padding=3, fontsize=9)
        panel.set_title(title, loc="left", fontsize=11)
        panel.set_yticks(range(len(MODELS)), MODELS.values())
        panel.tick_params(left=False, bottom=False, labelbottom=False)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
        panel.margins(x=0.15)
    panels[0].invert_yaxis()
    key = panels[0].get_legend_handles_labels()
    figure.legend(*key, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    machine, _, peers = report["machine"].partition(", ")
    title = f"Times as fast as {peers.partition(',')[0]}, on {machine}"
    figure.suptitle(title, x=0.01, ha="left", fontsize=11, fontweight="bold")
    # Text stays text, and the same figures give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "batchbayes"}):
        figure.savefig(chart_file, metadata={"Date": None})


if __name__ == "__main__":
    draw(Path(sys.argv[1]), Path(sys.argv[2]))
