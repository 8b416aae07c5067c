"""One adapter for each rival. Each returns None where the rival is not installed."""

import os

from harness import run_r

_BAS_FAMILIES = {"binomial": "binomial()", "poisson": "poisson()", "gamma": 'Gamma("log")'}


def _each_of_some_models(call, sample):
    """R code for the seconds to make `call` on every model's columns `x`, scaled up from a random sample."""
    return f"""set.seed(1); p <- ncol(X)
    models <- Filter(any, lapply(1:{sample}, function(i) runif(p) < 0.5))
    seconds(for (m in models) {{ x <- X[, m, drop = FALSE]; {call} }}) / length(models) * 2^p"""


def coxph_fit_each_model(frame, time, event, sample=1000):
    setup = f"""X <- as.matrix(d[setdiff(names(d), c("{time}", "{event}"))]) * 1.0
    y <- Surv(d${time}, d${event}); control <- coxph.control()"""
    call = 'coxph.fit(x, y, NULL, NULL, NULL, control, NULL, "efron", NULL, resid = FALSE)'
    return run_r(f"{setup}\n{_each_of_some_models(call, sample)}", frame)


def glm_nb_each_model(frame, response, sample=60):
    setup = f'X <- as.matrix(d[names(d) != "{response}"])'
    return run_r(f"{setup}\n{_each_of_some_models(f'glm.nb(d${response} ~ x)', sample)}", frame, "MASS")


def polr_each_model(frame, response, sample=60):
    setup = f'X <- as.matrix(d[names(d) != "{response}"]); y <- factor(d${response})'
    return run_r(f"{setup}\n{_each_of_some_models('polr(y ~ x)', sample)}", frame, "MASS")


def survreg_each_model(frame, time, event, distribution, sample=300):
    setup = f'X <- as.matrix(d[setdiff(names(d), c("{time}", "{event}"))]); y <- Surv(d${time}, d${event})'
    call = f'survreg(y ~ x, dist = "{distribution}")'
    return run_r(f"{setup}\n{_each_of_some_models(call, sample)}", frame)


def coxph_full_model(frame):
    return run_r("median(replicate(3, seconds(coxph(Surv(time, event) ~ ., d))))", frame)


def bvs(frame, time, event):
    """BVSNLP on every core, with its search for tau switched off, which only makes it faster."""
    code = f"""X <- d[setdiff(names(d), c("{time}", "{event}"))]; y <- cbind(d${time}, d${event})
    took <- seconds(fit <- bvs(X, y, family = "survival", mod_prior = "beta",
        hselect = FALSE, inseed = 1, ncpu = {os.cpu_count()}))
    list(seconds = took, models = fit$num_vis_models, median = I(fit$gene_names[fit$MPM]))"""
    return run_r(code, frame, "BVSNLP")


def bas(frame, response, family, method, seeds=(1,)):
    """BAS with a g-prior and a beta-binomial model prior: for each seed, seconds and inclusion probabilities."""
    if family == "gaussian":
        call = f'bas.lm({response} ~ ., d, prior = "g-prior", alpha = nrow(d)'
    else:
        call = f"bas.glm({response} ~ ., {_BAS_FAMILIES[family]}, d, betaprior = g.prior(nrow(d) * 1.0)"
    code = f"""lapply(c({", ".join(map(str, seeds))}), function(seed) {{
        set.seed(seed); took <- seconds(fit <- {call}, modelprior = beta.binomial(1, 1), {method}))
        list(seconds = took, inclusion = fit$probne0[-1]) }})"""
    return run_r(code, frame, "BAS")


def ate(frame, time, event, treatment, confounders, horizon, resamples=200):
    """riskRegression's standardised risk difference, with its two kinds of interval. The bootstrap has every core."""
    code = f"""library(survival); d${treatment} <- factor(d${treatment})
    fit <- coxph(Surv({time}, {event}) ~ {" + ".join([treatment, *confounders])}, d, x = TRUE)
    lapply(c(bootstrap = {resamples}, influence = 0), function(B) {{
        took <- seconds(found <- ate(fit, treatment = "{treatment}", data = d, times = {horizon}, B = B, seed = 1,
            mc.cores = if (B) {os.cpu_count()} else 1, verbose = FALSE))
        list(seconds = took, ends = unlist(found$diffRisk[, c("estimate", "lower", "upper")])) }})"""
    return run_r(code, frame, "riskRegression")
