"""From a command to stored cells: `plan.py` finds them, `session.py` hands them out, `cell.py` runs one."""
