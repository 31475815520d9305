"""Tables, JSON, pictures and pages."""
