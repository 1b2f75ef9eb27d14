alignment: {}
