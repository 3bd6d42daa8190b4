"""Most lines of a long log differ only in their digits, so what their words say is cached by their shape."""

_ZEROS = bytes.maketrans(b"123456789", b"000000000")


def shape_of(text: str) -> str:
    """With a zero in the place of each digit. Bytes are translated many times as fast as text."""
    return text.encode().translate(_ZEROS).decode()
