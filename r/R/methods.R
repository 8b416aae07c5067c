# Every member of the fit in Python is at hand as fit$name. The functions here are R's usual names for some of them.

about <- function(.fit, .request, ...) ask(.request, list(.fit, ...), for_prediction(.fit[["recipes"]]))

# Only a validation reads the outcome of new rows.
for_prediction <- function(recipes) Filter(function(recipe) is.null(recipe$is_outcome), recipes)

`$.bayesift` <- function(x, name) {
  member <- ask("member", list(x, name), x[["recipes"]])
  if (!is.function(member)) return(member)
  function(...) {
    if (name %in% c("adjusted_effect", "effect")) check_free_to_change(x, list(...))
    if (name == "validate") ask("call", list(x, name, ...), x[["recipes"]]) else about(x, "call", name, ...)
  }
}

# Python would change the column, and leave what R has made from it as it was.
check_free_to_change <- function(fit, arguments) {
  column <- Find(is.character, c(arguments[c("column", "variable")], arguments[!nzchar(names_of(arguments))]))
  for (recipe in for_prediction(fit[["recipes"]])) {
    if (any(column %in% setdiff(recipe$reads, recipe$name))) {
      fail("The effect of '", column, "' cannot be followed through `", recipe$name, "`. Write that term with I(), ",
           "log() or spline(), or ask for the effect of the term itself.")
    }
  }
}

.DollarNames.bayesift <- function(x, pattern = "") grep(pattern, about(x, "members"), value = TRUE)

print.bayesift <- function(x, ...) {
  writeLines(about(x, "text"))
  invisible(x)
}

print.bayesift_result <- function(x, ...) {
  writeLines(attr(x, "text"))
  invisible(x)
}

summary.bayesift <- function(object, ...) about(object, "summary", ...)

inclusion <- function(fit) fit$inclusion

coef.bayesift <- function(object, ...) {
  table <- tidy(object, ...)
  stats::setNames(table$estimate, table$term)
}

confint.bayesift <- function(object, parm, level = 0.95, ...) {
  table <- tidy(object, conf.level = level, ...)
  if (is.null(table$conf.low)) fail("A model chosen by expected utility has no intervals for its coefficients.")
  limits <- as.matrix(table[c("conf.low", "conf.high")])
  dimnames(limits) <- list(table$term, paste(format(50 + c(-50, 50) * level, trim = TRUE), "%"))
  if (missing(parm)) limits else limits[parm, , drop = FALSE]
}

nobs.bayesift <- function(object, ...) object$n_rows

tidy.bayesift <- function(x, conf.int = TRUE, conf.level = 0.95, exponentiate = FALSE, ...) {
  about(x, "tidy", exponentiate, level = conf.level, ...)
}

glance.bayesift <- function(x, ...) about(x, "glance")

predict.bayesift <- function(object, newdata = NULL, type = NULL, ...) {
  if (is.null(type)) type <- if ("times" %in% ...names()) "survival" else "response"
  methods <- c(response = "predict", survival = "survival", risk = "risk", time = "survival_time")
  if (!type %in% names(methods)) fail('`type` must be "response", "survival", "risk" or "time".')
  if (is.list(newdata)) newdata <- as.data.frame(newdata, optional = TRUE)
  about(object, "predict", methods[[type]], newdata, ...)
}

validate <- function(fit, ...) fit$validate(...)

adjusted_effect <- function(fit, column, ...) fit$adjusted_effect(column, ...)

report <- function(fit, file, ...) invisible(fit$report(path.expand(file), ...))

# The figure fills the device's next panel, and keeps its proportions.
plot.bayesift <- function(x, which = NULL, ...) {
  if (identical(which, "effect")) check_free_to_change(x, list(...))
  # A screen or a bitmap scales text cleanly only from twice its own resolution. A page has none, and gets 300 dpi.
  inches <- graphics::par("fin")
  is_page <- names(grDevices::dev.cur()) %in% c("pdf", "cairo_pdf", "postscript", "cairo_ps", "svg", "devSVG")
  dpi <- if (is_page) 300 else 2 * grDevices::dev.size("px")[1] / grDevices::dev.size("in")[1]
  image <- png::readPNG(about(x, "picture", which, inches * dpi, ...), native = TRUE)
  before <- graphics::par(mar = c(0, 0, 0, 0))
  on.exit(graphics::par(before))
  graphics::plot.new()
  graphics::plot.window(c(0, ncol(image)), c(0, nrow(image)), asp = 1, xaxs = "i", yaxs = "i")
  graphics::rasterImage(image, 0, 0, ncol(image), nrow(image))
}
