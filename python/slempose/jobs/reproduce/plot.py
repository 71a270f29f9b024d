"""A table as a picture: a panel for each column, with our intervals beside the published figures."""

import math

import numpy as np

from slempose.evaluation.figures import figure_file, literal
from slempose.io.atomic import PathLike
from slempose.jobs.reproduce.table import PaperTable

_MOST_PANELS_PER_ROW = 4
_LOGARITHMIC_SPAN = 30


def plot_table(table: PaperTable, path: PathLike) -> None:
    rows = math.ceil(len(table.columns) / _MOST_PANELS_PER_ROW)
    size = (4.2, 3.4 if table.x else 1.4 + 0.28 * len(table.rows))
    with figure_file(path, rows, math.ceil(len(table.columns) / rows), size) as grid:
        for number, (axes, name) in enumerate(zip(grid.flat, table.columns, strict=False)):
            ours, published = zip(*table.column(number), strict=True)
            values, low, high = np.transpose(ours)
            intervals = np.nan_to_num(np.abs([values - low, high - values]))
            if table.x:
                mine = axes.errorbar(table.x, values, intervals, fmt="o-", capsize=3)
                [theirs] = axes.plot(table.x, published, "D", fillstyle="none")
                wide = 0 < _LOGARITHMIC_SPAN * min(table.x) < max(table.x)
                axes.set(xlabel=literal(table.x_label), xscale="log" if wide else "linear")
            else:
                places = np.arange(len(values))
                mine = axes.errorbar(values, places, xerr=intervals, fmt="o", capsize=3)
                [theirs] = axes.plot(published, places, "D", fillstyle="none")
                names = [literal(row.name) * (number % grid.shape[1] == 0) for row in table.rows]
                axes.set(yticks=places, yticklabels=names, ylim=(len(places) - 0.5, -0.5))
            axes.set_title(literal(name), fontsize="medium")
            axes.grid(alpha=0.3)
        for axes in grid.flat[len(table.columns) :]:
            axes.axis("off")
        figure = grid[0, 0].figure
        figure.suptitle(literal(table.title), wrap=True)
        labels = ["ours, with its 95% interval", "published"]
        figure.legend([mine, theirs], labels, loc="outside lower center", ncols=2)
