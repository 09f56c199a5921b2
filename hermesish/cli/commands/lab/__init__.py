"""`hermesish lab`."""

from hermesish.cli.commands.lab import compress, endless_eight, model_check, retrieval
from hermesish.cli.options import command_group

app = command_group("Measure recall, compression and models, without changing your workspace.")
app.command()(retrieval.recall)
app.command()(retrieval.fit)
app.command()(retrieval.feelings)
app.command()(retrieval.profile)
app.command("model")(model_check.check_model)
app.command("endless-eight")(endless_eight.endless_eight)
app.command()(compress.compress)
