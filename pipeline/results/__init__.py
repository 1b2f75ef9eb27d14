"""The files in outputs/NAME/. They are the record; MLflow is an index that can be rebuilt from them."""
