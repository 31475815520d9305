"""Patch EM as a plain NumPy transcription of Gu et al.: the oracle, and the baseline for speed.

Axes are patch, component m, sample k, channel. It shares no code with the compiled kernel.
"""

import numpy as np

STEP, MIN_VARIANCE, MIN_MASS = 0.1, 4, 1e-6


def window(rows, columns, side):
    """Rows and columns, each (P, side^2), of the patches with these centres."""
    down, across = np.mgrid[:side, :side].reshape(2, -1) - side // 2
    return rows[:, None] + down, columns[:, None] + across


def cut(image, rows, columns):
    return 255 * image[rows.clip(0, image.shape[0] - 1), columns.clip(0, image.shape[1] - 1)]


def squared_distance(x, y):
    return ((x[:, :, None] - y[:, None]) ** 2).sum(axis=3)


def expect(x, variance, y, omega):
    """The posterior p_mk from Eq. 1, and the energy of Eq. 2."""
    components, depth = x.shape[1:]
    spread = variance[..., None]
    gaussian = np.exp(-squared_distance(x, y) / (2 * spread)) / (2 * np.pi * spread) ** (depth / 2)
    joint = (1 - omega) / components * gaussian
    evidence = joint.sum(axis=1, keepdims=True) + omega / 256**depth
    return joint / evidence, -np.log(evidence).sum(axis=(1, 2)).mean()


def bilateral_gradient(x, settings):
    """The sum over N(m) in Eq. 8."""
    grid = x.reshape(len(x), settings.s1, settings.s1, -1)
    gradient = np.zeros_like(grid)
    for here, there in (np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:, :, :-1], np.s_[:, :, 1:]):
        step = grid[here] - grid[there]
        exponent = 1 / settings.sigma_d**2 + (step**2).sum(3, keepdims=True) / settings.sigma_l**2
        flux = step * np.exp(-exponent / 2)
        gradient[here] += flux
        gradient[there] -= flux
    return gradient.reshape(x.shape)


def maximise(x, variance, y, posterior, settings):
    """The floor on the mass is a phantom sample of weight MIN_MASS, drawn from the component."""
    start, mass = x, posterior.sum(axis=2) + MIN_MASS
    target = (posterior @ y + MIN_MASS * x) / mass[..., None]
    for _ in range(settings.descent_steps):  # Eq. 8
        pull = settings.lambda_ * (target - x)
        x = x + STEP * (pull - settings.mu * bilateral_gradient(x, settings))
    scatter = (posterior * squared_distance(x, y)).sum(axis=2) / x.shape[2]  # Eq. 9
    phantom = variance + ((x - start) ** 2).mean(axis=2)
    return x, np.maximum((scatter + MIN_MASS * phantom) / mass, MIN_VARIANCE)


def patch_em(image, guide, flow, settings):
    """The new picture, and a patch's mean energy before each EM round and after the last."""
    source, samples = np.atleast_3d(image), np.atleast_3d(guide)
    height, width = image.shape[:2]
    stride = min(settings.stride, settings.s1)
    centres = (sorted({*range(0, n, stride), n - 1}) for n in (height, width))
    rows, columns = (axis.ravel() for axis in np.meshgrid(*centres, indexing="ij"))
    across, down = np.rint(flow[rows, columns]).astype(int).T
    there = rows + down, columns + across
    seen = (there[0] >= 0) & (there[0] < height) & (there[1] >= 0) & (there[1] < width)
    rows, columns = window(rows[seen], columns[seen], settings.s1)
    x = cut(source, rows, columns)
    y = cut(samples, *window(there[0][seen], there[1][seen], settings.s2))

    variance = np.full(x.shape[:2], settings.variance, x.dtype)
    energies = []
    for _ in range(settings.em_rounds):
        posterior, energy = expect(x, variance, y, settings.omega)
        energies.append(energy)
        x, variance = maximise(x, variance, y, posterior, settings)
    energies.append(expect(x, variance, y, settings.omega)[1])

    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    total, count = np.zeros_like(source), np.zeros_like(source)
    np.add.at(total, (rows[inside], columns[inside]), x[inside] / 255)  # Eq. 10
    np.add.at(count, (rows[inside], columns[inside]), 1)
    result = np.where(count > 0, total / np.maximum(count, 1), source)
    return result.reshape(image.shape), np.array(energies)
