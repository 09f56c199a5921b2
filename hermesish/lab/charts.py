"""Line charts for the terminal."""

from collections.abc import Mapping, Sequence

_MARKS = "•+xo#*"
_COLOURS = ("blue+", "orange+", "green+", "magenta+", "cyan+", "red+")


def _x_ticks(length: int) -> list[int]:
    return sorted({max(1, length * step // 5) for step in range(6)})


def _y_ticks(top: int) -> list[int]:
    return [top * step // 4 for step in range(5)]


def line_chart(
    title: str, series: Mapping[str, Sequence[int]], top: int, width: int, colour: bool
) -> str:
    import plotext

    figure, length = plotext.figure, max(map(len, series.values()))
    figure.clear()
    plotext.terminal.limit(False, False)
    figure.theme("colorless")
    figure.plot_size(width, 14)
    legend = []
    for index, (name, values) in enumerate(series.items()):
        mark = _MARKS[index % len(_MARKS)]
        marker = plotext.marker(mark, plotext.pixel(_COLOURS[index % len(_COLOURS)]))
        figure.draw(figure.signal(list(range(1, len(values) + 1)), list(values), marker=marker))
        legend.append(f"{mark} {name}")
    figure.ruler("y").lim(0, top)
    figure.ruler("y").ticks(_y_ticks(top), [f"{level:,}" for level in _y_ticks(top)])
    figure.ruler("x").ticks(_x_ticks(length), list(map(str, _x_ticks(length))))
    drawn = str(figure.build().string(colorless=not colour)).rstrip()
    return f"{title}   {'   '.join(legend)}\n{drawn}"
