# SPDX-License-Identifier: BSD-3-Clause
"""What all drawings share: styles, scales, the heading and the legend, and the files."""

import io
import itertools
import math
import textwrap
import warnings
from collections.abc import Iterable, Sequence
from typing import Any
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
from matplotlib import colors, ticker
from matplotlib import figure as canvas
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.legend import Legend
from matplotlib.transforms import Bbox

from rpmabench.limits import Limit
from rpmabench.model.point import Point
from rpmabench.model.sizing import rate_text
from rpmabench.report import units
from rpmabench.report.data.figure import PUBLISHED, Cell, Figure, Line, labelled
from rpmabench.report.data.ways import WAYS, Way, way_of

# Okabe and Ito's palette, with grey in place of a yellow that is faint on white.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#888888"]
DASHES: list[Any] = ["-", "--", ":", "-.", (0, (7, 2)), (0, (4, 1.5, 1, 1.5, 1, 1.5))]
MARKERS = "os^Dv<>P"
MOST_LEGEND_ENTRIES = 60
MOST_TICKS = 12
MOST_MARKERS = 60
MOST_PANELS = 6
WIDE_RATIO = 20
# Narrow enough for its text to be read on a phone.
WIDTH_IN = 5.8
MARGIN_IN = 0.06
DPI = 150
POINTS_PER_IN = 72
SVG = "http://www.w3.org/2000/svg"
# The group of the artists that the legend lists.
NAMED = "named"
HEADING = "heading"
CAVEAT_COLOUR, LIMIT_COLOUR = "#c00000", "#444444"
CEILING_COLOURS = {
    Limit.LINK: "#000000",
    Limit.PCIE: "#7b3294",
    Limit.DEPTH: "#a0a0a0",
    Limit.READS: "#2166ac",
    Limit.INITIATOR_CPU: "#8c510a",
    Limit.TARGET_CPU: "#c51b7d",
    Limit.DISK: "#b35806",
    Limit.MEMORY: "#01665e",
}
# A ceiling is drawn up to this many times the highest value.
CEILING_ROOM = 2.5
# Above the lines, and so after them in the legend.
ON_TOP = 3

mpl.rcParams.update({"text.parse_math": False, "font.size": 9.5, "svg.fonttype": "none"})
mpl.rcParams.update({"axes.grid": True, "grid.alpha": 0.3, "svg.hashsalt": "rpmabench"})
mpl.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "axes.titlesize": 9.5})
# Hinted text has another size at each resolution, and one layout must serve all files.
mpl.rcParams.update({"axes.axisbelow": True, "text.hinting": "no_hinting"})
# A fixed place for titles saves measuring all that might be in their way.
mpl.rcParams.update({"axes.titley": 1.0, "figure.dpi": DPI})
ElementTree.register_namespace("", SVG)
warnings.filterwarnings("ignore", "Glyph .* missing")


def paler(colour: str, share: float) -> str:
    red, green, blue = (own + (1 - own) * share for own in colors.to_rgb(colour))
    return colors.to_hex((red, green, blue))


def write_way(line: Line) -> Way | None:
    point = line.first_point
    only_reads = point and point.known(Point.readwrite) in ("read", "randread")
    return way_of(point) if point and not only_reads else None


class Styles:
    """Gives a series the same colour in every figure, and not that of one drawn beside it."""

    def __init__(self, figures: list[Figure]) -> None:
        self.indices: dict[str, int] = {}
        groups = [{line.family or line.variant for line in figure.lines} for figure in figures]
        lines = [line for figure in figures for line in figure.lines]
        for line in sorted(lines, key=lambda line: write_way(line) is None):
            if (key := line.family or line.variant) in self.indices:
                continue
            taken = {self.indices.get(other) for group in groups if key in group for other in group}
            # A way to write has its own colour, unless a line beside it has taken that.
            way = write_way(line)
            wanted = [WAYS.index(way)] if way else range(len(WAYS), len(COLOURS))
            free = (n for n in itertools.chain(wanted, itertools.count()) if n not in taken)
            self.indices[key] = next(free)

    def of(self, figure: Figure, line: Line) -> dict[str, Any]:
        """The lines of later folders are paler, and have other markers."""
        variants = list(dict.fromkeys(x.variant for x in figure.lines if x.family == line.family))
        by_variant = not line.family
        index = self.indices[line.family or line.variant]
        lap, colour = index // len(COLOURS), COLOURS[index % len(COLOURS)]
        dashes = lap + (0 if by_variant else variants.index(line.variant))
        shape = line.source * (1 if by_variant else len(variants)) + dashes
        if line.source > 0:
            colour = paler(colour, 0.6 * line.source / (line.source + 0.5))
        marker = "x" if line.source == PUBLISHED else MARKERS[shape % len(MARKERS)]
        style = {"color": colour, "linestyle": DASHES[dashes % len(DASHES)], "marker": marker}
        return style | {"markersize": 4.5, "linewidth": 0.9 if line.source else 1.6}


