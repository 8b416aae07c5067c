# The way to Python and back. Its other end is the module bayesift.r.

session <- new.env()

# `bayesift::glm` is exported, but attaching the package must not hide the `glm` of stats.
.onAttach <- function(libname, pkgname) {
  rm("glm", envir = as.environment(paste0("package:", pkgname)))
}

fail <- function(...) stop(errorCondition(paste0(...), class = "bayesift_error"))

# RETICULATE_PYTHON, or a Python that is already running, comes before the one that install.R set up.
bridge <- function() {
  if (is.null(session$bridge)) {
    own <- file.path(tools::R_user_dir("bayesift"), "python")
    if (!nzchar(Sys.getenv("RETICULATE_PYTHON")) && !reticulate::py_available() && dir.exists(own)) {
      reticulate::use_virtualenv(own, required = TRUE)
    }
    session$bridge <- tryCatch(reticulate::import("bayesift.r"), error = function(error) {
      fail(
        "Cannot start bayesift's Python. Run `Rscript r/install.R` in a clone, or set RETICULATE_PYTHON to a Python ",
        "that has bayesift, and restart R.\n", conditionMessage(error)
      )
    })
  }
  session$bridge
}

# Sends one request, and signals its warnings and its error. `recipes` go with any table, and with any fit returned.
ask <- function(request, arguments = list(), recipes = list()) {
  # Only these go by a vector's names. In times = quantile(time), the names mean nothing.
  for (name in intersect(c("costs", "payoffs", "missing_values", "units"), names(arguments))) {
    if (is.vector(arguments[[name]])) arguments[[name]] <- as.list(arguments[[name]])
  }
  sent <- for_python(arguments, recipes)
  is_named <- nzchar(names_of(sent))
  session$started <- Sys.time()
  on.exit(clear_progress())
  reply <- bridge()$answer(request, unname(sent[!is_named]), sent[is_named])
  clear_progress()
  for (text in reply$warnings) warning(warningCondition(text, class = "bayesift_warning"))
  if (!is.null(reply$error)) fail(reply$error)
  if (!is.null(reply$interrupted)) {
    signalCondition(structure(list(), class = c("interrupt", "condition")))
    invokeRestart("abort")
  }
  from_python(reply$value, recipes)
}

names_of <- function(x) if (is.null(names(x))) character(length(x)) else names(x)

for_python <- function(x, recipes) {
  if (inherits(x, c("bayesift", "bayesift_result"))) return(handle_of(x))
  if (is.data.frame(x)) {
    table <- with_recipes(x, recipes)
    return(list(.table = serialize(table, NULL), rows = as.list(attr(x, "row.names"))))
  }
  if (is.null(x) || is.raw(x) || is.function(x) || inherits(x, "python.builtin.object")) return(x)
  if (is.matrix(x)) x <- unname(split(x, row(x)))
  if (is.factor(x) || inherits(x, c("Date", "POSIXt"))) x <- as.character(x)
  if (is.list(x)) return(lapply(x, for_python, recipes))
  if (length(x) != 1) return(lapply(as.vector(x), for_python, recipes))
  if (is.na(x)) NaN else as.vector(x)
}

from_python <- function(x, recipes) {
  if (!is.list(x)) return(x)
  if (x$kind == "fit") return(new_fit(x$handle, recipes))
  if (x$kind == "method") return(identity)
  parts <- if (x$kind == "vector") as_vector(x$values) else lapply(x$values, from_python, recipes)
  names(parts) <- unlist(x$names)
  switch(x$kind,
    frame = `row.names<-`(list2DF(parts), from_python(x$rows)),
    result = structure(parts, text = x$text, handle = x$handle, class = "bayesift_result"),
    parts
  )
}

# reticulate leaves a list where the cells are of several types, or where some are missing.
as_vector <- function(cells) {
  if (!length(cells)) return(character())
  if (is.list(cells)) cells <- unlist(lapply(cells, function(cell) if (is.null(cell) || is.na(cell)) NA else cell))
  replace(cells, is.na(cells), NA)
}

# One line that is redrawn in place, once the work has taken a second.
show_progress <- function(share, label) {
  if (difftime(Sys.time(), session$started, units = "secs") < 1) return()
  session$is_drawn <- TRUE
  message(sprintf("\r%-60s", sprintf("%3.0f%% %s", 100 * share, label)), appendLF = FALSE)
}

clear_progress <- function() {
  if (isTRUE(session$is_drawn)) message(sprintf("\r%60s\r", ""), appendLF = FALSE)
  session$is_drawn <- FALSE
}
