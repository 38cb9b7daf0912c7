"""What any program needs of the system: locks, scratch folders, threads and forking."""
