mcc:
  held_out: null  # match on the training rows and correlate on the rest
