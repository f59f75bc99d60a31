"""Hides gradio from the tests' Python programs.

openenv imports it, where it can, for a web page that no client uses. That takes most of a start.
"""

raise ModuleNotFoundError("No module named 'gradio'", name="gradio")
