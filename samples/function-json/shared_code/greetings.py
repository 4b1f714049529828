from datetime import datetime


def for_now() -> str:
    return "Good morning" if datetime.now().hour < 12 else "Good day"
