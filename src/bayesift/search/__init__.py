"""Ways through the space of models."""
