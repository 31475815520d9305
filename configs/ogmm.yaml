# The method of Gu, Lu, He and Zhang for pair-deblur. Where they give a range, one value from it.
pair:
  method: ogmm
ogmm:
  s1: 3         # side of a patch in the blurred shot
  s2: 5         # side of a patch in the noisy shot
  omega: 0.02   # share of outliers
  lambda: 0.75  # weight of the data term
  mu: 0.1       # strength of the bilateral term
  tau: 10       # Laplacian size that counts as detail
  eta: 0.4      # weight of the detail layer; 0 turns it off
  variance: 500 # of a component at the start
  # The two steps that the default settings add to the paper's method.
  keep_sharp: false
  keep_colour: false
