# Installs the R package from this clone, and sets up its Python: Rscript r/install.R
# The Python is the one in RETICULATE_PYTHON if that is set, and otherwise a new environment of the package's own.

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
package <- dirname(normalizePath(gsub("~+~", " ", script, fixed = TRUE)))

# R puts the system's libraries first, so a Python from pyenv or conda would load the system's libpython, not its own.
paths <- strsplit(Sys.getenv("LD_LIBRARY_PATH"), ":")[[1]]
is_system <- grepl("^/usr/lib(64)?(/[^/]*-linux-gnu)?$", paths)
Sys.setenv(LD_LIBRARY_PATH = paste(paths[!is_system], collapse = ":"))

run <- function(command, ...) {
  if (system2(command, shQuote(c(...))) != 0) stop("This failed: ", paste(command, ...), call. = FALSE)
}

is_recent <- function(python) {
  test <- shQuote("import sys; sys.exit(sys.version_info < (3, 11))")
  nzchar(python) && system2(python, c("-c", test), stdout = FALSE, stderr = FALSE) == 0
}

python <- Sys.getenv("RETICULATE_PYTHON")
if (!nzchar(python)) {
  base <- Find(is_recent, Sys.which(c("python3", "python", "python3.13", "python3.12", "python3.11")))
  if (is.null(base)) stop("Install Python 3.11 or later, or set RETICULATE_PYTHON to one.", call. = FALSE)
  own <- file.path(tools::R_user_dir("bayesift"), "python")
  run(base, "-m", "venv", own)
  python <- file.path(own, if (.Platform$OS.type == "windows") "Scripts/python.exe" else "bin/python")
}
# An environment that already runs bayesift from this clone stays as it is.
where <- suppressWarnings(system2(
  python, c("-c", shQuote("import bayesift, rdata; print(bayesift.__path__[0])")), stdout = TRUE, stderr = FALSE
))
if (!identical(normalizePath(where), normalizePath(file.path(dirname(package), "src", "bayesift")))) {
  run(python, "-m", "pip", "install", "--quiet", paste0(dirname(package), "[files]"))
}

# Outside a session, R does not offer to make a personal library.
if (file.access(.libPaths()[1], 2) != 0) {
  personal <- path.expand(strsplit(Sys.getenv("R_LIBS_USER"), .Platform$path.sep)[[1]][1])
  dir.create(personal, recursive = TRUE, showWarnings = FALSE)
  .libPaths(c(personal, .libPaths()))
}
imports <- sub(" .*", "", strsplit(read.dcf(file.path(package, "DESCRIPTION"), "Imports"), ",\\s*")[[1]])
lacking <- imports[!nzchar(vapply(imports, function(name) system.file(package = name), ""))]
if (length(lacking)) {
  if (identical(unname(getOption("repos")), "@CRAN@")) utils::chooseCRANmirror(ind = 1)
  utils::install.packages(lacking)
}
run(file.path(R.home("bin"), "R"), "CMD", "INSTALL", paste0("--library=", .libPaths()[1]), package)

setwd(tempdir()) # In the clone, reticulate would take pyproject.toml for a sign of Poetry.
message("Trying it. The first analysis compiles, once.")
fit <- bayesift::cox(Surv(time, status) ~ age + sex, data = survival::lung)
print(bayesift::inclusion(fit))
message("bayesift is ready, with the Python at ", python)
