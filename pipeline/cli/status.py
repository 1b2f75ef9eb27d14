"""The exit statuses other than 0."""

FAILED, WRONG_INPUT, INTERRUPTED = 1, 2, 130
