"""Where frames come from: pictures, and recordings of raw outputs."""
