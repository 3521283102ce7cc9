import pytest

from bench.harness.figures import command_line
from bench.harness.markdown import rewrite_region, table, three_digits


def test_a_table_escapes_bars_and_checks_its_rows():
    assert table(["", "b"], [("x|y", 2)]) == "| | b |\n|---|---|\n| x\\|y | 2 |"
    with pytest.raises(ValueError, match="does not fit"):
        table(["a", "b"], [[1]])


def test_numbers_keep_three_digits():
    numbers = [0.000012345, 0.08814, 2, 10, 42.34, 99.97, 1324.6]
    expected = ["0.0000123", "0.0881", "2", "10", "42.3", "100", "1,325"]
    assert list(map(three_digits, numbers)) == expected


def test_only_the_named_region_changes(tmp_path):
    page = tmp_path / "page.md"
    other = "<!-- begin a-b -->\nkept µs\n<!-- end a-b -->\n"
    page.write_text(f"{other}<!-- begin a -->\nold\n<!-- end a -->\nlast\n")
    for _ in range(2):
        rewrite_region(page, "a", ["one", r"\1 two"])
        expected = f"{other}<!-- begin a -->\n\none\n\n\\1 two\n\n<!-- end a -->\nlast\n"
        assert page.read_text() == expected


@pytest.mark.parametrize("markers", ["", "begin", "end begin", "begin end begin end"])
def test_damaged_markers_leave_the_page_alone(tmp_path, markers):
    page = tmp_path / "page.md"
    text = "".join(f"<!-- {word} a -->\n" for word in markers.split())
    page.write_text(text)
    with pytest.raises(ValueError, match="needs one line <!-- begin a -->"):
        rewrite_region(page, "a", ["new"])
    assert page.read_text() == text


def test_a_command_loses_only_its_absolute_folders():
    arguments = ["/home/me/models/", "--db=/tmp/a.db", "docs/b.svg", "two words"]
    assert command_line("run", arguments) == "run models --db=a.db docs/b.svg 'two words'"
