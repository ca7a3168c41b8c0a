"""Tables in, clean Arrow batches out.

Each format is a `Source` of raw columns. The rules for ids, times and flags stand once, in
`cells`, and hold for files, data frames and Kafka records alike.
"""
