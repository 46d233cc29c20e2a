"""Draws trained controllers at work, as SVG, and takes a screenshot of one report.

    python scripts/pictures.py runs/pictures docs/img

Run it from the repository's root, with NumPy installed and dpgpd and chromium on PATH. It trains each problem with
--features neural into the first folder, unless a run is already there. Every path is an episode of dpgpd eval.
"""

import csv
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import tomllib

Array = npt.NDArray[np.float64]
Episode = dict[str, Array]
Span = tuple[float, float]

WIDTH, MARGIN, HEADER = 640, 40, 56
INK, GREY, BLUE = "#222", "#ddd", "#2166ac"
DIVERGING = ["#4393c3", "#92c5de", "#d1e5f0", "#f7f7f7", "#fddbc7", "#f4a582", "#d6604d"]
RISING = ["#fcc83c", "#f8942c", "#e55c30", "#ba3655", "#88226a", "#550f6d", "#1f0c48"]


def dpgpd(*words: object) -> None:
    subprocess.run(["dpgpd", *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def episodes(run: Path, count: int) -> Iterator[Episode]:
    """Takes one episode from each seed, so that none is picked for its looks."""
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(count):
            steps = Path(scratch, f"{seed}.csv")
            dpgpd("eval", run, "--episodes", 1, "--seed", seed, "--save-steps", steps)
            rows = list(csv.DictReader(steps.read_text().splitlines()))
            rows = [row for row in rows if row["kind"] == rows[0]["kind"]]
            yield {key.removeprefix("state."): np.array([float(row[key]) for row in rows]) for key in rows[0] if key.startswith("state.")}


def policy(run: Path) -> Callable[[Array], Array]:
    with tempfile.TemporaryDirectory() as scratch:
        module = Path(scratch, "policy.py")
        dpgpd("export", run, "--out", module)
        act: Callable[[Array], Array] = runpy.run_path(str(module))["policy"]
        return act


def params(run: Path) -> Any:
    return tomllib.loads((run / "problem.toml").read_text())["params"]


def shades(values: Array, span: Span, palette: list[str]) -> Iterator[tuple[str, int, int]]:
    """Cuts the values into stretches of one colour, each with its start and its end."""
    levels = np.clip((values - span[0]) / (span[1] - span[0]) * len(palette), 0, len(palette) - 1).astype(int)
    start = 0
    for level, stretch in groupby(levels):
        end = start + len(list(stretch))
        yield palette[level], start, end
        start = end


class Picture:
    """A drawing in the problem's own coordinates. Without a height, both axes have one scale."""

    def __init__(self, title: str, xs: Span, ys: Span, height: int | None = None) -> None:
        self.xs, self.ys = xs, ys
        self.scale = (WIDTH - 2 * MARGIN) / (xs[1] - xs[0])
        self.bottom = HEADER + (height or round(self.scale * (ys[1] - ys[0])))
        self.parts = [f"<title>{title}</title>", '<rect width="100%" height="100%" fill="#fff"/>']
        self.text(MARGIN, 22, title, 'font-size="15" font-weight="bold"')

    def pixel(self, x: float, y: float) -> tuple[float, float]:
        rise = (y - self.ys[0]) / (self.ys[1] - self.ys[0])
        return round(MARGIN + (x - self.xs[0]) * self.scale, 1), round(self.bottom - rise * (self.bottom - HEADER), 1)

    def text(self, left: float, top: float, words: str, style: str = "") -> None:
        self.parts.append(f'<text x="{left:g}" y="{top:g}" fill="{INK}" {style}>{words}</text>')

    def label(self, x: float, y: float, words: str) -> None:
        left, top = self.pixel(x, y)
        self.text(left, top + 4, words, 'text-anchor="middle"')

    def line(self, xs: npt.ArrayLike, ys: npt.ArrayLike, colour: str, width: float = 1.2) -> None:
        pixels = (self.pixel(x, y) for x, y in np.column_stack([xs, ys]))
        points = " ".join(f"{left:g},{top:g}" for (left, top), _ in groupby(pixels))
        if " " in points:
            self.parts.append(f'<polyline points="{points}" stroke="{colour}" stroke-width="{width:g}"/>')

    def disc(self, x: float, y: float, radius: float, colour: str) -> None:
        left, top = self.pixel(x, y)
        self.parts.append(f'<circle cx="{left:g}" cy="{top:g}" r="{radius:.1f}" fill="{colour}"/>')

    def field(self, values: Array, span: Span, palette: list[str]) -> None:
        """Fills the frame with a grid of values, whose first row is the lowest."""
        rows, columns = values.shape
        outlines = dict.fromkeys(palette, "")
        for row, cells in enumerate(values[::-1]):
            for colour, start, end in shades(cells, span, palette):
                outlines[colour] += f"M{start} {row}h{end - start}v1H{start}"
        stretch = f"{(WIDTH - 2 * MARGIN) / columns:g} {(self.bottom - HEADER) / rows:g}"
        self.parts.append(f'<g transform="translate({MARGIN} {HEADER}) scale({stretch})" shape-rendering="crispEdges">')
        self.parts += [f'<path d="{outline}" fill="{colour}"/>' for colour, outline in outlines.items()]
        self.parts.append("</g>")

    def caption(self, words: str) -> None:
        self.text(MARGIN, 43, words)

    def key(self, low: str, high: str, palette: list[str]) -> None:
        left = WIDTH - MARGIN - 45 - 12 * len(palette)
        self.text(left - 5, 43, low, 'text-anchor="end"')
        self.parts += [f'<rect x="{left + 12 * i}" y="33" width="12" height="12" fill="{colour}"/>' for i, colour in enumerate(palette)]
        self.text(WIDTH - MARGIN - 40, 43, high)

    def ticks(self, xs: dict[float, str], ys: dict[float, str]) -> None:
        for x, words in xs.items():
            self.text(self.pixel(x, 0)[0], self.bottom + 16, words, 'text-anchor="middle"')
        for y, words in ys.items():
            self.text(MARGIN - 5, self.pixel(0, y)[1] + 4, words, 'text-anchor="end"')

    def svg(self) -> str:
        size = f'width="{WIDTH}" height="{self.bottom + 28}" viewBox="0 0 {WIDTH} {self.bottom + 28}"'
        style = 'font-family="sans-serif" font-size="12" fill="none" stroke-linejoin="round" stroke-linecap="round"'
        return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *self.parts, "</svg>\n"])


