# A recipe is an expression of R's that makes columns, kept so that new rows get them in the same way.

label_of <- function(expression) gsub("`", "", deparse1(expression))

name_of_call <- function(expression) if (is.call(expression)) sub(".*::", "", deparse1(expression[[1]])) else ""

# Its columns are called `name`, which for a matrix is followed by each column's own, as in a model matrix.
new_recipe <- function(expression, data, env, name = label_of(expression)) {
  expression <- with_summaries_fixed(expression, data, env)
  value <- eval(expression, data, env)
  if (NROW(value) != nrow(data)) fail("`", name, "` has ", NROW(value), " values, for ", nrow(data), " rows of data.")
  recipe <- list(
    name = name,
    expression = if (is.call(expression)) stats::makepredictcall(value, expression) else expression,
    reads = intersect(all.vars(expression), names(data))
  )
  # The formula's environment may hold the data, and would be saved with the fit. Only functions and constants are kept.
  used <- mget(setdiff(all.names(expression), recipe$reads), env, inherits = TRUE, ifnotfound = list(NULL))
  is_kept <- vapply(used, function(x) is.function(x) || is.atomic(x) && !NROW(x) %in% c(0, nrow(data)), NA)
  recipe$env <- list2env(used[is_kept], parent = globalenv())
  columns <- as_columns(value, name)
  # An expression that new rows cannot use is not kept, since it may spell out a value for each patient.
  if (!is_by_row(recipe, data, columns)) recipe <- recipe[c("name", "reads")]
  list(recipe = recipe, columns = columns)
}

# In I(age - mean(age)), new rows must be centred on the study's mean, and not on their own.
with_summaries_fixed <- function(expression, data, env) {
  if (name_of_call(expression) %in% c("mean", "median", "sd", "quantile", "min", "max", "IQR")) {
    return(unname(eval(expression, data, env)))
  }
  for (place in seq_along(expression)[-1]) {
    if (is.call(expression[[place]])) expression[[place]] <- with_summaries_fixed(expression[[place]], data, env)
  }
  expression
}

# Whether the lower and the upper half of the rows, each on its own, get the same values. With rank(x) they do not.
is_by_row <- function(recipe, data, columns) {
  agrees <- function(rows) {
    # A half may lack a level that the expression names. That would be an error on new rows too, and no wrong answer.
    alone <- try(suppressWarnings(cook(recipe, data[rows, recipe$reads, drop = FALSE])), silent = TRUE)
    among <- lapply(columns, function(column) as.vector(column[rows]))
    inherits(alone, "try-error") || isTRUE(all.equal(lapply(alone, as.vector), among))
  }
  if (!length(recipe$reads)) return(FALSE)
  rows <- order(xtfrm(data[[recipe$reads[1]]])[seq_len(nrow(data))])
  all(vapply(split(rows, seq_along(rows) > length(rows) / 2), agrees, NA))
}

cook <- function(recipe, data) as_columns(eval(recipe$expression, data, recipe$env), recipe$name)

as_columns <- function(value, name) {
  oldClass(value) <- setdiff(oldClass(value), "AsIs")
  if (!is.matrix(value)) return(stats::setNames(list(unname(value)), name))
  places <- seq_len(ncol(value))
  endings <- if (ncol(value) == 1) "" else if (is.null(colnames(value))) places else colnames(value)
  stats::setNames(lapply(places, function(place) as.vector(value[, place])), paste0(name, endings))
}

# A plain data frame, with the columns of each recipe for which the table has what it takes.
with_recipes <- function(data, recipes) {
  columns <- as.list(data)
  for (recipe in recipes) {
    if (!length(recipe$reads) || !all(recipe$reads %in% names(data))) next
    if (is.null(recipe$expression)) {
      fail("`", recipe$name, "` depends on other rows, so new rows cannot get it. Make it a column of the data.")
    }
    made <- cook(recipe, data)
    columns[names(made)] <- made
  }
  twice <- names(columns)[duplicated(names(columns))]
  if (length(twice)) fail("Two columns are named '", twice[1], "'. Rename one.")
  structure(Filter(is_readable, columns), class = "data.frame", row.names = .set_row_names(nrow(data)))
}

check_readable <- function(columns) {
  odd <- Filter(Negate(is_readable), as.list(columns))
  if (length(odd)) {
    fail("Column '", names(odd)[1], "' has the class ", class(odd[[1]])[1], ". Convert it, or leave it out.")
  }
}

is_readable <- function(column) {
  known <- c("factor", "Date", "POSIXt", "difftime", "Duration", "Period", "integer64", "haven_labelled", "labelled")
  inherits(column, known) || is.atomic(column) && all(oldClass(column) %in% c("AsIs", "ts", "glue", "character"))
}
