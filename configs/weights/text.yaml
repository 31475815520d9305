# Data-term weights, in the order: intensity, d/dx, d/dy, d2/dx2, d2/dy2, d2/dxdy.
version: 1
kernel: [0.136802, 0.086461, 0.199232, 0.088519, 0.269137, 0.219849]
image: [0.82664, 0.091987, 0.005324, 0.076048, 0.0, 0.0]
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
    start_loss: 0.0061083
    start_held_back_loss: 0.0056155
    chosen_loss: 0.0055376
    chosen_held_back_loss: 0.0043959
  image_stage:
    start_loss: 0.001647
    start_held_back_loss: 0.00076986
    chosen_loss: 0.001538
    chosen_held_back_loss: 0.00082149
