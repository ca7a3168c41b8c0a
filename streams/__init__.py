"""Kafka: the wire formats, the protocol, the producer and the Faust worker."""
