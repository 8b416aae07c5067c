fit <- cox(Surv(time, status == 2) ~ poly(age, 2) + sex + bili, pbc)

test_that("attaching the package leaves glm alone", {
  expect_identical(get("glm", globalenv()), stats::glm)
})

test_that("errors and warnings are R's, in R's words", {
  error <- expect_error(cox(Surv(time, status) ~ age, pbc, event_value = 2), class = "bayesift_error")
  expect_match(conditionMessage(error), "competing = list()", fixed = TRUE)
  expect_error(suppressWarnings(cox(Surv(time, status) ~ age, pbc)), "status == 2")
  expect_error(bayesift::glm(am ~ mpg, binomial("probit"), mtcars), "link probit")
  expect_warning(predict(fit, transform(pbc[1, ], bili = 5400)), "in row 1", class = "bayesift_warning")
})

test_that("checks are lists of tables, and figures go to the device", {
  expect_s3_class(validate(fit, data = pbc[1:200, ])$scores, "data.frame")
  expect_s3_class(adjusted_effect(fit, "sex")$table, "data.frame")
  expect_output(print(summary(fit)), "Best models")
  grDevices::png(file <- tempfile(), 400, 300)
  plot(fit)
  grDevices::dev.off()
  image <- png::readPNG(file)
  expect_gt(mean(image[, , 3] - image[, , 1] > 0.5), 0.05) # The bars are blue.
})

test_that("saveRDS keeps a working fit, and rows only if asked to", {
  counts <- c(3, 1, 2, 1)
  marked <- local({
    own <- transform(pbc, bili = replace(bili, 7, 1.23456789))
    cox(Surv(time, status == 2) ~ poly(age, 2) + sex + bili, own, weights = rep(counts, 78), subset = age > 0)
  })
  for (values in list(1.23456789, counts)) {
    expect_length(grepRaw(writeBin(values, raw(), endian = "big"), serialize(marked, NULL), fixed = TRUE), 0)
  }
  saveRDS(marked, file <- tempfile())
  expect_false(readRDS(file)$has_data)
  printed <- in_new_process(sprintf("cat(predict(readRDS('%s'), survival::pbc[1, ])$mean)", file))
  expect_equal(as.numeric(printed), predict(marked, pbc[1, ])$mean, tolerance = 0.01)

  before <- options(bayesift.with_data = TRUE)
  whole <- unserialize(serialize(fit, NULL))
  options(before)
  expect_equal(predict(whole, pbc[1, ], times = 900), predict(fit, pbc[1, ], times = 900))
  expect_false(unserialize(serialize(whole, NULL))$has_data)
  expect_equal(inclusion(load_fit(save_fit(fit, tempfile()))), inclusion(fit))
})
