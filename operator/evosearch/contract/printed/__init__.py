"""The parts of `LogReader`. Each keeps what outlives a line in a small dataclass, which is saved as JSON.

`lines` cuts the output into statements. `spellings`, `columns` and `counters` find the numbers in one.
`evaluations` says which values are scores, with `bars` and `namesakes`, and `steps` puts those on the
curve, by one of the `tracks`.
"""
