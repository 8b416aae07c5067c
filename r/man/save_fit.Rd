\name{save_fit}
\alias{save_fit}
\alias{load_fit}
\title{Save and load a fit}
\description{
  \code{save_fit} writes the file that Python, the command line and the app open too. It holds numbers and text only, so
  a term that R worked out, such as \code{poly(x, 2)}, must be a column of any new rows.

  \code{saveRDS}, \code{save} and \code{serialize} carry that same file together with R's expressions, so the fit
  predicts in a new process as it stands.

  Neither holds any patient's row. So survival curves are pooled, and a new cross-validation is not possible. For the
  very same fit, rows included, give \code{with_data = TRUE} or, before \code{saveRDS}, set
  \code{options(bayesift.with_data = TRUE)}.
}
\usage{
save_fit(fit, file, with_data = FALSE)
load_fit(file)
}
\arguments{
  \item{fit}{What \code{\link{cox}} or one of its fellows returned.}
  \item{file}{A path.}
  \item{with_data}{Whether to write a private copy, which holds every row and must not be shared.}
}
\value{\code{save_fit} gives the path, invisibly, and \code{load_fit} the fit.}
