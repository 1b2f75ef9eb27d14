analogical_consistency: {}
