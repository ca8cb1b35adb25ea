"""An order of a table's columns and levels that follows from its content, not its names or units.

Trees break ties by column position, and samples are drawn from sorted rows, so scores would
otherwise move when a column is renamed. The method is colour refinement (Weisfeiler and Leman,
1968): a row's colour is a hash of its cells', and a column's or level's of the rows' that hold it.
"""

import numpy as np

RESOLUTION = 1e5 * np.pi
"""Steps in a column's range. Irrational, so that no round number lies on the edge of a step."""
BLOCK_CELLS = 2**13


def mixed(values: np.ndarray) -> np.ndarray:
    """SplitMix64's hash of each 64-bit value."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def content_order(
    scaled: np.ndarray, level_counts: list[int | None]
) -> tuple[np.ndarray, dict[int, np.ndarray], bool]:
    """The order of the columns and, by column, that of the levels, most frequent first; and
    whether the rows told them all apart.

    `scaled` holds numbers from 0 to 1 or NaN, and level codes, with the column's count of levels
    for a missing cell. What the rows cannot tell apart, such as two equal columns, keeps its order.
    """
    cells = np.empty(scaled.shape[::-1], np.uint64)
    codes, frequencies = {}, {}
    for column, levels in enumerate(level_counts):
        values = scaled[:, column]
        if levels is None:
            cells[column] = np.fmax(values.clip(0, 1) * RESOLUTION + 1.5, 0.0)
        else:
            codes[column] = values.astype(np.intp)
            frequencies[column] = np.bincount(codes[column], minlength=levels + 1)[:-1]
    colours = {column: mixed(counts.astype(np.uint64)) for column, counts in frequencies.items()}
    columns, rows = np.zeros(len(cells), np.uint64), np.zeros(len(scaled), np.uint64)
    # Many short columns at once, and long ones singly, so that a block stays in the cache.
    step, distinct = 1 + BLOCK_CELLS // max(len(scaled), 1), 0
    blocks = [cells[first : first + step] for first in range(0, max(len(cells), 1), step)]
    while True:
        for column, colour in colours.items():
            cells[column] = np.append(colour, np.uint64(0))[codes[column]]
        # A missing cell is 0 and adds nothing, so an empty column leaves the others' order alone.
        columns += np.concatenate([(mixed(own + rows) * own).sum(axis=1) for own in blocks])
        marks = [columns[columns > 0], *colours.values()]
        found = sum(len(set(colour.tolist())) for colour in marks)
        is_settled = found == sum(map(len, marks))
        if is_settled or found <= distinct:
            break
        distinct = found
        terms = (mixed(own + mark) * own for own, mark in zip(cells, columns, strict=True))
        rows = mixed(sum(terms, np.zeros_like(rows)))
        for column, colour in colours.items():
            of_rows = np.zeros(len(colour) + 1, np.uint64)
            np.add.at(of_rows, codes[column], rows)
            colours[column] = mixed(colour + of_rows[:-1])
    orders = {column: np.lexsort((colours[column], -frequencies[column])) for column in colours}
    return np.argsort(~columns, kind="stable"), orders, is_settled
