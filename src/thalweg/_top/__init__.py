"""The functions at the top of the `tf` namespace that belong to no other."""
