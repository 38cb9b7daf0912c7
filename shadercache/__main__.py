"""`python -m shadercache` is the `shadercache` command."""

from shadercache.cli import main

if __name__ == "__main__":
    main()
