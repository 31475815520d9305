"""Lists of pairs and YAML files: read as a person reads them, or refused by line."""

from pathlib import Path

import pytest

from deblur_cli.errors import SettingsError
from deblur_cli.files.config.pair_list import read_pair_list
from deblur_cli.files.config.yaml_file import read_mapping
from deblur_cli.files.disk import FileError, read_text


@pytest.fixture
def written(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "file").write_text(text, encoding)
        return tmp_path / "file"

    return write


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(("año,café,Århus", name) for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        ("\N{MINUS SIGN}1;½", "utf-8"),
        ("Ã©±§¶.png,写真.png", "utf-8"),
        ("", "utf-8"),
    ],
)
def test_short_texts_keep_their_letters(written, text, encoding):
    assert read_text(written(text, encoding)) == text


@pytest.mark.parametrize(
    ("name", "expected"),
    [("St. Ives", "St. Ives.png"), ("v1.2", "v1.2.png"), ("x.TIF", "x.TIF"), ("day/", "day/a.png")],
)
def test_an_output_name_gets_an_ending_unless_it_has_one(written, name, expected):
    (pair,) = read_pair_list(written(f"blurred,noisy,output\na.png,b.jpg,{name}"))
    assert pair.output == Path(expected)


def test_other_columns_are_not_taken_for_the_three(written):
    heading = "blur level,noise (ISO),outdoor,blurredFile,noisy"
    (pair,) = read_pair_list(written(f"{heading}\n3,800,yes,a.png,b.png\nThat is all"))
    assert (pair.blurred, pair.noisy, pair.output) == (Path("a.png"), Path("b.png"), None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("blurred,noisy\na.png,b.png\nlong_2,short_2", "line 3: .*'long_2' has no image's ending"),
        ("long_1,short_1\na.png,b.png", "line 1: .*'long_1'"),
        ("a.png,b.png\nIMG_0411", "line 2: .*'IMG_0411'"),
        ("blurred,noisy\nlong/a.bmp,short/a.bmp\na.png,b.png", "line 2: .*format that is not read"),
        ("a.bmp,b.png,c.png", "line 1: .*'a.bmp'"),
        ("a.png,,c.png", "line 1: expected a blurred and a noisy"),
        ("blurred,noisy,output\na.png,b.png,.", "line 2: '.' is no name"),
        ("blurred,noisy,output\na.png,b.png,x/..", "line 2: 'x/..' is no name"),
    ],
)
def test_no_row_is_dropped_or_guessed_at(written, text, cause):
    with pytest.raises(FileError, match=cause):
        read_pair_list(written(text))


def test_yaml_numbers_are_decimal(written):
    content = read_mapping(written("a: [025, -010, 0, 0x10, 1_000, 01.5, 1:30]", "utf-16"))
    assert content == {"a": [25, -10, 0, 16, 1000, 1.5, "1:30"]}


def test_yaml_pasted_with_no_break_spaces(written):
    assert read_mapping(written("a:\n\xa0\xa0b:\xa0c\xa0d")) == {"a": {"b": "c\xa0d"}}


def test_yaml_entries_override_merged_ones(written):
    text = "a: &a {x: 1, y: 1}\nb: &b {<<: *a, Y: 2, z: 2}\nc: {z: 3, <<: [*b, *a]}"
    assert read_mapping(written(text))["c"] == {"x": 1, "y": 2, "z": 3}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "k0: &k0 1\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(40)),
            "aliases",
        ),
        ("a: &a [*a]", "aliases"),
        ("a: " + "[" * 3000, "nested more than"),
        ("k0: &k0 1\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}]\n" for n in range(999)), "aliases"),
        ("a: {<<: 3}", "<< takes"),
        ("a: 2024-13-01", "month"),
        ("a: !!bool maybe", "not valid YAML"),
        ("#" * 2**21, "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_yaml_that_cannot_be_settings_gets_one_line(written, text, cause):
    with pytest.raises(SettingsError, match=cause):
        read_mapping(written(text))
