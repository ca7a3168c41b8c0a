"""Tables in, clean Arrow batches out.

Each format is a `Source` of raw columns. The rules stand once, in `cells`, `times` and `people`,
and hold for files, exports, data frames and Kafka records alike.
"""
