"""Raw ops that hold functions, and their gradients."""
