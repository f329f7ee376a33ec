"""Raw ops and their gradients, one file for each family."""
