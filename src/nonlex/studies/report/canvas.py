"""Drawing panels into a figure's files, and cutting them apart for the page."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation
from PIL import Image

from nonlex.pages.page import data_uri

# Okabe and Ito's colours, without the yellow. Dashes tell the lines apart in grey as well.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#888888")
DASHES = ("-", "--", "-.", (0, (1, 1)))
_DPI = 200
_WIDTH_IN = 3.5
_TITLE_CHARS = 32
_STYLE = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 8,
    "grid.color": "#e6e9ed",
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1,
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "legend.title_fontsize": 7,
    "legend.fontsize": 7,
    "legend.labelspacing": 0.3,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    # Journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Panel:
    title: str
    draw: Callable[[Axes], None]


@dataclass(frozen=True)
class Layout:
    """A panel's height, and the room beside its axes for labels and a legend, in inches."""

    height: float
    left: float = 0.55
    bottom: float = 0.45
    columns: int = 2


def shortened(name: str) -> str:
    """A name on one line that fits a panel. Legends skip a name that begins with an underscore."""
    name = " ".join(name.split()).lstrip("_")
    return name if len(name) <= _TITLE_CHARS else name[: _TITLE_CHARS - 1] + "\u2026"


def legend_below(axes: Axes, columns: int, title: str | None = None) -> None:
    """Add a legend under the axis's label, where it can hide no data."""
    below = axes.transAxes + ScaledTranslation(0, -0.42, axes.figure.dpi_scale_trans)
    axes.legend(
        loc="upper right", bbox_to_anchor=(1, 0), bbox_transform=below, ncols=columns, title=title
    )


def _add(figure: Figure, panel: Panel, x: float, y: float, layout: Layout, mark: str) -> None:
    """Draw a panel with its lower left corner at (x, y) inches.

    The margins are fixed, so that the panels can be cut apart and need no slow layout pass.
    """
    width, height = figure.get_size_inches()
    top = 0.42 if mark else 0.3
    axes = figure.add_axes(
        (
            (x + layout.left) / width,
            (y + layout.bottom) / height,
            (_WIDTH_IN - layout.left - 0.18) / width,
            (layout.height - layout.bottom - top) / height,
        )
    )
    panel.draw(axes)
    place = (x + layout.left) / width, (y + layout.height - 0.2) / height
    # No bold type: embedding a second font would double the time that a PDF takes.
    figure.text(*place, shortened(panel.title), fontsize=10)
    figure.text(place[0], place[1] - 0.15 / height, mark, color="#9a4a00", fontsize=7)


def write_figure(
    stem: Path, panels: Sequence[Panel], layout: Layout, *, synthetic: bool
) -> list[tuple[str, str]]:
    """Write the PDF and the PNG. Returns each panel's title and picture, as a data URI."""
    columns = min(layout.columns, len(panels))
    rows = -(-len(panels) // columns)
    places = [divmod(number, columns) for number in range(len(panels))]
    # The default goes first, as a user's own style may set text in TeX or change the size.
    with style.context(["default", _STYLE]):
        figure = Figure((columns * _WIDTH_IN, rows * layout.height), _DPI)
        for panel, (row, column) in zip(panels, places, strict=True):
            x, y = column * _WIDTH_IN, (rows - 1 - row) * layout.height
            _add(figure, panel, x, y, layout, "Synthetic audio, not real speech" * synthetic)
        pixels, size = FigureCanvasAgg(figure).print_to_buffer()
        figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    image.save(stem.with_suffix(".png"), dpi=(_DPI, _DPI), compress_level=3)
    width, height = image.width // columns, image.height // rows
    pictures = []
    for panel, (row, column) in zip(panels, places, strict=True):
        file = io.BytesIO()
        tile = image.crop((column * width, row * height, (column + 1) * width, (row + 1) * height))
        tile.save(file, "PNG", compress_level=3)
        pictures.append((panel.title, data_uri("image/png", file.getvalue())))
    return pictures
