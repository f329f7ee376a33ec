"""Linear operators: matrices that are kept in a form which makes them cheap to apply."""
