"""Defaults, files, presets and flags, as --print-config shows them."""

from pathlib import Path

import pytest
import yaml

from deblur_cli.files.config.yaml_file import CONFIGS, shipped_names


@pytest.fixture
def config(deblur):
    def printed(command, *args):
        result = deblur(command, "--print-config", *args)
        assert result.exit_code == 0, result.stderr
        return yaml.safe_load(result.stdout)

    return printed


def test_flags_beat_the_file_and_the_file_beats_defaults(config):
    Path("my.yaml").write_text("blind: {lambda: 0.01, gamma: 5, prior: text}\nogmm: {lambda: 0.8}")
    blind = config("blind-deblur", "--prior", "gradient", "-c", "my.yaml", "--set", "gamma=7")[
        "blind"
    ]
    assert (blind["lambda"], blind["gamma"], blind["prior"]) == (0.01, 7, "gradient")


@pytest.mark.parametrize("args", [(), ("--set", "ogmm.s2=7"), ("-c", "pan2017")])
def test_printed_settings_can_be_fed_back(deblur, config, args):
    Path("all.yaml").write_text(deblur("pair-deblur", *args, "--print-config").stdout)
    assert config("pair-deblur", "-c", "all.yaml") == config("pair-deblur", *args)


def test_ogmm_settings_select_ogmm_unless_a_method_is_named(config):
    Path("my.yaml").write_text("ogmm: {s2: 7}")
    methods = [
        config("pair-deblur", *args)["pair"]["method"]
        for args in (
            (),
            ("--set", "ogmm.eta=0"),
            ("-c", "my.yaml"),
            ("-c", "my.yaml", "--method", "fusion"),
        )
    ]
    assert methods == ["fusion", "ogmm", "ogmm", "fusion"]


def test_the_weight_of_total_variation_selects_it(config, deblur):
    assert config("nonblind", "--set", "mu=0.01")["nonblind"]["final_prior"] == "tv"
    refused = deblur("nonblind", "--set", "mu=0.01", "--final-prior", "learned", "--print-config")
    assert "learned does not use nonblind.mu" in refused.stderr


def test_presets_hold_the_papers_values(config):
    presets = {name: config("nonblind", "-c", name) for name in shipped_names(CONFIGS)}
    assert [presets["ogmm"]["ogmm"][key] for key in ("s1", "s2", "omega")] == [3, 5, 0.02]
    added_steps = [presets["ogmm"]["ogmm"][key] for key in ("keep_sharp", "keep_colour")]
    assert added_steps == [False, False] and 100 <= presets["ogmm"]["ogmm"]["variance"] <= 500
    assert presets["pan2017"]["blind"]["beta_max"] == 1e5
    assert presets["pan2017"]["weights"] == "pan2017"


def test_a_file_as_an_editor_saves_it(config):
    text = "Blind:\r\n  Beta_Max: 1e5\r\n  kernel-size: auto\r\n  prior: Dark-Channel\r\npair:\r\n"
    Path("my.yaml").write_text(
        text + "blind.region: 1, 2, 30, 40", encoding="utf-8-sig", newline=""
    )
    blind = config("blind-deblur", "-c", "my.yaml")["blind"]
    assert (blind["beta_max"], blind["kernel_size"], blind["prior"]) == (1e5, None, "dark-channel")
    assert blind["region"] == [1, 2, 30, 40]


def test_weights_are_found_beside_their_settings_file(config):
    Path("lab").mkdir()
    Path("lab/w.yaml").touch()
    Path("lab/my.yaml").write_text("weights: w.yaml")
    assert Path(config("nonblind", "-c", "lab/my.yaml")["weights"]) == Path("lab/w.yaml")


@pytest.mark.parametrize(
    ("text", "args", "cause"),
    [
        ("ogmm: {omgea: 0.1}", (), "unknown setting ogmm.omgea; did you mean ogmm.omega?"),
        ("s1: 3", (), "did you mean ogmm.s1?"),
        ("ogmm: {omega: 2}", (), "ogmm.omega = 2: should be less than 1"),
        ("ogmm: {mu: yes}", (), "ogmm.mu"),
        ("ogmm: {mu: .nan}", (), "ogmm.mu"),
        ("ogmm: {s1: 7, s2: 5}", (), "s2 (5) must be at least s1 (7)"),
        ("ogmm:\n  s1: 3\n  s1: 5", (), "line 3: not valid YAML: s1 is given twice"),
        ("ogmm:\n\ts1: 3", (), "not tabs"),
        ("ogmm: 3", (), "ogmm is a section"),
        ("- 3", (), "key: value"),
        ("version: 2", (), "version"),
        ("", ("--set", "ogmm.s1=4"), "ogmm.s1 = 4: must be odd"),
        ("", ("--set", "s1"), "expected key=value"),
        ("", ("--set", "blind.gamma=1"), "does not use blind.gamma"),
        ("", ("--method", "fusion", "--set", "ogmm.s1=3"), "fusion does not use ogmm.s1"),
        ("", ("--method", "magic"), "--method"),
        ("", ("-c", "nothing"), "nothing: no such settings file"),
    ],
)
def test_a_bad_setting_gets_one_line_and_exit_code_2(deblur, text, args, cause):
    Path("my.yaml").write_text(text)
    result = deblur("pair-deblur", "a.png", "b.png", "-o", "c.png", "-c", "my.yaml", *args)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1
