"""Layered scenes seen twice: once blurred by camera and subject motion, once from elsewhere."""

import torch
from torch import Tensor

from deblur_cli.learning.networks.blurs import trajectories
from deblur_cli.learning.networks.camera import brighten_highlights, to_encoded, to_linear
from deblur_cli.learning.networks.draws import (
    chance,
    draw_scenes,
    log_uniform,
    normal,
    offsets,
    sample,
    smooth_field,
    soften,
    uniform,
)

SIZE = 256
CANVAS = 352
OBJECTS = 4
INSTANTS = 48


def _inner(batch: Tensor) -> Tensor:
    margin = (CANVAS - SIZE) // 2
    return batch[..., margin:-margin, margin:-margin]


def _quarter_turn(places: Tensor) -> Tensor:
    return torch.cat([-places[:, 1:], places[:, :1]], 1)


def _affine(count: int, shift: Tensor, strain: Tensor) -> Tensor:
    """A displacement field over the canvas."""
    x, y = offsets(CANVAS).split(1, 1)
    return normal(count, shift, 2) + normal(count, strain, 2) * x + normal(count, strain, 2) * y


def _outline(masks: Tensor, count: int) -> Tensor:
    """Objects of any size and place; some are ragged like foliage."""
    shapes = masks[torch.randint(len(masks), (count,))][:, None] / 255
    places = (offsets(CANVAS) + normal(count, 70, 2)) * log_uniform(count, 0.9, 7)
    ragged = smooth_field(count, 2, 30, CANVAS) * log_uniform(count, 1, 40) * chance(count, 0.4)
    places = places + ragged
    return sample(shapes, places) * (places.abs().amax(1, True) < masks.shape[-1] / 2)


def _flatten(layers: list[Tensor]) -> Tensor:
    """Lay each layer over the ones before it; the last channel is its opacity."""
    picture = layers[0][:, :-1]
    for layer in layers[1:]:
        picture = torch.lerp(picture, layer[:, :-1], layer[:, -1:].clamp(0, 1))
    return picture


def _expose(layers: list[Tensor], extent: Tensor) -> Tensor:
    """The mean of the frames in one exposure, whose mean pose is the layers' own."""
    count = len(extent)
    places = offsets(SIZE)
    arm = places - normal(count, 130, 2)
    reach = arm.square().sum(1, True).sqrt().mean((2, 3), True)
    straight = torch.linspace(-0.5, 0.5, INSTANTS)
    steady, kind = chance(count, 0.4), uniform(count, 0, 1)
    heading = uniform(count, 0, 2 * torch.pi)
    line = torch.cat([heading.cos(), heading.sin()], 1) * straight
    shift = line.where(steady, trajectories(count, 2, INSTANTS)[:, :, None]) * (kind > 0.3)
    twist = straight.where(steady, trajectories(count, 1, INSTANTS)[:, :, None]) / reach
    roll = twist * torch.where(kind < 0.22, 1, normal(count, 0.25) * (kind > 0.55))
    zoom = twist * ((kind >= 0.22) & (kind <= 0.3))
    layers = layers[:1] + [layer for layer in layers[1:] if layer[:, -1].any()]
    own = [normal(count, log_uniform(count, 2, 18), 2) * chance(count, 0.2) for _ in layers]
    own[0] = own[0] * 0
    total = torch.zeros(count, 3, SIZE, SIZE)
    for instant in range(INSTANTS):
        now = slice(instant, instant + 1)
        moved = shift[..., now] + roll[..., now] * _quarter_turn(arm) + zoom[..., now] * arm
        moved = places + moved * extent
        total += _flatten(
            [
                sample(layer, moved + speed * straight[instant])
                for layer, speed in zip(layers, own, strict=True)
            ]
        )
    return total / INSTANTS


def _region(count: int) -> Tensor:
    distance = (offsets(SIZE) - normal(count, 90, 2)).abs() - uniform(count, 50, 150, 2)
    feather = log_uniform(count, 2, 60).where(chance(count, 0.4), 0.01)
    return (0.5 - distance.amax(1, True) / feather).clamp(0, 1)


def render_pairs(scenes: Tensor, masks: Tensor, count: int) -> Tensor:
    """(N, 11, SIZE, SIZE): the encoded sharp, blurred and second views, and the flow to it."""
    linear, still = chance(count, 0.65), chance(count, 0.25)
    view = _affine(count, log_uniform(count, 0.3, 9), log_uniform(count, 0.001, 0.025))
    relief = smooth_field(count, 2, 4, CANVAS) * log_uniform(count, 0.2, 3)
    relief += smooth_field(count, 2, 12, CANVAS) * log_uniform(count, 0.1, 1) * chance(count, 0.3)
    view = view + relief * ~still * chance(count, 0.6)
    agitation = log_uniform(count, 0.7, 10) * ~still
    second, first, flows = [], [], []
    for index in range(OBJECTS + 1):
        scene = draw_scenes(scenes, count, CANVAS)
        present = chance(count, 0.65) & (~still | chance(count, 0.2))
        opacity = _outline(masks, count) * present
        own = _affine(count, agitation, agitation * log_uniform(count, 0.0005, 0.006))
        flow = view + own * (index > 0)
        moved = sample(torch.cat([scene, opacity], 1), offsets(CANVAS) + flow, "bicubic")
        moved = moved.clamp(0, 1)
        both = torch.cat([moved[:, :3], scene], 3)
        seen_first, colour = brighten_highlights(both).where(linear, both).chunk(2, 3)
        first.append(torch.cat([seen_first, moved[:, 3:]], 1))
        flows.append(torch.cat([flow, (first[-1][:, 3:] > 0.5).float()], 1))
        # Now and then an object has left, or turned into something else, by the second shot.
        second.append(torch.cat([colour, opacity * chance(count, 0.96)], 1))

    def extent() -> Tensor:
        return uniform(count, 12, 42).where(chance(count, 0.65), log_uniform(count, 1, 60))

    sharp = _inner(_flatten(first))
    blurred = _expose(first, extent()).where(chance(count, 0.94), sharp)
    blurred = soften(blurred, log_uniform(count, 0.5, 4) * chance(count, 0.15))
    if (patched := chance(count, 0.3)).any():
        blurred = torch.lerp(blurred, _expose(first, extent()), _region(count) * patched)
    defocused = soften(sharp, log_uniform(count, 1, 8))
    blurred = torch.lerp(blurred, defocused, _region(count) * chance(count, 0.12))
    views = torch.cat([sharp, blurred, _inner(_flatten(second))], 1)
    return torch.cat([to_encoded(views).where(linear, views), _inner(_flatten(flows))], 1)


def mismatch_tones(encoded: Tensor) -> Tensor:
    """What exposure matching leaves: small errors of curve, colour and shading."""
    count, size = len(encoded), encoded.shape[-1]
    amount = log_uniform(count, 0.1, 2.5)
    light = to_linear(encoded) * (smooth_field(count, 3, 3, size) * 0.02 * amount).exp()
    light = light * (smooth_field(count, 1, 4, size) * 0.04 * amount).exp()
    encoded = to_encoded(light)
    encoded = encoded + normal(count, 0.04 * amount) * (encoded - 0.4)
    encoded = encoded + normal(count, 0.008 * amount, 3) * (1 - encoded)
    return encoded + normal(count, 0.06 * amount) * (encoded - encoded.mean(1, True))
