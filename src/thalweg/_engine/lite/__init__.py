"""Runs TFLite models. Each builtin op has a rule over primitives, so a model is compiled as a function is."""
