"""The tools that come with hermesish."""
