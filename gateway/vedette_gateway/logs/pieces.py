"""A log of any length as pieces that fit in memory, and a sample of the whole."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

PIECE_CELLS = 500_000
PIECE_CHARACTERS = 8_000_000
MAX_CELL_LINES = 1000  # that a quoted cell may span where a piece is to end
SAMPLE_CELLS = 100_000
LINES_A_TAKE = 200  # the sample has a run of lines from each so many, or from ever fewer of them
RUN_LINES = 7


class Piece(NamedTuple):
    lines: list[str]
    numbers: Sequence[int]  # of the lines, from 1
    ends_file: bool


def pieces(blocks: Iterable[list[str]], first_line: int, width: int) -> Iterator[Piece]:
    """Of the lines from `first_line`, which counts from 0. There is at least one."""
    n_wanted = max(1, PIECE_CELLS // width)
    waiting: list[str] = []
    n_characters = 0
    n_before = 0  # lines before those that wait
    for lines in blocks:
        waiting += lines
        n_characters += sum(map(len, lines))
        if n_before < first_line:
            n_above = min(first_line - n_before, len(waiting))
            del waiting[:n_above]
            n_before += n_above
        while len(waiting) > n_wanted + MAX_CELL_LINES or (n_characters > PIECE_CHARACTERS and len(waiting) > 1):
            end = _end_outside_quotes(waiting, min(n_wanted, len(waiting) - 1))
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
                runs.append([(number, line) for number, line in run if line.count('"') % 2 == 0])
            n_takes += 1
        while len(runs) > 2 and _is_too_large(runs, width):
            del runs[1::2]
            stride *= 2
    taken = [pair for run in runs for pair in run]
    return Piece([line for _, line in taken], [number for number, _ in taken], False), n_lines


def _is_too_large(runs: list[list[tuple[int, str]]], width: int) -> bool:
    n_characters = sum(len(line) for run in runs for _, line in run)
    return len(runs) * RUN_LINES * width > SAMPLE_CELLS or n_characters > PIECE_CHARACTERS


def _end_outside_quotes(lines: list[str], wanted: int) -> int:
    n_quotes = "".join(lines[:wanted]).count('"')
    for end in range(wanted, min(wanted + MAX_CELL_LINES, len(lines))):
        if n_quotes % 2 == 0:
            return end
        n_quotes += lines[end].count('"')
    return wanted  # it is a stray quote
