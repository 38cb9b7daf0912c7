"""Cold, warm and steady times as bars, for the runtimes that run on the GPU driver."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.probes.runtimes import BACKENDS, NCNN, WEBGPU
from bench.report.table import number
from bench.results import Results

_PANELS = {"cold": "Cold start", "warm": "Warm start", "steady": "Steady inference"}
_COLOURS = {"moderngl": "#0b5cad", "wgpu": "#62a8e5", WEBGPU: "#e08a1e", NCNN: "#8c8c8c"}
_BAR = 0.21
_STYLE = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.bottom": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "ytick.major.size": 0,
    "svg.hashsalt": "shadercache",  # the same results give the same file
}


def draw(results: Results, path: Path) -> None:
    """The format is that of the path's suffix."""
    subjects = results.subjects("speed")
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(9.5, 1.2 + 0.8 * len(subjects)), layout="constrained")
        panels = figure.subplots(ncols=len(_PANELS), sharey=True)
        for axes, name in zip(panels, _PANELS, strict=True):
            _panel(axes, results, name)
        labels = ["\n".join(subject.rsplit(" ", 1)) for subject in subjects]
        panels[0].set_yticks(range(len(subjects)), labels, parse_math=False)
        panels[0].set_ylim(len(subjects) - 0.5, -0.5)
        bars, runtimes = panels[0].get_legend_handles_labels()
        figure.legend(
            bars, runtimes, loc="outside upper center", ncols=len(runtimes), frameon=False
        )
        setup = results.setup
        device = setup.devices[setup.default_backend]
        note = f"Milliseconds, each panel on its own scale. {device}, on {setup.cores} cores."
        figure.supxlabel(note, fontsize=9, color="#555555")
        figure.savefig(path, metadata={"Date": None})


def _panel(axes: Axes, results: Results, name: str) -> None:
    for place, (runtime, colour) in enumerate(_COLOURS.items()):
        offset = (place - (len(_COLOURS) - 1) / 2) * _BAR
        times = {
            row + offset: medians[name]
            for row, subject in enumerate(results.subjects("speed"))
            if (medians := results.medians("speed", subject, runtime))
        }
        if times:
            label = f"shadercache, {runtime}" if runtime in BACKENDS else runtime
            bars = axes.barh([*times], [*times.values()], 0.9 * _BAR, color=colour, label=label)
            axes.bar_label(bars, [number(time) for time in times.values()], padding=3, fontsize=8)
    axes.set(title=_PANELS[name], xticks=[])
    axes.margins(x=0.2)
