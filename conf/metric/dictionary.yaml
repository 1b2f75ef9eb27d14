dictionary: {}
