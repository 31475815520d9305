"""The Poisson prior beside scikit-image's Richardson-Lucy at its best number of iterations."""
