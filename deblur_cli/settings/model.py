"""The whole settings file: one section per method, since the papers reuse symbols."""

from collections.abc import Iterator

from pydantic import Field
from pydantic.fields import FieldInfo

from deblur_cli.settings import MAX_MEGAPIXELS
from deblur_cli.settings.blind import BlindSettings
from deblur_cli.settings.learning import LearningSettings
from deblur_cli.settings.nonblind import NonblindSettings
from deblur_cli.settings.ogmm import OgmmSettings
from deblur_cli.settings.pair import PairSettings
from deblur_cli.settings.section import Section
from deblur_cli.settings.synth import SynthSettings


class Settings(Section):
    version: int = Field(default=1, ge=1, le=1, description="Version of this file format.")
    max_megapixels: float = Field(
        default=MAX_MEGAPIXELS, gt=0, description="Refuse a larger picture, from its header."
    )
    weights: str = Field(
        default="default",
        description="Data-term weights: a file from learn-weights, or the name of a shipped set.",
    )
    pair: PairSettings = PairSettings()
    ogmm: OgmmSettings = OgmmSettings()
    blind: BlindSettings = BlindSettings()
    nonblind: NonblindSettings = NonblindSettings()
    learning: LearningSettings = LearningSettings()
    synth: SynthSettings = SynthSettings()


def _fields(model: type[Section], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in model.model_fields.items():
        key = prefix + (field.alias or name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from _fields(field.annotation, f"{key}.")
        else:
            yield key, field


# Every setting under its dotted key, such as "ogmm.lambda".
FIELDS = dict(_fields(Settings))
SECTIONS = {key.partition(".")[0] for key in FIELDS if "." in key}
