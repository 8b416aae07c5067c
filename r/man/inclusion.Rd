\name{inclusion}
\alias{inclusion}
\alias{coef.bayesift}
\alias{confint.bayesift}
\alias{tidy.bayesift}
\alias{glance.bayesift}
\alias{predict.bayesift}
\alias{plot.bayesift}
\alias{summary.bayesift}
\alias{validate}
\alias{adjusted_effect}
\alias{report}
\alias{tidy}
\alias{glance}
\title{The results of a fit}
\description{
  Probabilities, effects, predictions, figures and checks. Every other member of the fit in Python is
  \code{fit$name}, as in \code{fit$models}, \code{fit$notes} and \code{fit$ratios(using = "best")}.

  A coefficient's estimate and interval are given that its term is in the model. A term in \code{always} has its
  effect adjusted for what predicts it too, as in the summary.
}
\usage{
inclusion(fit)
\method{summary}{bayesift}(object, ...)
\method{coef}{bayesift}(object, ...)
\method{confint}{bayesift}(object, parm, level = 0.95, ...)
\method{tidy}{bayesift}(x, conf.int = TRUE, conf.level = 0.95, exponentiate = FALSE, ...)
\method{glance}{bayesift}(x, ...)
\method{predict}{bayesift}(object, newdata = NULL, type = NULL, ...)
\method{plot}{bayesift}(x, which = NULL, ...)
validate(fit, ...)
adjusted_effect(fit, column, ...)
report(fit, file, ...)
}
\arguments{
  \item{fit, object, x}{What \code{\link{cox}} or one of its fellows returned.}
  \item{parm}{The coefficients, by name or number. By default, all.}
  \item{level, conf.level}{The probability in each interval.}
  \item{conf.int}{Ignored, since the intervals are always given.}
  \item{exponentiate}{Whether to give hazard, odds or rate ratios.}
  \item{newdata}{The rows to predict for. By default, the data of the analysis.}
  \item{type}{\code{"response"} for the mean, or for Cox regression the relative log hazard; \code{"survival"}, which
    is the default with \code{times}; \code{"risk"} for the chance of the event, allowing for competing causes; or
    \code{"time"} for the median and the restricted mean.}
  \item{which}{The figure, such as \code{"inclusion"}, \code{"forest"} or \code{"survival"}.
    \code{fit$plot} lists them.}
  \item{column}{The name of a treatment or an exposure.}
  \item{file}{The path of the HTML report.}
  \item{\dots}{The arguments of the Python method, such as \code{times}, \code{using}, \code{by} or \code{data}.}
}
\value{Data frames, except that \code{coef} gives a named vector and \code{confint} a matrix. \code{summary},
  \code{validate} and \code{adjusted_effect} give lists of tables, which print in words.}
\examples{
\dontrun{
fit <- cox(Surv(time, status) ~ age + sex + ph.ecog, data = survival::lung)
inclusion(fit)
predict(fit, survival::lung[1:3, ], times = 365)
plot(fit, "forest")
validate(fit)$scores
}
}
