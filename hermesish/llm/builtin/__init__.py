"""Local models that we download, start and stop ourselves, through llama.cpp."""
