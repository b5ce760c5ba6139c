"""The commands that wire the simulator, the broker and the classifier together."""
