"""The kinds of target. Each subclass of `Target` in a file here is offered every dataset's labels."""
