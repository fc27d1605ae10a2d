"""The exceptions that end a check without a verdict of success."""


class Unsupported(Exception):
    """The program uses a construct that the checker does not model."""

    def __init__(self, construct: str, site: str = "") -> None:
        super().__init__(f"{site}: {construct}" if site else construct)
        self.construct, self.site = construct, site


class Undecided(Exception):
    """A time limit or a size limit of the checker was reached."""
