"""The baseline hazard of a Cox regression, and the sums over risk sets that it is made from."""
