"""From spectra to the talker at the reference: a block at a time, or frame by frame."""
