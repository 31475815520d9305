# Data-term weights, in the order: intensity, d/dx, d/dy, d2/dx2, d2/dy2, d2/dxdy.
version: 1
kernel: [0.000136, 0.47409, 0.525775, 0.0, 0.0, 0.0]
image: [0.976809, 0.023191, 0.0, 0.0, 0.0, 0.0]
made:
  by: deblur 0.1.0 learn-weights
  pictures: 200
  held_back: 40
  blur: synthetic shake
  blind:
    prior: gradient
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
    start_loss: 0.0059824
    start_held_back_loss: 0.0067826
    chosen_loss: 0.0049449
    chosen_held_back_loss: 0.0051237
  image_stage:
    start_loss: 0.00084679
    start_held_back_loss: 0.00092182
    chosen_loss: 0.00084652
    chosen_held_back_loss: 0.00092004
