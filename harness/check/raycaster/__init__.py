"""The comparisons of the raycaster with its model."""
