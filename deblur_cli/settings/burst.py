"""How many shots make a burst."""

from deblur_cli.errors import SettingsError

MOST_SHOTS = 30


def check_count(count: int) -> None:
    if not 2 <= count <= MOST_SHOTS:
        raise SettingsError(f"a burst has 2 to {MOST_SHOTS} shots of one scene")
