"""From graphs of raw ops to a TFLite model: `translation`, then `fusion`, `quantisation` and `writing`."""
