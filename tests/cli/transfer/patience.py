"""A start gives the remote three seconds, which a sound server on a busy machine may overrun.

So only the tests of that limit keep it.
"""

SECONDS = 100
STATEMENT = f"from shadercache.compiler import remote; remote._ALLOWED_SECONDS = {SECONDS}"
