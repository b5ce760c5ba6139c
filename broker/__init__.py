"""Events and how they travel: messages, MQTT, delivery, recordings and tables."""
