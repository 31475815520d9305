"""Which shots pair-deblur takes for pairs, as --dry-run shows it."""

import json
from pathlib import Path

import numpy as np
import pytest
from fixtures import camera_exif, save

GREY = np.full((8, 8), 0.5, np.float32)


def planned(result):
    records = map(json.loads, result.stdout.splitlines())
    return [(r["input"], r["with"], r["output"]) for r in records if r["status"] == "planned"]


def test_two_folders_match_by_name_whatever_the_case_and_ending(deblur):
    for name in ("long/day/A.JPG", "long/b.png", "long/c.png", "short/day/a.png", "short/b.png"):
        save(name, GREY)
    result = deblur("pair-deblur", "long", "short", "-o", "out", "--dry-run", "--json")
    assert planned(result) == [
        ("long/b.png", "short/b.png", "out/b.png"),
        ("long/day/A.JPG", "short/day/a.png", "out/day/A.JPG"),
    ]
    assert result.exit_code == 1
    assert "c.png: no file of that name in short" in result.stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "text",
    [
        "a 1.jpg,b.jpg\nday/c.jpg,d.jpg\n",
        "\ufeffBlurred;Noisy\r\na 1.jpg;b.jpg\r\n;\r\nday\\c.jpg;d.jpg",
        'My shoot, May\n\nid,Noisy shot,Blurred shot\n1,"b.jpg","a 1.jpg"\n2, d.jpg , day/c.jpg\n',
        "noisy_path\tblurred_path\nb.jpg\ta 1.jpg\nd.jpg\tday/c.jpg\n",
        "sep=;\r# a.jpg was lost\ra 1.jpg;b.jpg;good, I think\rday/c.jpg;d.jpg;\r",
    ],
)
def test_a_list_as_spreadsheets_save_it(deblur, text):
    for name in ("a 1", "b", "day/c", "d"):
        save(f"shoot/{name}.jpg", GREY)
    Path("shoot/pairs.csv").write_bytes(text.encode())
    assert planned(
        deblur("pair-deblur", "shoot/pairs.csv", "-o", "out", "--dry-run", "--json")
    ) == [
        ("shoot/a 1.jpg", "shoot/b.jpg", "out/a 1.jpg"),
        ("shoot/day/c.jpg", "shoot/d.jpg", "out/day/c.jpg"),
    ]


def test_listed_outputs_stay_inside_the_output_folder(deblur):
    for name in ("lists/a.jpg", "c.jpg"):
        save(name, GREY)
    rows = "a.jpg,a.jpg,../x.png\n../c.jpg,a.jpg,\na.jpg,lost.jpg,"
    Path("lists/pairs.csv").write_text(f"blurred,noisy,output\n{rows}")
    result = deblur("pair-deblur", "lists/pairs.csv", "-o", "out", "--dry-run", "--json")
    assert [output for *_, output in planned(result)] == ["out/x.png", "out/c.jpg"]
    assert result.exit_code == 1 and "lists/lost.jpg: no such file" in result.stderr


@pytest.mark.parametrize("text", ["a.jpg,b.jpg\nc.jpg,\n", "blurred,noisy\na,b\nc.jpg,d.jpg\n"])
def test_an_incomplete_row_is_named(deblur, text):
    Path("pairs.csv").write_text(text)
    result = deblur("pair-deblur", "pairs.csv", "-o", "out")
    assert result.exit_code == 1
    assert "pairs.csv, line 2" in result.stderr


def test_a_camera_folder_is_paired_by_time_and_exposure(deblur):
    shots = {
        "1": ("20:00:00", 0.5), "2": ("20:00:03", 0.02),  # long, then short
        "3": ("20:00:04", 0.5), "4": ("20:00:07", 0.02),  # nearer to 2 than 1 is
        "5": ("20:05:00", 0.5),  # alone
        "7": ("20:09:00", 0.01), "6": ("20:09:01", 0.25),  # short, then long
        "8": ("20:20:00", 0.1), "9": ("20:20:01", 0.1),  # the same exposure
    }  # fmt: skip
    for name, (time, seconds) in shots.items():
        save(f"card/{name}.jpg", GREY, exif=camera_exif(f"2024:05:01 {time}", seconds))
    result = deblur("pair-deblur", "card", "-o", "out", "--dry-run", "--json")
    assert [(a[5], b[5]) for a, b, _ in planned(result)] == [("1", "2"), ("3", "4"), ("6", "7")]
    assert [line[5] for line in result.stderr.splitlines() if "left out" in line] == list("589")