def short_number(value: float, _: object = None) -> str:
    if abs(value) >= 10_000:
        return rate_text(value)
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return np.format_float_positional(value, precision=4, fractional=False, trim="-")


def logarithmic(axis: Any, set_scale: Any, values: Sequence[float]) -> None:
    set_scale("log")
    ratio, most_ratio = max(values) / min(values), 1000 if axis.axis_name == "y" else 200
    steps = [1.0, 2.0, 5.0] if ratio < most_ratio else [1.0]
    steps = [1.0, 1.5, 2.0, 3.0, 5.0, 7.0] if ratio < WIDE_RATIO / 2 else steps
    axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=MOST_TICKS))
    axis.set_minor_locator(ticker.NullLocator())


def scale(axis: Any, set_scale: Any, values: list[float]) -> bool:
    """Logarithmic where the values span a wide range."""
    wide = bool(values) and min(values) > 0 and max(values) > WIDE_RATIO * min(values)
    if wide:
        logarithmic(axis, set_scale, values)
    axis.set_major_formatter(short_number)
    return wide


def label_axis(axis: Any, title: str, own: str, values: Sequence[float]) -> None:
    """Names an axis in the unit that suits its values. Where none does, each tick has its own."""
    is_logarithmic = axis.get_scale() == "log"
    unit = units.shared(own, values if is_logarithmic else [max(values, default=0)])

    def tick_text(value: float, _: object) -> str:
        used = unit or units.suited(own, [value])
        return short_number(value / used.size) + ("" if unit else f" {used.name}")

    axis.set_major_formatter(tick_text)
    text = ", ".join(filter(None, [title, unit and unit.name]))
    axis.set_label_text(textwrap.fill(text, 24) if axis.axis_name == "y" else text)


def scale_y(axes: Axes, title: str, own: str, values: list[float]) -> None:
    """From 0, unless it is logarithmic."""
    if not scale(axes.yaxis, axes.set_yscale, values):
        axes.set_ylim(0, max(axes.get_ylim()[1], 1.08 * max(values, default=0)))
    label_axis(axes.yaxis, title, own, values)


def draw_ceilings(
    axes: Axes, marks: Iterable[tuple[float, Cell]], across: bool = False
) -> list[float]:
    """A dash at each place. Returns those drawn: one far above all values would flatten them."""
    cells = [(at, cell) for at, cell in marks if cell.mean is not None]
    most = CEILING_ROOM * max((cell.mean or 0 for _, cell in cells), default=0)
    near = [(at, cell.ceiling) for at, cell in cells if cell.ceiling and cell.ceiling.value <= most]
    for limit in dict.fromkeys(ceiling.limit for _, ceiling in near):
        places, values = np.transpose([(at, own.value) for at, own in near if own.limit is limit])
        (line,) = axes.plot(*((values, places) if across else (places, values)), ls="", gid=NAMED)
        line.set(
            marker="|" if across else "_",
            ms=17 if across else 13,
            mew=1.1,
            color=CEILING_COLOURS[limit],
        )
        line.set(label=f"ceiling: {limit.words}", zorder=ON_TOP)
    return [ceiling.value for _, ceiling in near]


def sheet(panels: int, columns: int = 1) -> tuple[canvas.Figure, list[Axes]]:
    rows = math.ceil(panels / columns)
    height_in = 3.1 if rows == 1 else 0.3 + 1.9 * rows
    drawing = canvas.Figure((WIDTH_IN, height_in), layout="constrained")
    FigureCanvasAgg(drawing)
    return drawing, [drawing.add_subplot(rows, columns, n + 1) for n in range(panels)]


def stacked_sheet(heights_in: Sequence[float]) -> tuple[canvas.Figure, list[Axes]]:
    drawing = canvas.Figure((WIDTH_IN, sum(heights_in) * 1.2), layout="constrained")
    FigureCanvasAgg(drawing)
    grid = drawing.add_gridspec(len(heights_in), height_ratios=heights_in)
    return drawing, [drawing.add_subplot(grid[n]) for n in range(len(heights_in))]


def right_axes(axes: Axes, label: str, top: float) -> Any:
    right = axes.twinx()
    right.set(ylabel=label, ylim=(0, top))
    right.grid(False)
    right.spines["right"].set_visible(True)
    return right


