"""The real command, for those commands that need no Ray."""

import json
import os
import subprocess
import sys


def sagebench(*arguments, code=0, stdin="", columns=None, cwd=None):
    """With `columns` it prints as to a terminal of that width, without colours."""
    terminal = (
        {"COLUMNS": str(columns), "TTY_COMPATIBLE": "1", "TERM": "xterm", "NO_COLOR": "1"} if columns else {}
    )
    command = [sys.executable, "-m", "sagebench", *map(str, arguments)]
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=os.environ | terminal, cwd=cwd
    )
    assert done.returncode == code, done.stderr + done.stdout
    assert "Traceback" not in done.stderr
    return done


def rows_of(*arguments, code=0):
    return json.loads(sagebench(*arguments, "--format", "json", code=code).stdout)
