"""Settings that both the library and a job file take."""
