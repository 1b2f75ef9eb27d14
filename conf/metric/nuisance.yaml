nuisance: {}
