\name{cox}
\alias{cox}
\alias{parametric}
\alias{glm}
\alias{maximize_utility}
\alias{setting}
\title{Select variables and average over models}
\description{
  \code{cox}, \code{parametric} and \code{bayesift::glm} give the posterior over models for Cox regression, accelerated
  failure time models and generalised linear models. \code{maximize_utility} finds the variables, and the cutoff, that
  are worth the most money per case.

  Attaching the package leaves \code{\link[stats]{glm}} in place, so write \code{bayesift::glm} in full.
}
\usage{
cox(formula, data, ...)
parametric(formula, data, ...)
glm(formula, family = NULL, data, ...)
maximize_utility(formula, data, ...)
setting(name, ...)
}
\arguments{
  \item{formula}{The outcome and the candidates. It may hold \code{Surv()}, \code{cbind(successes, failures)},
    \code{strata()}, \code{cluster()}, \code{offset()} and any expression of R's. A dot stands for each column that the
    call does not use for something else.}
  \item{data}{A data frame. Rows with missing values are kept, unless \code{missing = "drop"}.}
  \item{family}{\code{binomial}, which is the default, \code{poisson}, \code{gaussian}, \code{Gamma("log")},
    \code{"negative-binomial"} or \code{"ordinal"}.}
  \item{\dots}{\code{subset}, and any keyword of the Python function of the same name, such as \code{always},
    \code{costs}, \code{curves}, \code{event_value} or \code{seed}. \code{reticulate::py_help} lists them, as below.
    \code{weights} are counts of identical rows. For \code{setting}, the arguments of the class.}
  \item{name}{The class of an evidence, a model prior or a search, such as \code{"Bic"}, \code{"Sparse"} or
    \code{"Gibbs"}.}
}
\value{A fit, for \code{\link{inclusion}} and the methods beside it. \code{setting} gives a value for \code{evidence},
  \code{model_prior} or \code{search}.}
\examples{
\dontrun{
fit <- cox(Surv(time, status) ~ age + sex + ph.ecog + cluster(inst), data = survival::lung)
bayesift::glm(am ~ mpg + hp, binomial, mtcars, evidence = setting("Bic", window = 20))
reticulate::py_help(reticulate::import("bayesift")$cox)
}
}
