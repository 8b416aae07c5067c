"""Markov chains over models. `samplers.py` holds the public classes and `driver.py` runs them."""
