"""The figures: each is a grid of panels that can also be read one by one."""
