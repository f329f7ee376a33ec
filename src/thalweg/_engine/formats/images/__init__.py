"""Image file formats. Each decoder gives [frames, height, width, channels], and raises BadOperand for damaged data."""
