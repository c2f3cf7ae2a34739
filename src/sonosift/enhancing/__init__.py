"""`enhance` on whole recordings, where the separation of `field` meets the filters of `rtf`."""
