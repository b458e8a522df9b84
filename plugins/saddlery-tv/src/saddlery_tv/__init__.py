"""Total-variation problems for Saddlery. They are in `saddlery_tv.problems`."""
