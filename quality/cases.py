"""Reading the cases, and scoring one through the command line."""

import json
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from click.testing import CliRunner

from deblur_cli.commands.group import deblur

HERE = Path(__file__).resolve().parent


class CommandError(Exception):
    pass


def _run(*words):
    result = CliRunner().invoke(deblur, [*map(str, words), "-j", "1"], catch_exceptions=False)
    if result.exit_code:
        raise CommandError(f"{words[0]} exits {result.exit_code}: {result.stderr.strip()}")
    return result.stdout


@dataclass(frozen=True)
class Case:
    name: str
    picture: str
    degradation: str
    commands: str

    def score(self, pictures):
        """The PSNR in dB of the blurred shot, and of the result."""
        sharp = pictures / self.picture
        with TemporaryDirectory() as folder, chdir(folder):
            _run("synth", sharp, "-o", ".", *self.degradation.split())
            burst = sorted(map(str, Path().glob("bursts/*/*")))
            paths = {
                "blurred": burst[0] if burst else next(Path("blurred").iterdir()),
                "noisy": next(Path().glob("noisy/*"), None),
                "kernel": f"kernels/{sharp.stem}.png",
                "pictures": pictures,
                "samples": HERE.parent / "samples/sharp",
            }
            for command in f"{self.commands} -o result.png".split(";"):
                words = command.replace("{burst}", " ".join(burst)).split()
                _run(*(word.format(**paths) for word in words))
            # A blind kernel is known only up to a shift.
            options = ["--json", "--align"] if "blind-deblur" in self.commands else ["--json"]
            return tuple(
                json.loads(_run("eval", path, sharp.with_suffix(".png"), *options))["psnr"]
                for path in (paths["blurred"], "result.png")
            )


def read_cases():
    lines = (HERE / "cases.txt").read_text("utf-8").splitlines()
    rows = (line.split("|") for line in lines if line.strip() and not line.startswith("#"))
    return [Case(*map(str.strip, row)) for row in rows]
