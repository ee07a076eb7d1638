"""The `toolsift` program. A window's `serve` becomes a relay here, before anything heavy has been imported."""

import sys


def main() -> None:
    if "serve" in sys.argv[1:4]:
        from toolsift.relay.window import relay_if_possible

        if relay_if_possible(sys.argv[1:]):
            return
    from toolsift.cli import main as run_command

    run_command()


if __name__ == "__main__":
    main()
