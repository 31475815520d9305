"""Which inputs go to which outputs, on which workers."""
