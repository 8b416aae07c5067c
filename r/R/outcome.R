# The left side of a formula, and R's family objects, as Python's keywords.

read_outcome <- function(left, plan, options) {
  # With `event_value` the status is read as it stands, whatever Surv thinks of its codes.
  quietly <- if (is.null(options$event_value)) identity else suppressWarnings
  value <- quietly(eval(left, plan$data, plan$env))
  if (inherits(value, "Surv")) read_survival(left, value, plan, options) else read_response(left, value, plan, options)
}

# Each part of a Surv object becomes a column, named after the argument that it came from.
read_survival <- function(left, value, plan, options) {
  is_interval <- attr(value, "type") %in% c("interval", "left")
  keywords <- c(if (is_interval) "after" else if (ncol(value) == 3) "entry", "time", "event")
  given <- if (name_of_call(left) == "Surv") as.list(match.call(survival::Surv, left))
  given <- given[intersect(c("time", "time2", "event"), names(given))]
  is_spelt_out <- !is_interval && length(given) == length(keywords)
  labels <- if (is_spelt_out) vapply(given, label_of, "") else vapply(keywords, free_name, "", plan)
  names(labels) <- keywords
  parts <- sapply(keywords, function(keyword) call("surv_part", left, keyword), simplify = FALSE)
  status <- surv_part(value, "event")
  if (is.factor(status)) {
    if (is.null(options$event_value)) options$event_value <- levels(status)[2]
    others <- setdiff(intersect(levels(status)[-1], status), options$event_value)
    if (is.null(options$competing)) options$competing <- as.list(others)
  } else if (is_spelt_out && !is.null(options$event_value)) {
    parts$event <- given[[length(given)]]
  } else if (is_spelt_out && any(is.na(status) & !is.na(eval(given[[length(given)]], plan$data, plan$env)))) {
    # Surv turns the 0s of a status coded 0, 1 and 2 into gaps, with no more than a warning.
    fail("Surv() cannot read `", labels[["event"]], "`. Name the event, as in status == 2, or make it a factor.")
  } else {
    options$event_value <- 1
  }
  for (keyword in keywords) give(plan, keyword, parts[[keyword]], labels[[keyword]])
  options
}

# Any warning of Surv's has been given once already, by read_outcome.
surv_part <- function(y, keyword) {
  y <- unclass(suppressWarnings(y))
  status <- y[, ncol(y)]
  if (attr(y, "type") %in% c("interval", "left")) {
    # Here 0 means censored, 1 exact, 2 before the first time and 3 between the two.
    if (attr(y, "type") == "left") status <- 2 - status
    after <- ifelse(status == 3, y[, 1], ifelse(status == 2, 0, NA))
    return(switch(keyword, after = after, time = ifelse(status == 3, y[, 2], y[, 1]), event = pmin(status, 1)))
  }
  states <- make.unique(c("censored", attr(y, "states")))
  if (length(states) > 1) status <- factor(states[status + 1], states)
  switch(keyword, entry = y[, 1], time = y[, ncol(y) - 1], event = status)
}

read_response <- function(left, value, plan, options) {
  is_binomial <- identical(options$family, "binomial")
  weights <- plan$keywords$weights
  if (NCOL(value) == 2) {
    name <- if (name_of_call(left) == "cbind") label_of(left[[2]]) else free_name("successes", plan)
    give(plan, "response", bquote(.(left)[, 1]), name)
    give(plan, "trials", bquote(rowSums(.(left))), free_name("trials", plan))
  } else if (is_binomial && !is.null(weights) && is.numeric(value) && any(value > 0 & value < 1, na.rm = TRUE)) {
    # The response is a share of the weights.
    plan$keywords[c("trials", "weights")] <- list(weights, NULL)
    give(plan, "response", bquote(round(.(left) * .(plan$written$weights), 6)), free_name("successes", plan))
  } else {
    give(plan, "response", left)
    # The first level of a factor is failure, and every other is success.
    levels <- if (is.factor(value)) levels(droplevels(value))
    is_yes_or_no <- is_binomial && length(levels) > 1 || is.null(options$family) && length(levels) == 2
    if (is_yes_or_no && is.null(options$event_value)) options$event_value <- levels[-1]
  }
  options
}

family_name <- function(family) {
  if (is.function(family)) family <- family()
  if (!inherits(family, "family")) return(family)
  links <- c(binomial = "logit", poisson = "log", gaussian = "identity", Gamma = "log")
  if (!identical(unname(links[family$family]), family$link)) {
    fail(
      "There is no family ", family$family, " with the link ", family$link, ". Use binomial(), poisson(), gaussian(), ",
      'Gamma(link = "log"), "negative-binomial" or "ordinal".'
    )
  }
  tolower(family$family)
}
