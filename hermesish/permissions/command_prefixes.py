"""The commands for which "always" covers any arguments."""

from hermesish.text import lazy_pattern

# Only those that test, build or look. A program that runs its arguments, deletes, installs or
# uses the network is approved one exact command at a time.
_PREFIX = lazy_pattern(
    r"(?:(?:uv|poetry|pipenv|pdm|hatch) run |(?:bundle|pnpm) exec |npx )?"
    r"(?:(?:\./)?\.?venv/bin/)?(?:python[\d.]* -m )?"
    r"(?:pytest|unittest|mypy|pyright|pylint|flake8|black|isort|ruff (?:check|format)"
    r"|jest|vitest|mocha|eslint|prettier|tsc|rspec|rubocop|phpunit|shellcheck|ctest"
    r"|(?:npm|pnpm|yarn|bun) (?:run )?(?:test|lint|build|check|typecheck|format)(?::[\w-]+)?"
    r"|cargo (?:test|check|build|clippy|fmt)|go (?:test|build|vet|fmt)"
    r"|(?:dotnet|swift) (?:test|build)|mix (?:test|compile|format)|deno (?:test|lint|check|fmt)"
    r"|git (?:status|diff|log|show|blame|ls-files|add)|ls|wc)(?= |$)"
)


def command_prefix(command: str) -> str:
    """Such as `uv run pytest`, or nothing."""
    found = _PREFIX.match(command)
    return found[0] if found else ""
