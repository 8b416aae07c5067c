testthat::test_check("bayesift")
