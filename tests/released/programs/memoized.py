"""One result of memoize."""

import jitkeep


@jitkeep.memoize(persist=True)
def square(number):
    return number * number


assert square(7) == 49
print("built" if jitkeep.stats().compiles else "loaded")
