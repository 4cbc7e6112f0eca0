"""BAREMETAL, as docs/rules.md, docs/renderer.md and docs/levels.md describe it."""
