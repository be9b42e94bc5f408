import os
import shutil
import subprocess
from contextlib import ExitStack
from queue import Queue
from threading import Event, Thread

import pytest

from edgepost.sinks.publisher import Publisher
from edgepost.sources.topic import Topic
from tests.helpers import wait_until
from tests.mqtt.broker import MOSQUITTO, Broker


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    pytest.importorskip("paho.mqtt.enums", reason="needs paho-mqtt 2")
    for name in [name for name in os.environ if name.startswith("EDGEPOST_MQTT_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def broker(tmp_path):
    """One that has its port, and is not yet started."""
    if not MOSQUITTO:
        pytest.skip("needs mosquitto")
    broker = Broker(tmp_path / "broker")
    yield broker
    for peer in broker.peers:
        peer.close()
    broker.stop(crash=True)


class Reader:
    """Advances a Topic on a thread, as a run does, and no further than asked."""

    def __init__(self, url, pulls=10**6):
        self.topic, self.pulls = Topic(url), pulls
        self._stop, self._shots = Event(), Queue()
        self._thread = Thread(target=self._read)
        self._thread.start()

    def take(self, count=1):
        return [self._shots.get(timeout=60) for _ in range(count)]

    def ids(self, count):
        return [shot.origin.details["id"] for shot in self.take(count)]

    def end(self):
        self._stop.set()
        self._thread.join()

    def close(self):
        self.end()
        self.topic.close()

    def _read(self):
        for pulled, shot in enumerate(self.topic.shots(self._stop), 1):
            self._shots.put(shot)
            while pulled >= self.pulls and not self._stop.wait(0.01):
                pass


@pytest.fixture
def read(broker):
    """Returns a Reader of a topic or a URL; one of a topic has subscribed."""
    with ExitStack() as opened:

        def start(where, **options):
            before = "://" in where or broker.count("Sending SUBACK to")
            reader = Reader(where if "://" in where else broker.url(where), **options)
            opened.callback(reader.close)
            wait_until(
                lambda: before is True or broker.count("Sending SUBACK to") > before
            )
            return reader

        yield start


@pytest.fixture
def stop():
    return Event()


@pytest.fixture
def publish(broker, stop):
    """Returns a Publisher, whose thread ends with the test whatever happens."""
    with ExitStack() as opened:

        def start(url=None):
            publisher = Publisher(url or broker.url("results"), [], stop)
            opened.callback(publisher._outbox.close)
            return publisher

        yield start


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder with ca, and broker and board which it signed, as .crt and .key."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    folder = tmp_path_factory.mktemp("certificates")
    key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    (folder / "leaf").write_text(
        "subjectAltName=IP:127.0.0.1\nauthorityKeyIdentifier=keyid\n"
    )
    lines = [
        f"req -x509 {key} -subj /CN=ca -keyout ca.key -out ca.crt "
        "-addext keyUsage=keyCertSign"
    ]
    for name in ("broker", "board"):
        lines += [
            f"req {key} -subj /CN={name} -keyout {name}.key -out request",
            "x509 -req -in request -CA ca.crt -CAkey ca.key -CAcreateserial "
            f"-extfile leaf -out {name}.crt",
        ]
    for line in lines:
        command = ["openssl", *line.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder
