"""Draws flow against density for Nagel-Schreckenberg traffic, beside the two curves that are known exactly."""

import argparse
from pathlib import Path

import numpy as np

import hil

SCENARIO = Path(__file__).parents[1] / "scenarios" / "classic" / "traffic.yaml"
CELLS = 200
DENSITIES = [0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
CASES = [(5, 0.0, "#0072b2"), (5, 0.25, "#009e73"), (1, 0.25, "#d55e00")]  # max_cells, dawdling, colour
LEFT, BOTTOM, WIDTH, HEIGHT = 60, 380, 560, 360  # of the plot, in pixels


def simulated_flow(density: float, max_cells: int, dawdling: float, steps: int) -> float:
    """The mean over the whole run, which starts from rest."""
    keys = {"count": round(density * CELLS), "max_cells": max_cells, "dawdling": dawdling}
    changes = {f"agents.cars.{key}": value for key, value in keys.items()} | {"checks": []}
    return hil.Run(SCENARIO, duration=steps, set=changes, record=False).wait().measures["flow"]["mean"]


def exact_flow(density: np.ndarray, max_cells: int, dawdling: float) -> np.ndarray | None:
    if dawdling == 0:
        return np.minimum(density * max_cells, 1 - density)
    return (1 - np.sqrt(1 - 4 * (1 - dawdling) * density * (1 - density))) / 2 if max_cells == 1 else None


def place(density: float, flow: float) -> tuple[float, float]:
    return round(LEFT + density * WIDTH, 1), round(BOTTOM - flow * HEIGHT, 1)


def axes() -> list[str]:
    marks = []
    for tick in np.linspace(0, 1, 6):
        x, y = place(tick, tick)
        marks += [
            f'<path d="M{x} {BOTTOM}v-{HEIGHT}M{LEFT} {y}h{WIDTH}" stroke="#ddd"/>',
            f'<text x="{x}" y="{BOTTOM + 18}" text-anchor="middle">{tick:.1f}</text>',
            f'<text x="{LEFT - 8}" y="{y + 4}" text-anchor="end">{tick:.1f}</text>',
        ]
    return [
        *marks,
        f'<text x="{LEFT + WIDTH / 2}" y="{BOTTOM + 38}" text-anchor="middle">density (vehicles per cell)</text>',
        f'<text transform="translate(18 {BOTTOM - HEIGHT / 2}) rotate(-90)" text-anchor="middle">'
        "flow (vehicles per step)</text>",
        '<text x="400" y="44">Dots are simulated, lines exact.</text>',
    ]


def draw(steps: int) -> str:
    marks, along = axes(), np.linspace(0, 1, 121)
    for row, (max_cells, dawdling, colour) in enumerate(CASES):
        name = f"max_cells {max_cells}, dawdling {dawdling:g}"
        flows = [simulated_flow(density, max_cells, dawdling, steps) for density in DENSITIES]
        if (curve := exact_flow(along, max_cells, dawdling)) is not None:
            points = " ".join("{},{}".format(*place(*point)) for point in zip(along, curve, strict=True))
            marks.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="1.5"/>')
            errors = np.abs(flows - exact_flow(np.array(DENSITIES), max_cells, dawdling))
            print(f"{name}: at most {errors.max():.4f} from the exact flow")
        for x, y in [*map(place, DENSITIES, flows), (404, 62 + 18 * row)]:
            marks.append(f'<circle cx="{x}" cy="{y}" r="4" fill="{colour}"/>')
        marks.append(f'<text x="416" y="{66 + 18 * row}">{name}</text>')
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 430" font-family="sans-serif" font-size="13">'
    return "\n".join([opening, '<rect width="640" height="430" fill="white"/>', *marks, "</svg>\n"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("svg", type=Path, help="the file to write")
    parser.add_argument("--steps", type=int, default=500, help="of each run")
    arguments = parser.parse_args()
    arguments.svg.write_text(draw(arguments.steps))
