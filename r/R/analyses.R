cox <- function(formula, data, ...) analyse("cox", formula, data, ...)

parametric <- function(formula, data, ...) analyse("parametric", formula, data, ...)

# The family may come second, as it does in the glm of stats.
glm <- function(formula, family = NULL, data, ...) {
  if (missing(data) && is.data.frame(family)) return(analyse("glm", formula, family, ...))
  analyse("glm", formula, data, family = family_name(family), ...)
}

maximize_utility <- function(formula, data, ...) analyse("maximize_utility", formula, data, ...)

setting <- function(name, ...) {
  given <- list(...)
  is_named <- nzchar(names_of(given))
  list(.setting = name, values = unname(given[!is_named]), named = given[is_named])
}

analyse <- function(.analysis, .formula, .data, ...) {
  if (!inherits(.formula, "formula") || length(.formula) != 3) fail("Give a formula with two sides, such as y ~ x.")
  if (!is.data.frame(.data)) fail("`data` must be a data frame.")
  env <- list2env(list(surv_part = surv_part), parent = environment(.formula))
  if (!exists("Surv", env)) delayedAssign("Surv", survival::Surv, assign.env = env)
  plan <- new_plan(as.data.frame(.data), env)

  options <- read_options(plan, ...)
  options <- read_outcome(.formula[[2]], plan, options)
  is_survival <- !is.null(plan$keywords$time)
  if (.analysis %in% c("cox", "parametric") && !is_survival) fail("Write the outcome as Surv(time, status).")
  if (.analysis == "glm" && is_survival) fail("For a Surv() outcome, use cox() or parametric().")
  formulas <- c(list(terms = .formula), Filter(function(option) inherits(option, "formula"), options))
  texts <- lapply(formulas, read_terms, plan)
  twice <- intersect(names(options), c("terms", names(plan$keywords)))
  if (length(twice)) fail("The formula already says what `", twice[1], "` would. Leave that out.")
  options[names(texts)] <- lapply(texts, with_dot, plan)
  check_marks(options$missing_values, plan)
  if (is.null(options$progress)) options$progress <- interactive()
  if (isTRUE(options$progress)) options$progress <- show_progress

  table <- plan$data
  for (name in names(plan$made)) table[[name]] <- plan$made[[name]]
  if (!is.null(plan$rows)) table <- table[plan$rows, , drop = FALSE]
  fit <- ask("analyse", c(list(.analysis, table), plan$keywords, options))
  new_fit(handle_of(fit), plan$recipes)
}

# Python empties the marked cells, which is too late for a column that R has made from them.
check_marks <- function(marks, plan) {
  for (recipe in plan$recipes) {
    for (name in setdiff(recipe$reads, names(plan$made))) {
      own <- if (is.null(names(marks))) marks else marks[names(marks) == name]
      if (length(own) && any(plan$data[[name]] %in% unlist(own))) {
        fail("`missing_values` cannot reach '", name, "' inside `", recipe$name, "`. Set those cells to NA.")
      }
    }
  }
}

# As in R's own models, `subset` and the options that take a column may be expressions in the data.
read_options <- function(.plan, ...) {
  written <- .plan$written <- as.list(substitute(list(...)))[-1]
  if (!all(nzchar(names_of(written)))) fail("Give every option after `data` by its name.")
  takes_column <- names(written) %in% ask("column_keywords")
  options <- list()
  for (place in seq_along(written)) {
    keyword <- names(written)[place]
    is_in_data <- any(all.vars(written[[place]]) %in% names(.plan$data))
    if (keyword == "subset") {
      rows <- if (is_in_data) eval(written[[place]], .plan$data, .plan$env) else ...elt(place)
      .plan$rows <- if (is.logical(rows)) which(rep_len(rows, nrow(.plan$data))) else rows
    } else if (takes_column[place] && is_in_data) {
      give(.plan, keyword, written[[place]])
    } else if (takes_column[place] && NROW(...elt(place)) == nrow(.plan$data)) {
      .plan$written[[keyword]] <- ...elt(place)
      give(.plan, keyword, ...elt(place), free_name(keyword, .plan))
    } else {
      options[[keyword]] <- ...elt(place)
    }
  }
  options
}
