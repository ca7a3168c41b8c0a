"""The rules of time and recovery, as plain classes that know no Kafka client and no clock.

All that decides a result is in the log, so whoever reads it again gets the same bytes.
"""
