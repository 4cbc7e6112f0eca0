"""VOXEL's rules and picture in plain Python, with none of the assembly's short cuts."""
