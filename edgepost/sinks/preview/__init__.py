"""A live page of annotated frames, for a board without a screen."""

from edgepost.sinks.preview.sink import PreviewSink

__all__ = ["PreviewSink"]
