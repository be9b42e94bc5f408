from concurrent.futures import ThreadPoolExecutor
from functools import partial
from signal import SIGSTOP

import pytest

from edgepost.errors import InputError
from edgepost.sinks.json import frame_data
from tests.helpers import wait_until
from tests.mqtt.results import CAMERA, result


@pytest.fixture
def short_queue(monkeypatch):
    monkeypatch.setenv("EDGEPOST_MQTT_QUEUE", "4")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("edgepost.sinks.publisher.FLUSH_SECONDS", 0.1)


@pytest.fixture
def listener(broker):
    """Has subscribed to a broker that is now down."""
    peer = broker.start().peer("results")
    broker.stop()
    return peer


def frames_heard(peer, count):
    wait_until(lambda: len(peer.heard) >= count)
    return [each["frame"] for each in peer.heard]


def test_publishes_in_order_and_confirms_each(broker, publish, short_queue):
    peer, publisher, done = broker.start().peer("results"), publish(), []
    for n in range(200):
        publisher.write(result(n, done=partial(done.append, n)))
    publisher.close()
    assert frames_heard(peer, 200) == done == list(range(200))
    assert peer.heard[0] == frame_data(result(0))


def test_what_a_dying_broker_did_not_confirm_is_sent_again(broker, listener, publish):
    broker.start()
    publisher, done = publish(), []
    wait_until(lambda: publisher._outbox.successes)
    broker.process.send_signal(SIGSTOP)
    for n in range(100):
        publisher.write(result(n, done=partial(done.append, n)))
    wait_until(lambda: publisher._outbox._in_flight)
    broker.stop(crash=True)
    assert not done
    broker.start()
    assert frames_heard(listener, 100) == list(range(100))
    publisher.close()
    assert done == list(range(100))


def test_live_results_replace_only_each_other(
    broker, listener, publish, short_queue, caplog
):
    publisher = publish()
    publisher.write(result(0))
    for n in range(1, 50):
        publisher.write(result(n, CAMERA))
    broker.start()
    assert frames_heard(listener, 4) == [0, 47, 48, 49]
    publisher.close()
    assert publisher.dropped == 46
    assert f"missed {broker.url('results')}: 46." in caplog.text


def test_results_of_files_wait_for_room(broker, listener, publish, short_queue):
    publisher = publish()
    for n in range(4):
        publisher.write(result(n))
    publisher.write(result(99, CAMERA))
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(publisher.write, result(4))
        wait_until(lambda: publisher._outbox.failures >= 2)
        waited = not writing.done()
        broker.start()
    assert waited
    assert frames_heard(listener, 5) == [0, 1, 2, 3, 4]


def test_stop_ends_the_wait_and_the_loss_is_an_error(
    publish, stop, short_queue, impatient
):
    publisher = publish()
    with ThreadPoolExecutor() as pool:
        pool.map(publisher.write, map(result, range(6)))
        wait_until(lambda: publisher._outbox.failures)
        stop.set()
    with pytest.raises(InputError, match=r"last 6 of the results.*a broker listens"):
        publisher.close()


def test_live_results_that_are_left_over_are_counted(
    broker, publish, impatient, caplog
):
    broker.start()
    publisher, done = publish(), []
    publisher.write(result(0, CAMERA, done=partial(done.append, 0)))
    wait_until(lambda: done)
    assert "Nobody is subscribed" in caplog.text
    broker.stop()
    publisher.write(result(1, CAMERA))
    publisher.close()
    assert "results: 1." in caplog.text


def test_live_video_that_never_reached_a_broker_is_an_error(publish, impatient):
    publisher = publish()
    publisher.write(result(0, CAMERA))
    with pytest.raises(InputError, match="last 1 of the results"):
        publisher.close()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_packet_size": 150}, "Raise its max_packet_size"),
        ({"message_size_limit": 100}, "Raise its message_size_limit"),
        ({"max_qos": 0}, "Allow QoS 1"),
    ],
)
def test_a_limit_of_the_broker_is_named(broker, publish, settings, message):
    publisher = publish()
    publisher.write(result())
    broker.start(**settings)
    with pytest.raises(InputError, match=message):
        publisher.close()
