"""MQTT 5 for the topic source and the publisher. Only this package imports paho."""

from importlib import import_module

from edgepost.errors import BackendError


def require_paho() -> None:
    """To be called before importing the modules that connect."""
    try:
        import_module("paho.mqtt.enums")  # which paho 1 lacks
    except ImportError as error:
        raise BackendError(
            f"MQTT needs paho-mqtt 2.1 or newer: {error}. Install the mqtt extra, or "
            "run: pip install -U paho-mqtt"
        ) from None
