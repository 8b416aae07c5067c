# A fit in R is a handle on the fit in Python, which would not outlive the process. So, at the moment when R writes the
# fit out, it is given the bytes of its saved file. Making those beforehand would slow every analysis.

new_fit <- function(handle, recipes) {
  force(recipes) # Left as a promise, it would be saved with its caller's frame, which holds the data.
  store <- list2env(list(handle = handle), parent = emptyenv())
  # R has no hook for this, but it asks each environment that it writes whether it is a namespace, by this name.
  makeActiveBinding(".__NAMESPACE__.", function() pack(store), store)
  # Inside a function it is out of sight of `str`, which would ask the same.
  structure(list(store = function() store, recipes = recipes), class = "bayesift")
}

# It must not stop the saving of a whole workspace, so a failure is only a warning.
pack <- function(store) {
  with_data <- isTRUE(getOption("bayesift.with_data"))
  is_unopened <- reticulate::py_is_null_xptr(store$handle)
  if (is_unopened && (with_data || !isTRUE(store$with_data))) return()
  store$saved <- tryCatch(
    ask("as_bytes", list(opened(store), with_data)),
    error = function(error) {
      reason <- sub("give with_data = TRUE", "set options(bayesift.with_data = TRUE)", conditionMessage(error))
      warning("The bayesift fit is not kept. ", reason, call. = FALSE)
      NULL
    }
  )
  store$with_data <- with_data
  NULL
}

opened <- function(store) {
  if (reticulate::py_is_null_xptr(store$handle)) {
    if (is.null(store$saved)) fail("This fit did not survive saving. Repeat the analysis, and keep it with save_fit().")
    store$handle <- handle_of(ask("from_bytes", list(store$saved)))
  }
  store$handle
}

handle_of <- function(x) {
  if (inherits(x, "bayesift")) return(opened(x[["store"]]()))
  if (reticulate::py_is_null_xptr(attr(x, "handle"))) {
    fail("This result kept its tables when it was saved, but no more. Work it out again from the fit.")
  }
  attr(x, "handle")
}

save_fit <- function(fit, file, with_data = FALSE) {
  fit$save(path.expand(file), with_data = with_data)
  invisible(file)
}

load_fit <- function(file) ask("load", list(path.expand(file)))
