"""The same measures on other systems. Each prints lines of sums: see benchmarks/answers.py."""
