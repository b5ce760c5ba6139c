"""The baseline for MQTT: paho, json and River's naive Bayes, at QoS 1 with TCP_NODELAY. It keeps no state.

Usage: glue.py classify PORT, or glue.py send PORT RECORDING
"""

import json
import socket
import sys
import threading
import time
from pathlib import Path

from paho.mqtt.client import CallbackAPIVersion, Client

PREFIX = "keelwatch/main/"
OUTSTANDING = 500
NOT_FEATURES = {"stream", "seq", "time", "elapsed", "contact", "node", "range", "speed", "sea_state", "turbidity"}


def connect(port, topics, on_message):
    client, subscribed = Client(CallbackAPIVersion.VERSION2), threading.Event()
    client.max_inflight_messages_set(OUTSTANDING)
    client.on_message, client.on_subscribe = on_message, lambda *_: subscribed.set()
    client.connect("127.0.0.1", port)
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.subscribe([(PREFIX + topic, 1) for topic in topics])
    while not subscribed.is_set():
        client.loop()
    return client


def classify(port):
    from river.naive_bayes import GaussianNB

    model, waiting = GaussianNB(), {}

    def on_message(client, _, message):
        event = json.loads(message.payload)
        if "class" in event:
            for x in waiting.pop(event["contact"], ()):
                model.learn_one(x, event["class"])
            return
        x = {name: value for name, value in event.items() if name not in NOT_FEATURES}
        waiting.setdefault(event["contact"], []).append(x)
        odds = model.predict_proba_one(x) or {"unknown": 0}
        best = max(odds, key=odds.get)
        verdict = {"seq": event["seq"], "contact": event["contact"], "class": best, "probability": odds[best]}
        client.publish(PREFIX + "verdict", json.dumps(verdict), 1)

    client = connect(port, ["detection", "label"], on_message)
    print("Classifying", flush=True)
    client.loop_forever()


def events_in(recording):
    with Path(recording).open() as lines:
        events = [(event.pop("kind"), event) for event in map(json.loads, lines)]
    return [(kind, event) for kind, event in events if kind in ("detection", "label")]


def send(port, recording):
    """Flat out. Prints the seconds from the first detection to the last verdict."""
    room, events = threading.Semaphore(OUTSTANDING), events_in(recording)
    client = connect(port, ["verdict"], lambda *_: room.release())
    client.loop_start()
    began = time.perf_counter()
    for kind, event in events:
        if kind == "detection":
            room.acquire()
        client.publish(PREFIX + kind, json.dumps(event), 1)
    for _ in range(OUTSTANDING):
        room.acquire()
    print(time.perf_counter() - began)


if __name__ == "__main__":
    {"classify": classify, "send": send}[sys.argv[1]](int(sys.argv[2]), *sys.argv[3:])
