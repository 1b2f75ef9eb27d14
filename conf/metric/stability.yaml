stability: {}
