"""The shipped networks, and the code that runs them."""
