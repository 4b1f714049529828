"""Shortening text that a test made too long."""


def clip(text: str, most: int) -> str:
    """Keep the start and the end, in at most `most` characters, and say what was left out."""
    if len(text) <= most:
        return text
    half = most // 2 - 40
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[-half:]}"
