"""Draws the manual's plots as SVG: plots.py DATA_FILE DIRECTORY.

bench/run calls this with the file that the benchmarks wrote, as support/plot.hpp describes it.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

Axes = Any  # Debian's matplotlib has no type annotations.


class Series(TypedDict):
    label: str
    points: list[tuple[float, float]]


class Plot(TypedDict):
    placement: str
    numbers: dict[str, float]
    series: list[Series]


STYLE = {
    # The colours are Okabe and Ito's, which colour-blind readers tell apart.
    "axes.prop_cycle": matplotlib.cycler(
        color=["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#555555"],
        linestyle=["-", "--", "-", ":", "-.", "--"],
    ),
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#dddddd",
    "xtick.minor.bottom": False,
    # Text stays text, and the same data gives the same file.
    "svg.fonttype": "none",
    "svg.hashsalt": "latchbus",
}
PLACEMENTS = {
    "one_core": "Two threads of one core",
    "near": "Cores near",
    "far": "Cores far apart",
    "any": "Cores in any placement",
}


def set_titles(axes: Axes, plot: Plot, title: str, remark: str = "") -> None:
    axes.figure.suptitle(title.format(**plot["numbers"]), x=0.01, ha="left", weight="bold")
    if plot["placement"]:
        floor = f"{PLACEMENTS[plot['placement']]}, with the floor at {{floor_ns:,.0f}} ns."
        subtitle = f"{floor} {remark}".format(**plot["numbers"])
        axes.set_title(subtitle, loc="left", fontsize="small", color="#555555")


def draw_lines(axes: Axes, plot: Plot, marker: str = "") -> None:
    for series in plot["series"]:
        axes.plot(*zip(*series["points"]), label=series["label"], marker=marker, markersize=4)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def draw_times(axes: Axes, plot: Plot) -> None:
    """Both axes are logarithmic, and each y is in nanoseconds."""
    draw_lines(axes, plot, marker="o")
    axes.set(xscale="log", yscale="log")
    seconds = EngFormatter(unit="s")
    axes.yaxis.set_major_formatter(lambda nanoseconds, _: seconds(nanoseconds / 1e9))
    axes.tick_params(which="minor", labelleft=False)


def latency(axes: Axes, plot: Plot) -> None:
    title = "Round trip of {bytes:.0f} bytes, by percentile"
    set_titles(axes, plot, title, "Each peer waits in its fastest way.")
    draw_times(axes, plot)
    one_in = [2, 10, 100, 1000, 10_000]
    axes.set_xticks(one_in, [f"{100 - 100 / trips:g}" for trips in one_in])
    axes.set_xlabel("Percentile")


def sizes(axes: Axes, plot: Plot) -> None:
    title = "Median round trip, by the message's size"
    set_titles(axes, plot, title, "Above 256 bytes, only the first 8 are touched.")
    draw_times(axes, plot)
    axes.set_xticks(
        [32, 256, 4 << 10, 64 << 10, 1 << 20, 8 << 20, 64 << 20],
        ["32 B", "256 B", "4 KiB", "64 KiB", "1 MiB", "8 MiB", "64 MiB"],
    )
    axes.set_xlabel("Size")


def throughput(axes: Axes, plot: Plot) -> None:
    title = "One publisher to one subscriber, {bytes:.0f} bytes, none missed"
    set_titles(axes, plot, title, "A batch is {batch:.0f} messages.")
    rates, labels = zip(*sorted((bar["points"][0][1], bar["label"]) for bar in plot["series"]))
    axes.bar_label(axes.barh(labels, rates, height=0.6), fmt="%.3g", padding=4)
    axes.grid(False, axis="y")
    axes.margins(x=0.08)
    axes.set_xlabel("Million messages a second")


def ways(axes: Axes, plot: Plot) -> None:
    set_titles(axes, plot, "Time for one update, publisher and consumer together")
    draw_times(axes, plot)
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.set_xlabel(f"Updates for each read, at random over {plot['numbers']['keys']:,.0f} keys")


def drift(axes: Axes, plot: Plot) -> None:
    set_titles(axes, plot, "Events matched a second, through a change in what is popular")
    draw_lines(axes, plot)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlabel("Seconds since the change")


DRAWINGS: dict[str, Callable[[Axes, Plot], None]] = {
    drawing.__name__: drawing for drawing in (latency, sizes, throughput, ways, drift)
}


def draw(name: str, plot: Plot, path: Path) -> None:
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(8, 4.4), layout="constrained")
        DRAWINGS[name](figure.subplots(), plot)
        figure.savefig(path, metadata={"Date": None})


def main(data: Path, directory: Path) -> None:
    plots: dict[str, Plot] = json.loads(data.read_text())
    if not plots:
        sys.exit(
            "--plots: no plot's rows were measured. They are round_trip/peers/32B, "
            "round_trip/peers/sizes, throughput/peers, filters/drift, and all of ways/"
        )
    for name, plot in plots.items():
        path = directory / f"{name}.svg"
        draw(name, plot, path)
        print(f"Drew {path}", file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
