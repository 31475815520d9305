"""Numbers on which the engines and the training of their networks must agree."""

# The image prior.
PRIOR_STAGES = 5
# Feature maps that each step hands to the next.
MEMORY_WIDTH = 32
# Values above this may have been clipped, so they only bound the light from below.
CLIPPED = 0.98
# Added to measured noise levels, whose logs the networks take.
NOISE_OFFSET = 0.001
# A factor on the learned penalties of the strongly regularised filter.
STRONG_PENALTY_FACTOR = 0.72
# The networks see sqrt(1 + curvature * value): close to sRGB, or close to a straight line.
LINEAR_CURVATURE = 300.0
ENCODED_CURVATURE = 0.05

# The kernel refiner. Pictures are scaled to this standard deviation.
CONTRAST = 0.2
KERNEL_SIDE = 63
# Gradient penalties of the weakly and the strongly regularised Wiener estimate of the picture.
IMAGE_PENALTIES = (0.002, 0.03)
# Rounds of guessing what lies outside the frame.
FILL_ROUNDS = 3
# Ridge penalties of the two kernel corrections, relative to the edges' energy.
KERNEL_PENALTIES = (0.03, 0.5)

# Pair fusion. The brightened short shot keeps highlights up to this encoded value.
BRIGHTEST = 2.0
PAIR_STRIDE = 16
# The aligner's passes before and after exposure matching, as reductions of the shots' size.
COARSE_REDUCTIONS = (8, 8, 8, 4, 4, 4, 2)
FINE_REDUCTIONS = (2, 1, 1)
# The log of the flow error, in pixels, that is expected before any alignment.
FIRST_LOG_UNCERTAINTY = 1.0

# The blur map gives one value for each square of this side, and takes multiples of its stride.
BLUR_MAP_CELL = 8
BLUR_MAP_STRIDE = 32
# A place is sharp if its blur has a smaller deviation than this, in pixels, in every direction.
SHARP_SPREAD = 1.1
# Gains beyond this many dB are learned on a log scale: what matters most is their sign.
GAIN_KNEE = 3.0

# Depth of field. The radii of the trial deconvolutions, and the widest that the network has seen.
TRIAL_RADII = (1.4, 2.4, 3.8, 6.0)
WIDEST_RADIUS = 12.0
