import re

import numpy as np
import pytest

from edgepost.sources.base import UnreadableFrameError
from tests import toy_model
from tests.helpers import wait_until
from tests.mqtt.broker import png
from tests.mqtt.results import result

ACKS = "Received PUBACK from"


def test_frames_come_with_their_topic_and_id(broker, read):
    sender = broker.start().peer()
    sender.send("frames/stale", retain=True)
    reader = read("frames/#")
    sender.send("frames/door/7")
    sender.send(
        "frames/a", UserProperty=[("x", "y"), ("id", 'é"')], CorrelationData=b"c"
    )
    sender.send("frames/a", CorrelationData=b"request-1")
    sender.send("frames/a", CorrelationData=b"\xff\0")
    sender.send("frames/exactly-once", qos=2)
    sender.send("frames/at-most-once", qos=0)
    (first,) = reader.take()
    assert first.origin.details == {"topic": "frames/door/7", "id": "7"}
    assert (first.origin.frame, first.origin.stream) == (0, reader.topic)
    assert np.array_equal(first.picture, toy_model.picture())
    assert reader.ids(5) == ['é"', "request-1", "ff00", "exactly-once", "at-most-once"]


def test_a_fixed_last_level_is_no_id(broker, read):
    sender, reader = broker.start().peer(), read("+/frames")
    sender.send("door/frames")
    assert reader.ids(1) == [None]


@pytest.mark.parametrize(
    ("size", "message"),
    [(0, "cannot be read"), (9, "cannot be read"), (33 << 20, "limit of 32 MiB")],
)
def test_a_bad_frame_is_answered_then_acknowledged(
    broker, read, publish, size, message
):
    peer, reader = broker.start().peer("results"), read("frames/+")
    peer.send("frames/bad", bytes(size))
    (error,) = reader.take()
    assert isinstance(error, UnreadableFrameError)
    assert not broker.count(ACKS)
    publish().write_failure(error)
    (answer,) = wait_until(lambda: peer.heard)
    assert message in answer.pop("error")
    name = reader.topic.name
    assert answer == {"source": name, "frame": 0, "topic": "frames/bad", "id": "bad"}
    wait_until(lambda: broker.count(ACKS))


def test_acknowledges_in_order_and_leaves_the_rest_to_its_successor(broker, read):
    sender, reader = broker.start().peer(), read("frames/+")
    sender.send_all([(f"frames/{n}",) for n in range(5)])
    shots = reader.take(5)
    reader.end()
    for n in (4, 2, 1, 0):
        shots[n].origin.done()
    reader.close()
    acknowledged = re.findall(rf"{ACKS} edgepost-.*Mid: (\d+)", broker.log())
    assert acknowledged == ["1", "2", "3"]
    sender.send("frames/meanwhile")
    assert read("frames/+").ids(3) == ["3", "4", "meanwhile"]


def test_a_late_acknowledgement_does_not_hit_another_frame(broker, read, caplog):
    sender, reader = broker.start().peer(), read("frames/+")
    sender.send("frames/old")
    (old,) = reader.take()
    broker.stop(crash=True)
    broker.start()
    wait_until(lambda: broker.count("Sending SUBACK to"))
    sender.send("frames/new")  # under the same packet id
    assert reader.ids(1) == ["new"]
    old.origin.done()
    reader.close()
    assert (broker.count(ACKS), reader.topic.reconnections) == (0, 1)
    assert "has forgotten this worker" in caplog.text


def test_a_waiting_frame_is_not_served_twice_after_a_reconnection(broker, read):
    sender, reader = broker.start().peer(), read("frames/+", pulls=1)
    sender.send_all([(f"frames/{n}",) for n in range(3)])
    wait_until(lambda: len(reader.topic._inbox._waiting) == 2)
    broker.stop()
    broker.start()
    sender.send("frames/last")
    wait_until(lambda: reader.topic._inbox._waiting[-1].id == "last")
    reader.pulls = 99
    assert reader.ids(5) == ["0", "0", "1", "2", "last"]


def test_a_backlog_stays_with_the_broker(broker, read, monkeypatch):
    monkeypatch.setenv("EDGEPOST_MQTT_WINDOW", "4")
    sender, reader = broker.start().peer(), read("frames/+", pulls=1)
    sender.send_all([(f"frames/{n}", png()) for n in range(60)])
    for n in range(60):
        (shot,) = reader.take()
        assert shot.origin.details["id"] == str(n)
        shot.origin.done()
        wait_until(lambda: broker.count(ACKS) > n)  # noqa: B023
        assert len(reader.topic._inbox._waiting) <= 5
        reader.pulls += 1


def test_a_flood_at_qos_0_drops_only_its_own_oldest(broker, read, caplog):
    sender, reader = broker.start().peer(), read("frames/+", pulls=1)
    sender.send("frames/first")
    reader.take()
    sender.send("frames/kept")
    for n in range(25):
        sender.post(f"frames/{n}", qos=0)
    wait_until(lambda: reader.topic.dropped == 10)
    reader.pulls = 99
    assert reader.ids(16) == ["kept", *map(str, range(10, 25))]
    assert caplog.text.count("send at QoS 1") == 1


def test_results_are_never_frames(broker, read, publish, caplog):
    sender, reader = broker.start().peer(), read("#")
    publish().write(result())
    wait_until(lambda: broker.count(ACKS))
    sender.send("frame")
    assert reader.ids(1) == ["frame"]
    assert "skips them" in caplog.text


def test_workers_of_one_host_share_a_topic_and_inherit_a_share(broker, read):
    sender = broker.start().peer()
    first, second = read("share=boards/frames/+"), read("share=boards/frames/+")
    first.close()
    sender.send_all([(f"frames/{n}",) for n in range(10)])
    ids = second.ids(5) + read("share=boards/frames/+").ids(5)
    assert sorted(ids) == list("0123456789")
    assert second.topic.reconnections == 0


def test_a_fight_over_a_client_id_is_reported(broker, read, monkeypatch, caplog):
    monkeypatch.setattr("edgepost.mqtt.identity._is_free", lambda *_: True)
    broker.start()
    read("frames"), read("frames")
    assert wait_until(lambda: "its own EDGEPOST_MQTT_WORKER" in caplog.text)


def test_is_unreachable_until_the_broker_comes(broker, read):
    topic = read(broker.url("frames")).topic
    assert "Check that a broker listens" in str(wait_until(lambda: topic.unreachable))
    broker.start()
    wait_until(lambda: topic.unreachable is None)
    assert topic.reconnections == 0
