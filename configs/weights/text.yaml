# Data-term weights, in the order: intensity, d/dx, d/dy, d2/dx2, d2/dy2, d2/dxdy.
version: 1
kernel: [7.0e-06, 0.20514, 0.408374, 0.061498, 0.159016, 0.165965]
image: [0.827776, 0.091305, 0.004851, 0.076068, 0.0, 0.0]
made:
  by: deblur 0.1.0 learn-weights
  pictures: 100
  held_back: 20
  blur: synthetic shake
  blind:
    prior: text
    lambda: 0.002
    gamma: 5.0
    beta_max: 8.0
  learning:
    stage: both
    steps: 7
    rate: 0.2
    held_back: 0.2
    crop: 224
    noise: 0.01
    seed: 0
  kernel_stage:
    start_loss: 0.0093443
    start_held_back_loss: 0.0075982
    chosen_loss: 0.0077947
    chosen_held_back_loss: 0.0087019
  image_stage:
    start_loss: 0.0016465
    start_held_back_loss: 0.00077433
    chosen_loss: 0.0015374
    chosen_held_back_loss: 0.00082405
