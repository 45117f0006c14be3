"""Draws the README's chart: a row for each pool, and a panel of bars for each workload."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

NAMES_WIDTH, PANEL_WIDTH, LONGEST_BAR = 140, 230, 170
TOP, ROW_HEIGHT, BAR_HEIGHT = 62, 20, 13
OURS, PEERS = "#0b6bcb", "#a3acb6"


def draw(path: Path, nanos: Mapping[str, Mapping[str, float]]) -> None:
    """`nanos` gives the cost of a task by workload, then by pool. The first sets the order."""
    first = next(iter(nanos.values()))
    names = sorted(first, key=first.__getitem__)
    width, height = NAMES_WIDTH + PANEL_WIDTH * len(nanos), TOP + ROW_HEIGHT * len(names)
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    svg.attrib |= {"width": str(width), "font-family": "sans-serif", "font-size": "12"}

    def box(x: float, y: float, across: float, down: float, fill: str) -> None:
        place = {"x": x, "y": y, "width": across, "height": down}
        SubElement(svg, "rect", {key: f"{value:.0f}" for key, value in place.items()}, fill=fill)

    def text(x: float, y: float, words: str, is_bold: bool = False) -> None:
        weight = {"font-weight": "bold"} if is_bold else {}
        SubElement(svg, "text", weight, x=f"{x:.0f}", y=f"{y:.0f}").text = words

    box(0, 0, width, height, "white")
    text(10, 20, "Millions of empty tasks a second, on two cores. Longer is faster.")
    for column, title in enumerate(nanos):
        text(NAMES_WIDTH + PANEL_WIDTH * column, TOP - 14, title, is_bold=True)
    for line, name in enumerate(names):
        y, is_ours = TOP + ROW_HEIGHT * line + 6, name.startswith("corepool")
        text(10, y, name, is_ours)
        for column, costs in enumerate(nanos.values()):
            x = NAMES_WIDTH + PANEL_WIDTH * column
            length = max(1, LONGEST_BAR * min(costs.values()) / costs[name])
            box(x, y - BAR_HEIGHT + 2, length, BAR_HEIGHT, OURS if is_ours else PEERS)
            text(x + length + 5, y, f"{1000 / costs[name]:.2g}", is_ours)
    indent(svg)
    path.write_text(tostring(svg, encoding="unicode") + "\n", encoding="utf-8")
