address: ???  # of the scheduler, such as tcp://127.0.0.1:8786
