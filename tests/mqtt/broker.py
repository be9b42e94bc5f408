"""A real Mosquitto on loopback, and a plain client to stand at the other end."""

import json
import os
import pwd
import shutil
import socket
import subprocess

import cv2

from tests import toy_model
from tests.helpers import wait_until

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
NO_SUBSCRIBERS = 0x10


def png(picture=None):
    picture = toy_model.picture() if picture is None else picture
    return cv2.imencode(".png", picture)[1].tobytes()


class Broker:
    def __init__(self, folder):
        self.folder, self.process, self.peers = folder, None, []
        folder.mkdir()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]

    def url(self, topic, login="", scheme="mqtt"):
        return f"{scheme}://{login}127.0.0.1:{self.port}/{topic}"

    def start(self, **settings):
        """Starts with the settings that the manual asks for, and these."""
        settings = {
            "listener": f"{self.port} 127.0.0.1",
            "user": pwd.getpwuid(os.getuid()).pw_name,  # root would become another
            "allow_anonymous": "true",
            "persistence": "true",
            "persistence_location": f"{self.folder}/",
            "max_queued_messages": 0,
            "set_tcp_nodelay": "true",
            "log_type": "all",
            **settings,
        }
        file = self.folder / "mosquitto.conf"
        file.write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen([MOSQUITTO, "-c", file], stderr=log)
        wait_until(lambda: " running" in self.log() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        return self

    def stop(self, crash=False):
        if self.process:
            self.process.kill() if crash else self.process.terminate()
            self.process.wait()

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def count(self, packet):
        """Counts log lines about edgepost, such as `Sending SUBACK to`."""
        return self.log().count(f"{packet} edgepost-")

    def with_users(self, users, rules=None):
        """Returns the settings that let only these in."""
        passwords, acl = self.folder / "passwords", self.folder / "acl"
        passwords.touch(0o600)
        program = shutil.which("mosquitto_passwd")
        for user, password in users.items():
            subprocess.run([program, "-b", passwords, user, password], check=True)
        acl.write_text(rules or "pattern readwrite #\n")
        return {"allow_anonymous": "false", "password_file": passwords, "acl_file": acl}

    def peer(self, subscription=None):
        self.peers.append(Peer(self.port, f"peer{len(self.peers)}", subscription))
        return self.peers[-1]


class Peer:
    """Sends and listens in a persistent session, and reconnects."""

    def __init__(self, port, name, subscription):
        from paho.mqtt import client as paho

        self.heard, self._reasons, subscribed = [], {}, []
        self.client = client = paho.Client(
            paho.CallbackAPIVersion.VERSION2, name, protocol=paho.MQTTv5
        )
        client.on_message = lambda _, __, it: self.heard.append(json.loads(it.payload))
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.on_publish = self._on_publish
        client.reconnect_delay_set(0.05, 0.05)
        session = paho.Properties(paho.PacketTypes.CONNECT)
        session.SessionExpiryInterval = 3600
        client.connect("127.0.0.1", port, clean_start=False, properties=session)
        client.loop_start()
        wait_until(client.is_connected)
        if subscription:
            client.subscribe(subscription, 1)
            wait_until(lambda: subscribed)

    def send(self, topic, payload=None, qos=1, retain=False, **named):
        """Returns the reason code of the broker's acknowledgement."""
        packet = self.post(topic, payload, qos, retain, **named)
        return wait_until(lambda: self._reasons.get(packet)).value

    def post(self, topic, payload=None, qos=1, retain=False, **named):
        from paho.mqtt import client as paho

        properties = paho.Properties(paho.PacketTypes.PUBLISH)
        for name, value in named.items():
            setattr(properties, name, value)
        payload = png() if payload is None else payload
        return self.client.publish(topic, payload, qos, retain, properties).mid

    def send_all(self, frames):
        """Sends by the manual's rule: again, while the broker has no subscriber."""
        while frames:
            packets = {self.post(*frame): frame for frame in frames}
            wait_until(lambda: packets.keys() <= self._reasons.keys())  # noqa: B023
            frames = [
                frame
                for packet, frame in packets.items()
                if self._reasons.pop(packet).value == NO_SUBSCRIBERS
            ]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def _on_publish(self, client, userdata, packet, reason, properties):
        self._reasons[packet] = reason
