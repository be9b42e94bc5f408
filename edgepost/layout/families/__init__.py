"""Recognisers. Each proposes every reading that the shapes allow, and sees no data."""
