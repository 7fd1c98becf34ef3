"""Child processes: workers and programs, under other accounts too."""
