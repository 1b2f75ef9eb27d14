fidelity: {}
