"""Charts of actions. Class names are the user's text, and so are never read as mathematics."""

import io
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_COLOURS = {"unknown": "lightgrey", "ordinary": "C0", "running": "C1", "walking": "C2", "falling": "C3"}


class Span(NamedTuple):
    """One person doing one thing, from `start` to `end` in seconds."""

    track_id: int
    action: str
    start: float
    end: float


def _figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure  # slow to import; and unlike pyplot, it needs no display

    return Figure((width, height), layout="constrained")


def _picture(figure: "Figure") -> Image.Image:
    figure.savefig(buffer := io.BytesIO(), format="png")
    return Image.open(buffer).convert("RGB")


def draw_confusion(confusion: np.ndarray, class_names: Sequence[str]) -> Image.Image:
    """Counts (true, predicted), shaded by their share of each true class."""
    side = min(14, 3 + 0.5 * len(class_names))
    axes = (figure := _figure(side, side)).subplots()
    shares = confusion / confusion.sum(1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(confusion) if len(class_names) <= 20 else ():
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, confusion[row, column], ha="center", va="center", color=colour)
    axes.set_xticks(range(len(class_names)), class_names, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(range(len(class_names)), class_names, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true")
    return _picture(figure)


def draw_timeline(spans: Sequence[Span], alarms: Iterable[tuple[float, int]]) -> Image.Image:
    """A row for each track, coloured by action, with a mark at each alarm's (time, track id)."""
    axes = (figure := _figure(10, min(10, 2 + 0.25 * len({span.track_id for span in spans})))).subplots()
    bars: dict[str, Any] = {}
    for action in sorted({span.action for span in spans}):
        rows, starts, ends = np.array([(s.track_id, s.start, s.end) for s in spans if s.action == action]).T
        colour = _COLOURS.get(action, f"C{4 + len(bars) % 6}")
        bars[action] = axes.hlines(rows, starts, ends, colour, linewidth=10)
    times, tracks = np.reshape(list(alarms), (-1, 2)).T
    marks = axes.scatter(times, tracks, s=140, c="red", marker="v", edgecolors="k", zorder=3)
    for text in figure.legend([*bars.values(), marks], [*bars, "alarm"], loc="outside right upper").get_texts():
        text.set_parse_math(False)
    axes.set(xlabel="seconds", ylabel="track id")
    axes.locator_params("y", integer=True, min_n_ticks=1)
    return _picture(figure)
