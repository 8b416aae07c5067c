"""Reading, outcome coding and the design matrix. All validation of users' data happens here."""
