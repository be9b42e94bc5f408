import sys

import pytest

from edgepost.errors import BackendError, OptionError
from edgepost.mqtt.address import parse_filter, parse_topic
from edgepost.sinks.publisher import Publisher
from edgepost.sources.topic import Topic


@pytest.mark.parametrize(
    ("url", "host", "port", "subscription"),
    [
        ("mqtt://hub/frames", "hub", 1883, "frames"),
        ("MQTTS://Hub/a/+/b/#", "hub", 8883, "a/+/b/#"),
        ("mqtt://[::1]:99/#", "::1", 99, "#"),
        ("mqtt://hub/$share/boards/frames/+", "hub", 1883, "$share/boards/frames/+"),
        ("mqtt://hub/share=boards/frames/+", "hub", 1883, "$share/boards/frames/+"),
        ("mqtt://hub/café door/%23", "hub", 1883, "café door/#"),
        ("mqtt://hub/a%40b/100%/{0}", "hub", 1883, "a@b/100%/{0}"),
    ],
)
def test_reads_a_url(url, host, port, subscription):
    found = parse_filter(url)
    assert (found.host, found.port, found.subscription) == (host, port, subscription)


@pytest.mark.parametrize("password", ["s3cret", "s3c@r#e/t?", "s3c ret:[", "s3c%zz"])
def test_a_login_stays_out_of_names(password):
    topic = Topic(f"mqtt://ann:{password}@hub:1884/frames/+")
    assert (topic.address.username, topic.address.password) == ("ann", password)
    assert (topic.name, topic.stem) == ("mqtt://hub:1884/frames/+", "frames")
    assert "s3c" not in repr(topic.address)


@pytest.mark.parametrize(
    ("parse", "url", "message"),
    [
        (parse_topic, "http://ann:s3cret@hub/a", "not an MQTT address"),
        (parse_topic, "hub/a", "not an MQTT address"),
        (parse_topic, "mqtt://ann:s3cret@hub", "has no topic"),
        (parse_topic, "mqtt:///a", "has no host"),
        (parse_topic, "mqtt://ann:s3cret@hub:99999/a", "host or port"),
        (parse_topic, "mqtt://a..b/a", "host or port"),
        (parse_topic, "mqtt://ann:12/s3cret@hub/a", "%40"),
        (parse_topic, "mqtt://hub/a?password=s3cret", "%3F"),
        (parse_topic, "mqtt://hub/a%00", "printable UTF-8"),
        (parse_topic, "mqtt://hub/a%ff", "printable UTF-8"),
        (parse_topic, "mqtt://ann:s3cret@hub/a/#", "Name one topic"),
        (parse_topic, "mqtt://hub/share=g/a", "Name one topic"),
        (parse_filter, "mqtt://hub/a/#/b", "misplaced wildcard"),
        (parse_filter, "mqtt://hub/a+", "misplaced wildcard"),
        (parse_filter, "mqtt://hub/$share/frames", "has no topic"),
        (parse_filter, "mqtt://hub/share=/frames", "no usable group"),
    ],
)
def test_a_wrong_url_is_explained_without_its_secret(parse, url, message):
    with pytest.raises(OptionError, match=message) as caught:
        parse(url)
    assert "s3cret" not in str(caught.value)


def test_notices_that_the_shell_ate_share(caplog):
    assert Topic("mqtt://hub//boards/frames").address.topic == "/boards/frames"
    assert "write share=GROUP" in caplog.text


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("WINDOW", "0", "from 1 to 65535"),
        ("SESSION_SECONDS", "1h", "a whole number"),
        ("PASSWORD", "s3cret", "no user"),
        ("CA", "absent.crt", "Cannot load EDGEPOST_MQTT_CA, absent.crt: No such"),
        ("CA", __file__, "Expected a PEM file"),
        ("CERT", __file__, "a certificate and its own key"),
        ("KEY", __file__, "EDGEPOST_MQTT_CERT, unset"),
    ],
)
def test_a_wrong_variable_is_explained(monkeypatch, name, value, message):
    monkeypatch.setenv(f"EDGEPOST_MQTT_{name}", value)
    with pytest.raises(OptionError, match=message):
        Topic("mqtts://hub/frames")


def test_results_may_not_feed_the_source(broker, stop):
    source = Topic(broker.url("share=boards/site/#"))
    with pytest.raises(OptionError, match="would come back as frames"):
        Publisher(broker.url("site/results"), [source], stop)


def test_names_the_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "paho.mqtt.enums", None)
    with pytest.raises(BackendError, match="the mqtt extra"):
        Topic("mqtt://hub/frames")
