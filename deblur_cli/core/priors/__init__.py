"""Image priors. Each is a proximal step for `core.solver.solve`."""