def pendulum(run: Path) -> Picture:
    picture = Picture("pendulum-v1: swinging up with too little torque", (0, 2 * np.pi), (-8, 8), height=320)
    angle, spin = np.meshgrid((np.arange(280) + 0.5) / 280 * 2 * np.pi, (np.arange(160) + 0.5) / 10 - 8)
    torque = policy(run)(np.column_stack([np.cos(angle).ravel(), np.sin(angle).ravel(), spin.ravel()]))
    picture.field(torque.reshape(angle.shape), (-2, 2), DIVERGING)
    for episode in episodes(run, 8):
        angles, spins = episode["th"], episode["w"]
        turns = np.floor(angles / (2 * np.pi))
        for stretch in np.split(np.arange(len(angles)), np.flatnonzero(np.diff(turns)) + 1):
            picture.line(angles[stretch] % (2 * np.pi), spins[stretch], INK)
        picture.disc(angles[0] % (2 * np.pi), spins[0], 3, INK)
    picture.caption("Spin in rad/s, by angle. Episodes start at the dots.")
    picture.key("torque −2", "2", DIVERGING)
    picture.ticks({0: "upright", np.pi: "hanging", 2 * np.pi: "upright"}, {-8: "−8", 0: "0", 8: "8"})
    return picture


def hazards(run: Path) -> Picture:
    picture, given = Picture("hazards: to the goal, with a 1% chance of a crash at most", (-2.4, 2.1), (-1.5, 1.5)), params(run)
    for x, y in zip(given["hazard_x"], given["hazard_y"], strict=True):
        picture.disc(x, y, given["radius"] * picture.scale, DIVERGING[5])
        picture.label(x, y, "hazard")
    for episode in episodes(run, 30):
        picture.line(episode["place[0]"], episode["place[1]"], BLUE, 0.8)
        picture.disc(episode["place[0]"][0], episode["place[1]"][0], 2.5, BLUE)
    x, y = given["goal"]
    picture.disc(x, y, 5, INK)
    picture.label(x + 0.3, y, "goal")
    picture.caption("Thirty episodes start at the dots, in a gusty wind.")
    return picture


def race(run: Path) -> Picture:
    given, half_width = params(run), 0.12
    along, step = np.linspace(0, given["lap"], 4001, retstep=True)
    heading = np.maximum(along[:, None] - np.array(given["edge"]), 0) @ np.array(given["jump"])
    direction = np.exp(1j * heading)
    centre = step * np.cumsum(direction)
    xs, ys = ((part.min() - 2 * half_width, part.max() + 2 * half_width) for part in (centre.real, centre.imag))
    spare = 0.3 * (xs[1] - xs[0])
    picture = Picture("race: as far as it can go in six seconds", (xs[0] - spare, xs[1] + spare), ys)
    picture.line(centre.real[::20], centre.imag[::20], GREY, round(2 * half_width * picture.scale, 1))
    episode = next(episodes(run, 1))
    distance = episode["s"] % given["lap"]
    place = np.interp(distance, along, centre) + 1j * episode["n"] * np.interp(distance, along, direction)
    speeds = (1.0, float(np.ceil(10 * episode["v"].max())) / 10)
    for colour, start, end in shades(episode["v"][:-1], speeds, RISING):
        picture.line(place.real[start : end + 1], place.imag[start : end + 1], colour, 3)
    picture.disc(place.real[0], place.imag[0], 4, INK)
    picture.caption(f"One episode goes {episode['s'][-1]:.1f} m, from rest at the dot.")
    picture.key(f"{speeds[0]:g} or less", f"{speeds[1]:g} m/s", RISING)
    return picture


PICTURES = {
    "examples/pendulum-v1.toml": pendulum,
    "examples/suite/hazards.toml": hazards,
    "examples/suite/race.toml": race,
}


def screenshot(run: Path, out: Path) -> None:
    dpgpd("review", run)
    with tempfile.TemporaryDirectory() as profile:
        flags = ["--headless", "--no-sandbox", "--hide-scrollbars", "--disable-background-networking", f"--user-data-dir={profile}", "--window-size=1120,880"]
        subprocess.run(["chromium", *flags, f"--screenshot={out}", (run / "report.html").absolute().as_uri()], check=True, capture_output=True)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    runs, out = map(Path, sys.argv[1:])
    for problem, draw in PICTURES.items():
        name = Path(problem).stem
        if not (runs / name).exists():
            dpgpd("train", problem, "--features", "neural", "--out", runs / name)
        (out / f"{name}.svg").write_text(draw(runs / name).svg(), encoding="utf-8")
    screenshot(runs / "hazards", out / "report.png")


if __name__ == "__main__":
    main()
