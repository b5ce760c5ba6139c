"""Keelwatch: a streaming sensor-array simulator and online classifier, joined by MQTT."""
