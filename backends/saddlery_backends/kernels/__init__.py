"""What `native` and `opencl` share: the tracer, fusion and every kernel's source, over a `Device`."""
