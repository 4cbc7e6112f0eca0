"""BAREMETAL's comparisons."""
