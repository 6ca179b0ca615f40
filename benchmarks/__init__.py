"""Speed and accuracy, compared with peer packages. Run them with `make bench`."""
