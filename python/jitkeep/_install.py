import os

import _jitkeep_startup as startup


def install(adapters: str | None = None) -> None:
    """Puts what frameworks compile under jitkeep's limits, whether they are imported yet or not.

    `adapters` is "all", "off" or a list such as "jax,catalyst". The default is JITKEEP_ADAPTERS, or
    else all of them.
    """
    startup.install(startup.parse(adapters or os.environ.get(startup.VARIABLE) or "all"))
