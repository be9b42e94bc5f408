from functools import partial
from pathlib import Path

import pytest

from edgepost.errors import InputError
from tests.helpers import wait_until
from tests.mqtt.broker import MOSQUITTO
from tests.mqtt.results import result

PASSWORD = "s3c@r#t/"


@pytest.fixture
def tls(certificates):
    return {
        "cafile": certificates / "ca.crt",
        "certfile": certificates / "broker.crt",
        "keyfile": certificates / "broker.key",
    }


@pytest.fixture
def trust(certificates, monkeypatch):
    monkeypatch.setenv("EDGEPOST_MQTT_CA", str(certificates / "ca.crt"))


def delivers(publisher):
    done = []
    publisher.write(result(done=partial(done.append, True)))
    publisher.close()
    return done == [True]


def test_logs_in_from_the_url_or_else_the_environment(broker, publish, monkeypatch):
    broker.start(**broker.with_users({"ann": PASSWORD, "bob": "other"}))
    monkeypatch.setenv("EDGEPOST_MQTT_USERNAME", "bob")
    monkeypatch.setenv("EDGEPOST_MQTT_PASSWORD", "other")
    assert delivers(publish(broker.url("results", f"ann:{PASSWORD}@")))
    assert "u'bob'" not in broker.log()
    assert delivers(publish())


def test_a_wrong_password_is_explained_and_not_shown(
    broker, publish, read, stop, caplog
):
    broker.start(**broker.with_users({"ann": "another"}))
    url = broker.url("topic", f"ann:{PASSWORD}@")
    publisher, topic = publish(url), read(url).topic
    wait_until(stop.is_set)
    with pytest.raises(InputError, match="Check EDGEPOST_MQTT_USERNAME") as caught:
        publisher.write(result())
    publisher.close()  # which does not say it again
    assert "Check EDGEPOST_MQTT_USERNAME" in str(wait_until(lambda: topic.unreachable))
    assert "s3c" not in f"{caught.value} {topic.unreachable} {caplog.text}"


def test_a_refused_result_ends_the_run_and_is_not_confirmed(broker, publish, stop):
    broker.start(**broker.with_users({"ann": "a"}, "user ann\ntopic write other\n"))
    publisher, done = publish(broker.url("results", "ann:a@")), []
    with pytest.raises(InputError, match=r"\(Not authorized\). Allow this user"):  # noqa: PT012
        publisher.write(result(done=partial(done.append, True)))
        publisher.close()
    assert wait_until(stop.is_set)
    assert not done


def test_a_refused_subscription_is_explained(broker, read):
    plugins = list(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"))
    if not plugins or not MOSQUITTO.startswith("/usr/"):
        pytest.skip("needs the system's Mosquitto with its dynamic security plugin")
    rules = broker.folder / "rules.json"
    rules.write_text('{"defaultACLAccess": {"subscribe": false}}')
    broker.start(plugin=plugins[0], plugin_opt_config_file=rules)
    topic = read(broker.url("frames")).topic
    assert "Allow this user to subscribe" in str(wait_until(lambda: topic.unreachable))


def test_tls_with_a_client_certificate(
    broker, publish, read, tls, trust, certificates, monkeypatch
):
    broker.start(**tls, require_certificate="true")
    url = broker.url("results", scheme="mqtts")
    topic = read(url).topic
    assert "set EDGEPOST_MQTT_CERT" in str(wait_until(lambda: topic.unreachable))
    monkeypatch.setenv("EDGEPOST_MQTT_CERT", str(certificates / "board.crt"))
    monkeypatch.setenv("EDGEPOST_MQTT_KEY", str(certificates / "board.key"))
    assert delivers(publish(url))


def test_an_unknown_authority_is_refused(broker, publish, tls):
    broker.start(**tls)
    with pytest.raises(InputError, match=r"not trusted.*Set EDGEPOST_MQTT_CA"):
        delivers(publish(broker.url("results", scheme="mqtts")))


def test_a_certificate_for_another_name_is_refused(broker, publish, tls, trust):
    broker.start(**tls)
    with pytest.raises(InputError, match="Hostname mismatch"):
        delivers(publish(f"mqtts://localhost:{broker.port}/results"))


@pytest.mark.parametrize("scheme", ["mqtt", "mqtts"])
def test_the_wrong_scheme_is_pointed_out(broker, read, tls, scheme):
    broker.start(**(tls if scheme == "mqtt" else {}))
    topic = read(broker.url("frames", scheme=scheme)).topic
    other = "mqtts" if scheme == "mqtt" else "mqtt"
    assert f"write {other}://" in str(wait_until(lambda: topic.unreachable))
