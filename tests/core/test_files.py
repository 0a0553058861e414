from pathlib import Path

import pytest

from reflexion import InputError
from reflexion.parsing.files import read_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, caplog, encoding, newline):
    (tmp_path / "f").write_bytes(f"café{newline}€5".encode(encoding))
    assert read_file("f", "the file") == "café\n€5"
    assert ("is not UTF-8" in caplog.text) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"PK\3\4\0\0rest of a zip", "not a text"), (b"x" * 10_000_001, "10 MB")],
    ids=["binary", "huge"],
)
def test_what_is_no_text_file_is_refused(tmp_path, data, message):
    (tmp_path / "f").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_file("f", "the file")


@pytest.mark.parametrize(
    ("encoding", "row"),
    [
        ("cp932", "日本の首都はどこですか"),
        ("cp1251", "Какая столица России?"),
        ("cp1252", "Un café crème à Zürich, s\u2019il vous plaît"),
    ],
)
@pytest.mark.parametrize("rows_before", [0, 50_000])
def test_a_table_as_excel_saves_it_reads_rightly(encoding, row, rows_before):
    text = "prompt\n" + "A plain row\n" * rows_before + f"{row}\n"
    Path("a.csv").write_bytes(text.encode(encoding))
    assert read_file("a.csv", "the file") == text
