"""The kinds of split. Each subclass of `Resampling` in a file here is offered every task."""
