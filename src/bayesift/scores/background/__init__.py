"""A background of many small effects: a ridge term over all the candidates, integrated out of every model."""
