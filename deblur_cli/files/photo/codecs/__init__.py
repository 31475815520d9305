"""One module per file format: `read_header`, `decode` and, where it is written, `encode`."""
