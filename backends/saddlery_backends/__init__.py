"""The built-in backends: `numpy`, `scipy`, `native` and `opencl`."""
