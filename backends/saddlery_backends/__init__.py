"""The built-in backends: `numpy`, `scipy` and `opencl`."""
