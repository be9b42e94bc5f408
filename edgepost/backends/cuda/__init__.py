"""The GPU backend: one kernel launch from raw heads to final boxes."""
