router: {}
