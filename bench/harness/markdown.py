"""Writes tables, and replaces the marked regions of a page.

A region lies between two lines that a browser does not show:

    <!-- begin decoders -->
    <!-- end decoders -->
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        if len(cells) != len(headings):
            raise ValueError(f"the row {list(cells)} does not fit the headings {list(headings)}")
        texts = (str(cell).replace("|", r"\|") for cell in cells)
        return "|" + "".join(f" {text} |" if text else " |" for text in texts)

    return "\n".join([line(headings), "|" + "---|" * len(headings), *map(line, rows)])


def three_digits(number: float) -> str:
    """Never in scientific notation, and with every digit before the point."""
    return f"{number:,.0f}" if number >= 100 else f"{Decimal(f'{number:.3g}'):f}"


def split_at_region(page: Path, name: str) -> tuple[str, str]:
    """The text up to the region's first marker, and the text from its second."""
    text = page.read_text(encoding="utf-8")
    begin, end = f"<!-- begin {name} -->\n", f"<!-- end {name} -->"
    if text.count(begin) != 1 or text.count(end) != 1 or text.index(end) < text.index(begin):
        raise ValueError(f"{page} needs one line {begin.strip()} and, after it, one line {end}")
    return text[: text.index(begin) + len(begin)], text[text.index(end) :]


def rewrite_region(page: Path, name: str, blocks: Iterable[str]) -> None:
    """Makes the blocks, which are paragraphs or tables, all that the region holds."""
    before, after = split_at_region(page, name)
    body = "".join(f"\n{block}\n" for block in blocks)
    page.write_text(f"{before}{body}\n{after}", encoding="utf-8")
