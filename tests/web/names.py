"""File names that mean something else in markup, an address or a spreadsheet."""

import os
import sys

MARKUP = '<img src=x onerror="document.title=1">.png'
FORMULA = "=1+1.png"
ODD_NAMES = [MARKUP, FORMULA, "50%25 & more?/é #1+.png"]
if sys.platform == "linux":  # Elsewhere a name must be Unicode.
    ODD_NAMES.append(os.fsdecode(b"caf\xe9/\xff.png"))
