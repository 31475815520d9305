"""What is measured once in a picture, before any engine works on it."""
