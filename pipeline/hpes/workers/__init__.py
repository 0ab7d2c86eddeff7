"""Running jobs: workers, their pools of processes, and loading users' code into those."""
