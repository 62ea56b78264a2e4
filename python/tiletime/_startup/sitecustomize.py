"""Python imports this as it starts, in a child of `tiletime run` or `pytest --tiletime`. It joins the parent's card."""

import contextlib
import importlib
import os
import sys

# The `sitecustomize` that this one hides still runs, and takes its place.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
_this = sys.modules.pop(__name__)
with contextlib.suppress(ModuleNotFoundError):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, _this)

# The child may be another interpreter, which has no tiletime.
with contextlib.suppress(ImportError):
    importlib.import_module("tiletime._session").join_parent()
