"""A Saddlery backend over any array-API library."""
