test_that("a Cox fit has Python's numbers", {
  fit <- cox(Surv(time, status == 2) ~ . - bili + log(bili) + strata(trt), pbc, always = "age")
  same <- "bs.cox(d, time='time', event='status', event_value=2, competing=[], terms='. - bili + log(bili)',
    strata='trt', always='age')"
  expect_equal(rownames(inclusion(fit)), c("age", "sex", "albumin", "stage", "log(bili)"))
  coded <- transform(pbc, sex = sex == "f") # A CSV file would lose the order of its levels.
  expect_equal(probabilities(fit), in_python(paste0(same, ".inclusion['probability']"), pbc))
  age <- in_python(paste0(same, ".coefficients().loc['age', ['mean', 'lower', 'upper']]"), coded)
  expect_equal(unlist(fit$coefficients()["age", c("mean", "lower", "upper")], use.names = FALSE), age)
  albumin <- in_python(paste0(same, ".coefficients().loc['albumin', ['mean', 'lower', 'upper']]"), coded)
  expect_equal(unname(c(coef(fit)["albumin"], confint(fit, "albumin"))), albumin)
  survival <- in_python(paste0(same, ".survival(d.head(3), 365)['survival']"), coded)
  expect_equal(predict(fit, pbc[1:3, ], times = c(year = 365))$survival, survival)
  expect_equal(glance(fit)$nevent, 125)
})

test_that("the coefficient of a treatment is adjusted for what predicts it, in a saved fit too", {
  fit <- bayesift::glm(low ~ age + lwt + factor(race) + smoke + ptl + ht + ui + ftv, binomial, MASS::birthwt,
                       always = "smoke")
  adjusted <- unlist(fit$contrasts(terms = "smoke")[c("effect", "lower", "upper")], use.names = FALSE)
  expect_gt(adjusted[1], 1.1 * fit$ratios()["smoke", "ratio"])
  expect_equal(exp(unname(c(coef(fit)["smoke"], confint(fit, "smoke")))), adjusted)
  save_fit(fit, file <- tempfile(fileext = ".bayesift"))
  expect_equal(tidy(load_fit(file), exponentiate = TRUE, terms = "smoke")$estimate, adjusted[1], tolerance = 1e-3)
})

test_that("a multi-state Surv says what is censoring", {
  states <- transform(pbc, status = factor(status, 0:2, c("unknown", "transplant", "dead")))
  fit <- cox(Surv(time, status) ~ age + bili, states, event_value = "dead")
  same <- "bs.cox(d, time='time', event='status', event_value='dead', competing='transplant', terms='age + bili')"
  levels(states$status)[1] <- "censored"
  risks <- in_python(paste0(same, ".risk(d.head(2), 1000)['risk']"), states)
  expect_equal(predict(fit, pbc[1:2, ], type = "risk", times = 1000)$risk, risks)
})

test_that("each form of outcome means what it means to R's own fits", {
  expect_near <- function(fit, reference) {
    expect_equal(unname(coef(fit)), unname(utils::tail(coef(reference), length(coef(fit)))), tolerance = 0.05)
  }
  formula <- survival::Surv(start, stop, event) ~ age + year
  expect_near(cox(formula, survival::heart, id = id, always = ~ age + year), survival::coxph(formula, survival::heart))

  years <- transform(pbc, from = floor(time / 365), to = ifelse(status == 2, floor(time / 365) + 1, NA))
  years <- transform(years, from = ifelse(from == 0, NA, from))[years$status == 2 | years$from > 0, ]
  formula <- survival::Surv(from, to, type = "interval2") ~ log(bili)
  expect_near(parametric(formula, years), survival::survreg(formula, years))

  # These models are too simple for their tables, which the fit's own warning says.
  formula <- Claims ~ as.numeric(Age) + offset(log(Holders))
  expect_warning(rates <- bayesift::glm(formula, poisson, MASS::Insurance), "dispersion")
  expect_near(rates, stats::glm(formula, poisson, MASS::Insurance))

  formula <- cbind(ncases, ncontrols) ~ as.numeric(alcgp)
  expect_warning(counts <- bayesift::glm(formula, binomial(), esoph), "dispersion")
  expect_near(counts, stats::glm(formula, binomial(), esoph))
  totals <- transform(esoph, n = ncases + ncontrols)
  expect_warning(shares <- bayesift::glm(ncases / n ~ as.numeric(alcgp), binomial, totals, weights = n), "dispersion")
  expect_equal(coef(shares), coef(counts))
})

test_that("new rows go through R's expressions as the study's rows did", {
  limit <- 2
  fit <- cox(Surv(time, status == 2) ~ poly(age, 2) + I(albumin - mean(albumin)) + I(bili > limit), pbc)
  limit <- 20
  made <- with(pbc, data.frame(time, status, poly(age, 2), a = albumin - mean(albumin), b = bili > 2))
  by_hand <- cox(Surv(time, status == 2) ~ ., made)
  expect_equal(predict(fit, pbc[5, c("age", "albumin", "bili")]), predict(by_hand, made[5, ]))
  expect_error(adjusted_effect(fit, "age"), "cannot be followed")
  expect_error(predict(cox(Surv(time, status == 2) ~ rank(bili), pbc), pbc[1, ]), "depends on other rows")
  expect_error(cox(Surv(time, status == 2) ~ scale(stage), pbc, missing_values = list(stage = 4)), "cannot reach")
})

test_that("levels, labels, dates and gaps arrive intact", {
  table <- with(pbc, tibble::tibble(
    time, death = status == 2, `é x` = factor(stage, 4:1, c("IV", "III", "II", "I")),
    seen = as.Date("2020-01-01") + time,
    sex = haven::labelled(as.numeric(sex), c(male = 1, female = 2)), age = replace(age, 1:3, NA)
  ))
  fit <- cox(Surv(time, death) ~ ., table, missing = "drop")
  expect_named(coef(fit), c("é x[III]", "é x[II]", "é x[I]", "sex[female]", "age"))
  expect_equal(nobs(fit), 309)
  expect_match(fit$notes, "'seen': dates", all = FALSE)
})

test_that("a decision has Python's numbers", {
  payoffs <- c(0, -50, -50, 0)
  decision <- maximize_utility(am ~ mpg + hp, mtcars, costs = c(mpg = 1, hp = 2), payoffs = payoffs, splits = 10)
  same <- "bs.maximize_utility(d, response='am', terms='mpg + hp', costs={'mpg': 1, 'hp': 2}, payoffs=(0, -50, -50, 0),
    splits=10).models['utility']"
  expect_equal(decision$models$utility, in_python(same, mtcars))
})
