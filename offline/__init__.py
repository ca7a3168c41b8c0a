"""Audits, experiments and simulations of finite data, and their reports."""
