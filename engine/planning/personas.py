"""Who the customer is. A persona shapes how they write, and never their mood or any other fact."""

from math import gcd

_AGES = range(19, 80)
_BACKGROUNDS = (
    "You rarely contact customer service",
    "You have been a customer for years",
    "You became a customer only recently",
    "You are typing on your phone",
    "You like to know what happens next",
    "You are not at ease with technology",
    "You use service chats often",
)
_STYLES = (
    "write short, plain sentences",
    "write formally, in complete sentences",
    "write casually, mostly in lower case",
    "give a little more background than needed",
    "write in simple English, which is your second language",
    "are brief and matter-of-fact",
)
_COUNT = len(_AGES) * len(_BACKGROUNDS) * len(_STYLES)
_STRIDE = next(stride for stride in range(_COUNT // 3, _COUNT) if gcd(stride, _COUNT) == 1)


def persona(number: int) -> str:
    """Consecutive numbers give unlike personas, and none comes twice before all have come."""
    index = number * _STRIDE % _COUNT
    age, background, style = (traits[index % len(traits)] for traits in (_AGES, _BACKGROUNDS, _STYLES))
    return f"You are {age} years old. {background}. You {style}."
