import gc

# Numba and pytest keep many objects alive, and by default Python would spend a twentieth of the run walking them.
gc.set_threshold(50_000)
