"""Every bound on input and memory. docs/limits.md says what happens past each."""

MESSAGE_BYTES = 65_536
BATCH_BYTES = 8 * 2**20
BATCH_CELLS = 1_000_000
NAME_LENGTH = 128
VALUE = 1e38  # squares and their sums stay finite
FEATURES = 1_024
CLASSES = 256
NODES = 1_024
STREAMS = 1_000
WATCHED_STREAMS = 64  # for their nodes' health
OPEN_CONTACTS = 50_000
HELD_DETECTIONS = 100_000
LABELLED_CONTACTS = 20_000
LABELLED_DETECTIONS = 40_000  # that are still held, in case their label is replaced
CONTACT_SILENCE = 600  # seconds without a detection, after which a contact closes
FEATURES_AT_FIRST_SIGHT = 128
REMEMBERED_EVENTS = 65_536  # of streams that cannot be repaired, by which their repeats are known
UNACKNOWLEDGED_MESSAGES = 65_000  # that a broker may send ahead, of 65,535 packet ids
OUT_OF_ORDER_EVENTS = 50_000