def size_in(drawing: canvas.Figure, artist: Artist) -> Bbox:
    return artist.get_window_extent().transformed(drawing.dpi_scale_trans.inverted())


def grow(drawing: canvas.Figure, more_in: float) -> None:
    drawing.set_figheight(drawing.get_figheight() + more_in)


def add_legend(drawing: canvas.Figure) -> Legend | None:
    """In as many columns as fit the width. The drawing grows by its height."""
    named = [artist for axes in drawing.axes for artist in axes.get_children()]
    named = [artist for artist in named if artist.get_gid() == NAMED]
    entries = {str(artist.get_label()): artist for artist in named}
    # The lines come first, and then the marks and limits that were drawn on them.
    order = sorted(entries, key=lambda name: entries[name].get_zorder())
    if len(entries) < 2 and all(artist.get_zorder() < ON_TOP for artist in named):
        return None
    shown, title = order[:MOST_LEGEND_ENTRIES], None
    if len(shown) < len(order):
        title = f"The first {len(shown)} of {len(order)} lines; the tables have all"
    # A label that starts with "_" would be left out.
    labels = [textwrap.indent(textwrap.fill(name[:160], 48), " ") or " " for name in shown]
    for columns in range(2 if len(shown) == 4 else min(3, len(shown)), 0, -1):
        legend = drawing.legend(
            [entries[name] for name in shown],
            labels,
            loc="outside lower center",
            ncols=columns,
            title=title,
            frameon=False,
            fontsize=9,
            handlelength=2.6,
            handletextpad=0.3,
            columnspacing=1.2,
            labelspacing=0.3,
        )
        if columns == 1 or size_in(drawing, legend).width < drawing.get_figwidth() - 2 * MARGIN_IN:
            break
        legend.remove()
    grow(drawing, size_in(drawing, legend).height)
    return legend


def add_heading(drawing: canvas.Figure, title: str, sentence: str) -> None:
    """Above the panels, which keep their size."""
    parts = [(textwrap.fill(title[:200], 60), 11), (textwrap.fill(sentence[:700], 84), 8.5)]
    texts = [
        drawing.text(0.5, 1, text, fontsize=size, ha="center", va="top", gid=HEADING)
        for text, size in parts
        if text
    ]
    heights_in = [size_in(drawing, text).height + MARGIN_IN for text in texts]
    grow(drawing, sum(heights_in) + MARGIN_IN)
    tops = 1 - np.cumsum([MARGIN_IN, *heights_in]) / drawing.get_figheight()
    for text, top in zip(texts, tops, strict=False):
        text.set_y(top)
    drawing.set_layout_engine("constrained", rect=(0, 0, 1, tops[-1]))


def finish(drawing: canvas.Figure, title: str, emulated: bool, sentence: str = "") -> canvas.Figure:
    add_legend(drawing)
    add_heading(drawing, labelled(title, emulated), sentence)
    return drawing


def lay_out(drawing: canvas.Figure) -> None:
    """Once, for all formats."""
    if engine := drawing.get_layout_engine():
        engine.execute(drawing)
        drawing.set_layout_engine(None)


def render(drawing: canvas.Figure) -> dict[str, bytes]:
    png, svg = io.BytesIO(), io.BytesIO()
    lay_out(drawing)
    drawing.savefig(png, format="png", pil_kwargs={"compress_level": 2})
    drawing.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return {"png": png.getvalue(), "svg": svg.getvalue()}


def without_heading(drawing: canvas.Figure, svg: bytes, emulated: bool) -> bytes:
    """For a page that has the heading in its text. Cutting the SVG saves drawing it again."""
    heading = [text for text in drawing.texts if text.get_gid() == HEADING]
    width, height = drawing.get_size_inches() * POINTS_PER_IN
    top = height - POINTS_PER_IN * min(size_in(drawing, text).y0 for text in heading)
    root = ElementTree.fromstring(svg)
    for group in root.iterfind(f".//*[@id='{HEADING}']"):
        group.clear()
    if emulated:
        look = "font: 9.5px sans-serif; fill: #9a3b00; text-anchor: end"
        place = {"x": f"{0.99 * width:f}", "y": f"{top:f}", "style": look}
        ElementTree.SubElement(root, f"{{{SVG}}}text", place).text = "emulated"
        top -= 10
    root.set("viewBox", f"0 {top:f} {width:f} {height - top:f}")
    root.set("height", f"{height - top:f}pt")
    return bytes(ElementTree.tostring(root))
