"""The built-in metrics. Each `Metric` that a file here defines can be asked for by its name."""
