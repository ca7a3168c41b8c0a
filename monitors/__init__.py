"""The core: labels, the window engine, measures and metrics. No Kafka, no files."""
