"""Text from a stranger's file, made safe to show."""


def printable(text: str) -> str:
    """The text with whatever a terminal would act on written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
