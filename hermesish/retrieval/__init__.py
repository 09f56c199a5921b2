"""Search and automatic recall, with no chat model. Start reading at `pipeline.py`."""
