"""Draws sensors.png from simulated detections. Usage: python docs/sensors.py"""

from pathlib import Path

from matplotlib.figure import Figure
from msgspec.structs import replace

from keelwatch.broker.events import READINGS
from keelwatch.simulator import load_scenario, simulate
from keelwatch.simulator.scenario import Sea

SEAS = {
    "rough, murky sea (state 7, turbidity 8)": (Sea(state=7, turbidity=8, variability=0), "#D55E00"),
    "calm, clear sea (state 1, turbidity 1)": (Sea(state=1, turbidity=1, variability=0), "#0072B2"),
}

harbour, figure = load_scenario("harbour"), Figure((11, 5.2), layout="constrained")
*panels, key = figure.subplots(2, 4).flat
for name, (sea, colour) in SEAS.items():
    block = next(simulate(replace(harbour, classes={"Yuan": harbour.classes["Yuan"]}, sea=sea), detections=3000))
    for reading, axes in zip(READINGS, panels, strict=True):
        axes.scatter(block.column("range"), block.column(reading), 3, colour, alpha=0.4, linewidths=0, label=name)
        axes.set(title=reading, xlabel="range, m", yscale="linear" if reading in READINGS[:3] else "log")
key.legend(*panels[0].get_legend_handles_labels(), loc="center", markerscale=4, frameon=False, fontsize=8)
key.axis("off")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)
