"""What a model's output tensors mean. Nothing here knows of a backend."""
