"""Running a process: the driver, its history, recordings and the timeline."""
