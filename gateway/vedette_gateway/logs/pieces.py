"""A log of any length as pieces that fit in memory, and a sample of the whole."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

PIECE_CELLS = 500_000
PIECE_CHARACTERS = 8_000_000
MAX_CELL_CHARACTERS = 100_000
SAMPLE_CELLS = 100_000
LINES_A_TAKE = 200  # the sample has a run of lines from each so many, or from ever fewer of them
RUN_LINES = 7
_OPENS_CELL = re.compile(r'(^|[,;|\s])"')  # and is no inch sign


class Piece(NamedTuple):
    lines: list[str]
    numbers: Sequence[int]  # of the lines, from 1
    ends_file: bool


def pieces(blocks: Iterable[list[str]], first_line: int, width: int) -> Iterator[Piece]:
    """Of the lines from `first_line`, which counts from 0. There is at least one."""
    n_wanted = max(1, PIECE_CELLS // width)
    waiting: list[str] = []
    n_characters = 0
    n_before = first_line  # lines before those that wait
    for lines in _whole_rows(_from_line(blocks, first_line)):
        waiting += lines
        n_characters += sum(map(len, lines))
        while len(waiting) > n_wanted or (n_characters > PIECE_CHARACTERS and len(waiting) > 1):
            end = min(n_wanted, len(waiting) - 1)
            yield Piece(waiting[:end], range(n_before + 1, n_before + 1 + end), False)
            del waiting[:end]
            n_before += end
            n_characters = sum(map(len, waiting))
    yield Piece(waiting, range(n_before + 1, n_before + 1 + len(waiting)), True)


def sample(all_pieces: Iterable[Piece], width: int) -> tuple[Piece, int]:
    """Short runs of lines from all through the file, and its number of lines. A file of one piece is its own sample."""
    runs: list[list[tuple[int, str]]] = []
    stride = 1  # of the takes
    n_takes = 0
    n_lines = 0
    for piece in all_pieces:
        if piece.ends_file and not n_lines:
            return piece, len(piece.lines)
        n_lines = piece.numbers[-1]
        whole = piece.lines[:-1] if piece.ends_file else piece.lines
        for take in range(0, len(whole), LINES_A_TAKE):
            if n_takes % stride == 0:
                start = take + n_takes * 61 % LINES_A_TAKE if n_takes else 0  # or it might meet only the same nodes
                run = zip(piece.numbers[start : start + RUN_LINES], whole[start : start + RUN_LINES], strict=False)
                runs.append(list(run))
            n_takes += 1
        while len(runs) > 2 and _is_too_large(runs, width):
            del runs[1::2]
            stride *= 2
    taken = [pair for run in runs for pair in run]
    return Piece([line for _, line in taken], [number for number, _ in taken], False), n_lines


def _is_too_large(runs: list[list[tuple[int, str]]], width: int) -> bool:
    n_characters = sum(len(line) for run in runs for _, line in run)
    return len(runs) * RUN_LINES * width > SAMPLE_CELLS or n_characters > PIECE_CHARACTERS


def _from_line(blocks: Iterable[list[str]], first_line: int) -> Iterator[list[str]]:
    for lines in blocks:
        yield lines[first_line:]
        first_line = max(0, first_line - len(lines))


def _whole_rows(blocks: Iterable[list[str]]) -> Iterator[list[str]]:
    """A quoted cell may hold line ends. Its row then counts as one line."""
    open_row: list[str] = []
    n_open = 0  # its characters
    for lines in blocks:
        if not open_row and '"' not in "".join(lines):
            yield lines
            continue
        rows = []
        for line in lines:
            is_odd = line.count('"') % 2
            if not (open_row or (is_odd and _OPENS_CELL.search(line))):
                rows.append(line)
                continue
            n_open = n_open + len(line) + 1 if open_row else 0
            open_row.append(line)
            if (is_odd and len(open_row) > 1) or n_open > MAX_CELL_CHARACTERS:
                rows.append("\n".join(open_row))
                open_row = []
        yield rows
    yield open_row
