# The settings of Pan, Dong, Tai, Su and Yang for blind-deblur and nonblind.
weights: pan2017  # Tables 3 and 4
blind:
  estimator: l0
  prior: gradient
  lambda: 0.002
  gamma: 2
  beta_max: 100000
nonblind:
  final_prior: tv
