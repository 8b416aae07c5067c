pbc <- survival::pbc[1:312, c("time", "status", "trt", "age", "sex", "bili", "albumin", "stage")]

# The same analysis in plain Python, on a table that went there as a CSV file.
in_python <- function(code, data) {
  file <- tempfile(fileext = ".csv")
  utils::write.csv(data, file, row.names = FALSE, na = "")
  reticulate::py_run_string("import bayesift as bs, pandas as pd")
  reticulate::py_eval(sprintf("(lambda d: %s)(pd.read_csv(r'%s')).tolist()", code, file))
}

probabilities <- function(fit) inclusion(fit)$probability

in_new_process <- function(code) {
  system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(code)), stdout = TRUE, env = "R_TESTS=")
}
