# From a formula to Python's keywords. A `plan` is an environment that gathers them, with the columns that R has made.

new_plan <- function(data, env) {
  list2env(list(data = data, env = env, made = list(), recipes = list(), keywords = list(), not_in_dot = NULL))
}

is_column <- function(expression, plan) is.name(expression) && as.character(expression) %in% names(plan$data)

# For a column that no expression names.
free_name <- function(name, plan) utils::tail(make.unique(c(names(plan$data), name)), 1)

quoted <- function(names) paste0("`", names, "`")

# The names of the columns that hold an expression's value. Any that the data lack are made.
columns_for <- function(expression, plan, name = label_of(expression)) {
  if (is_column(expression, plan) && name == label_of(expression)) {
    check_readable(plan$data[name])
    if (!is.matrix(plan$data[[name]])) return(name)
  }
  new <- new_recipe(expression, plan$data, plan$env, name)
  plan$recipes[[name]] <- new$recipe
  check_readable(new$columns)
  plan$made[names(new$columns)] <- new$columns
  names(new$columns)
}

# Gives a keyword a column. What the column is made from is then no part of `.`.
give <- function(plan, keyword, expression, name = label_of(expression)) {
  plan$not_in_dot <- c(plan$not_in_dot, intersect(all.vars(expression), names(plan$data)))
  plan$keywords[[keyword]] <- c(plan$keywords[[keyword]], columns_for(expression, plan, name))
  is_outcome <- keyword %in% c("time", "event", "entry", "after", "response", "trials", "weights")
  if (is_outcome && name %in% names(plan$recipes)) plan$recipes[[name]]$is_outcome <- TRUE
}

# The sum's operands, each under the sign before it. This is a loop because a formula may name thousands of columns.
summands <- function(expression) {
  found <- list()
  while (name_of_call(expression) %in% c("+", "-") && length(expression) == 3) {
    found[[length(found) + 1]] <- list(sign = name_of_call(expression), term = expression[[3]])
    expression <- expression[[2]]
  }
  c(list(list(sign = "+", term = expression)), rev(found))
}

# The right side in the notation of Python's `terms`, after taking out strata, clusters and offsets.
read_terms <- function(formula, plan) {
  texts <- character()
  offsets <- list()
  for (summand in summands(formula[[length(formula)]])) {
    term <- summand$term
    special <- name_of_call(term)
    if (special == "offset") {
      offsets <- c(offsets, term[[2]])
    } else if (special == "strata") {
      for (part in as.list(term)[-1][!nzchar(names_of(term)[-1])]) give(plan, "strata", part)
    } else if (special %in% c("cluster", "frailty")) {
      give(plan, "cluster", term[[2]])
    } else if (special == "(" && name_of_call(term[[2]]) == "|") {
      if (!identical(term[[2]][[2]], 1) || !is.name(term[[2]][[3]])) fail("A random effect must be (1 | column).")
      give(plan, "cluster", term[[2]][[3]])
    } else if (summand$sign == "-" && is_column(term, plan) && !is_readable(plan$data[[as.character(term)]])) {
      plan$not_in_dot <- c(plan$not_in_dot, as.character(term))
    } else {
      texts[length(texts) + 1] <- paste(summand$sign, term_text(term, plan))
    }
  }
  if (length(offsets)) {
    total <- Reduce(function(a, b) call("+", a, b), offsets)
    give(plan, "offset", total, label_of(call("offset", total)))
  }
  if (length(plan$keywords$cluster) > 1) fail("Clusters have one level. For their combinations, give `cluster`.")
  sub("^\\+", "~", paste(c(if (!length(texts)) "+ 1", texts), collapse = " "))
}

# Python reads the terms that it knows, such as log(bili), and R works out the others.
term_text <- function(term, plan) {
  f <- name_of_call(term)
  if (identical(term, quote(.))) return(DOT)
  if (identical(term, 0) || identical(term, quote(-1))) fail("The intercept cannot be removed.")
  if (is.numeric(term)) return(deparse1(term))
  if (f == "-" && length(term) == 2) fail("`", label_of(term), "` must follow the terms that it is taken from.")
  if (f %in% c("/", "%in%", "|")) fail("Write `", label_of(term), "` with + and :, or put its arithmetic inside I().")
  if (f == "(") return(paste0("(", term_text(term[[2]], plan), ")"))
  if (f %in% c("+", "-", "*", ":", "^")) return(paste(vapply(as.list(term)[-1], term_text, "", plan), collapse = f))
  if (f %in% c("strata", "cluster", "frailty", "offset")) fail("`", label_of(term), "` must stand alone.")
  if (f == "ns" && length(term) == 3 && names_of(term)[3] %in% c("", "df")) {
    return(term_text(call("spline", term[[2]], eval(term[[3]], plan$env)), plan))
  }
  if (f == "spline") {
    if (!is_our_term(term, plan)) term[[2]] <- as.name(columns_for(term[[2]], plan))
    return(deparse1(term, control = NULL, backtick = TRUE))
  }
  # The columns of another spline would be chosen one by one. Python says what to write instead.
  if (f %in% c("ns", "nsk", "bs", "rcs", "pspline", "s", "tt") || is_our_term(term, plan)) return(deparse1(term))
  names <- quoted(columns_for(term, plan))
  if (length(names) == 1) names else paste0("(", paste(names, collapse = " + "), ")")
}

is_our_term <- function(term, plan) {
  reads <- all.vars(term)
  if (!is.call(term) || !length(reads) || !all(reads %in% names(plan$data))) return(FALSE)
  is_plain <- name_of_call(term) == "factor" || all(vapply(plan$data[reads], is.numeric, NA))
  is_plain && ask("is_our_term", list(deparse1(term), as.list(reads)))
}

# It stands for `.` until all the columns that are no part of it are known. Between backquotes, no name holds it.
DOT <- "``"

with_dot <- function(text, plan) {
  if (!grepl(DOT, text, fixed = TRUE)) return(text)
  check_readable(plan$data[setdiff(names(plan$data), plan$not_in_dot)])
  sent <- Filter(function(name) is_readable(plan$data[[name]]), plan$not_in_dot)
  others <- setdiff(c(sent, names(plan$made)), unlist(plan$keywords))
  dot <- if (length(others)) paste0("(. - ", paste(quoted(others), collapse = " - "), ")") else "."
  gsub(DOT, dot, text, fixed = TRUE)
}
