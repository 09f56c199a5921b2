async def test_a_plugins_command_completes_and_runs_and_a_broken_plugin_is_named(
    server, installed, start
):
    installed.tutorial()
    installed.module("import missing_package")
    async with start() as user:
        await user.see("The plugin sample was skipped")
        await user.press(*"/tid")
        await user.see("Show today's high tide")
        await user.press("tab")
        await user.say("Atlantis", "/tides Dover")
        await user.see("The command tides of the plugin tides failed")
        await user.see("High tide in Dover is at 11:30.")
